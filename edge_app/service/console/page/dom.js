// Everything that comes from the device goes into the page as text, through these.

export const byId = (id) => document.getElementById(id);

export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export const joined = (...parts) => parts.filter(Boolean).join(" · ");

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const dateAndTime = (time) => new Date(time).toLocaleString([], { dateStyle: "short", timeStyle: "medium" });

export const countdown = (seconds) => `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;

export function button(text, onclick, attributes = {}) {
  return Object.assign(element("button", { type: "button", ...attributes }, text), { onclick });
}

// Gives a list one row for each item, by its id. A row that stays is not touched, so it keeps the keyboard's focus.
// `build` returns a row and a function that brings it up to date.
export function keyedList(list, build) {
  let rows = new Map();
  return (items) => {
    const wanted = new Map(items.map((item) => [item.id, rows.get(item.id) ?? build(item)]));
    for (const [id, { row }] of rows) if (!wanted.has(id)) row.remove();
    [...wanted.values()].forEach(({ row }, at) => list.children[at] !== row && list.insertBefore(row, list.children[at] ?? null));
    items.forEach((item) => wanted.get(item.id).update?.(item));
    rows = wanted;
  };
}

export function figure(caption, content, className = "") {
  return element("figure", { class: className }, element("figcaption", {}, caption), content);
}

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

export const percent = (share) => `${Math.round(100 * share)}\u00a0%`;

// A cleared canvas at the screen's own resolution, to be drawn on in CSS pixels
export function pen(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "13px system-ui, sans-serif";
  return { context, width, height };
}

// A null among the points leaves a gap.
export function line(context, points, stroke, dashes = []) {
  context.beginPath();
  points.forEach((point, index) => point && (points[index - 1] ? context.lineTo(...point) : context.moveTo(...point)));
  context.setLineDash(dashes);
  context.strokeStyle = stroke;
  context.lineWidth = dashes.length ? 1 : 2;
  context.stroke();
}

export function write(context, text, x, y, align = "left", fill = colour("dim")) {
  context.textAlign = align;
  context.fillStyle = fill;
  context.fillText(text, x, y);
}
