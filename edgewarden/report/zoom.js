// Zooms all of the report's charts together, and draws their time axes. Without it, they show the whole recording.
"use strict";

const DURATION_S = Number(document.body.dataset.duration);
const LEAST_SPAN_S = 0.1;
const LEAST_DRAG_PX = 5;
const TICK_SPACING_PX = 90;
const TICK_STEPS_S = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];
const DAY_S = 86400;
const view = { startS: 0, spanS: DURATION_S };

function clock(seconds, stepS) {
  const hundredths = Math.round(100 * seconds);
  const minutes = Math.floor(hundredths / 6000);
  const rest = (hundredths % 6000) / 100;
  const restText = stepS < 1 ? rest.toFixed(2).padStart(5, "0") : String(rest).padStart(2, "0");
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${restText}`;
}

function drawAxis(axis) {
  const leastStepS = view.spanS * TICK_SPACING_PX / Math.max(axis.clientWidth, TICK_SPACING_PX);
  const stepS = TICK_STEPS_S.find((each) => each >= leastStepS) ?? DAY_S * Math.ceil(leastStepS / DAY_S);
  axis.replaceChildren();
  for (let count = Math.ceil(view.startS / stepS); count * stepS <= view.startS + view.spanS; count++) {
    const tick = document.createElement("span");
    tick.textContent = clock(count * stepS, stepS);
    tick.style.left = `${100 * (count * stepS - view.startS) / view.spanS}%`;
    axis.append(tick);
  }
}

function show(startS, spanS) {
  view.spanS = Math.min(DURATION_S, Math.max(LEAST_SPAN_S, spanS));
  view.startS = Math.max(0, Math.min(startS, DURATION_S - view.spanS));
  for (const svg of document.querySelectorAll(".chart svg")) {
    svg.setAttribute("viewBox", `${view.startS} 0 ${view.spanS} 100`);
  }
  for (const button of document.querySelectorAll(".whole")) {
    button.hidden = view.spanS === DURATION_S;
  }
  document.querySelectorAll(".axis").forEach(drawAxis);
}

function zoomByDragging(plot) {
  const selection = plot.querySelector(".selection");
  let pressedPx = null;

  function offsetPx(event) {
    return Math.max(0, Math.min(plot.clientWidth, event.clientX - plot.getBoundingClientRect().left));
  }

  function dragged(event) {
    return { leftPx: Math.min(pressedPx, offsetPx(event)), widthPx: Math.abs(offsetPx(event) - pressedPx) };
  }

  plot.addEventListener("pointerdown", (event) => {
    pressedPx = offsetPx(event);
    plot.setPointerCapture(event.pointerId);
  });
  plot.addEventListener("pointermove", (event) => {
    if (pressedPx === null) return;
    const { leftPx, widthPx } = dragged(event);
    selection.style.left = `${leftPx}px`;
    selection.style.width = `${widthPx}px`;
    selection.hidden = false;
  });
  plot.addEventListener("pointerup", (event) => {
    if (pressedPx === null) return;
    const { leftPx, widthPx } = dragged(event);
    const secondsPerPx = view.spanS / plot.clientWidth;
    if (widthPx >= LEAST_DRAG_PX) show(view.startS + leftPx * secondsPerPx, widthPx * secondsPerPx);
  });
  plot.addEventListener("lostpointercapture", () => {
    pressedPx = null;
    selection.hidden = true;
  });
}

function zoomToRow(button) {
  const spanS = Number(button.dataset.span ?? Math.max(DURATION_S / 120, Math.min(20, DURATION_S / 4)));
  show(Number(button.dataset.at) - spanS / 2, spanS);
  const sections = [...document.querySelectorAll(".monitor")];
  const section = sections.find((each) => each.dataset.monitor === button.dataset.monitor) ?? sections[0];
  section.scrollIntoView({ block: "nearest" });
}

document.querySelectorAll(".plot").forEach(zoomByDragging);
document.addEventListener("click", (event) => {
  if (event.target.matches(".whole")) show(0, DURATION_S);
  if (event.target.matches("[data-at]")) zoomToRow(event.target);
});
window.addEventListener("resize", () => show(view.startS, view.spanS));
show(0, DURATION_S);
