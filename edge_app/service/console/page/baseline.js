// The panel in which the chosen monitor's baseline is learnt, confirmed and downloaded.

import { send } from "./device.js";
import { button, byId, countdown, counted, dateAndTime, element, joined, keyedList, setText } from "./dom.js";

const panel = byId("baseline"), form = byId("learn"), learnRefusal = byId("learn-refusal");
const confirmRefusal = byId("confirming").querySelector(".refusal");
const showAdditions = keyedList(byId("additions"), additionRow);

let name, situation;

export function showBaseline(device, monitor, report, lastLearning) {
  const { baseline: status, learning_left_s: leftS } = monitor, isLearning = leftS !== undefined;
  panel.hidden = status === undefined;
  if (panel.hidden) return;
  const hasBaseline = status !== "none";
  const needsPerson = isLearning || status === "provisional" || !(hasBaseline || monitor.has_model);
  if (name !== monitor.name) {
    name = monitor.name;
    panel.open = false;
    form.reset();
    [learnRefusal, confirmRefusal].forEach((refusal) => setText(refusal, ""));
  }
  // It opens once for each thing that needs doing. A person may close it again.
  const newSituation = `${name} ${status} ${isLearning}`;
  if (situation !== newSituation && needsPerson) panel.open = true;
  situation = newSituation;

  setText(panel.firstElementChild, joined(`Baseline: ${hasBaseline ? status : "none yet"}`, isLearning && "learning"));
  setText(byId("baseline-about"), about(monitor, report));
  byId("confirming").hidden = status !== "provisional";
  byId("learn-how").hidden = !hasBaseline;
  form.querySelector("button").classList.toggle("main", !hasBaseline);
  showEither(form, byId("learning"), !isLearning);
  if (isLearning) setText(byId("learning").firstElementChild, `${countdown(leftS)} left`);
  setText(byId("outcome"), lastLearning && !isLearning ? `${dateAndTime(lastLearning.time)}: ${lastLearning.message}` : "");
  byId("outcome").classList.toggle("refused", lastLearning?.cause === "refused");
  showAdditions([...(report?.additions ?? [])].reverse().map((addition) => ({ ...addition, id: `${name} ${addition.id}`, event: addition.id })));
  Object.assign(byId("download"), { hidden: !hasBaseline, href: `baseline?monitor=${encodeURIComponent(name)}`, download: `${device}-${name}.baseline` });
}

function about(monitor, report) {
  if (monitor.learning_left_s !== undefined) return "Keep the machine at its normal work, and let it go through its usual loads.";
  if (monitor.baseline === "provisional") {
    return "The monitor has learnt this by itself, so it raises no alarm from it. Confirm it if the machine has been healthy.";
  }
  if (monitor.baseline === "none") {
    return monitor.has_model
      ? "The monitor learns a provisional one by itself, from normal work. Or press Learn while the machine is healthy."
      : "Nothing is monitored yet. Run the machine at its normal work, check that the level is good, and press Learn.";
  }
  if (!report?.states) return "";
  const heard = report.heard_s < 120 ? `${Math.round(report.heard_s)} s` : `${Math.round(report.heard_s / 60)} minutes`;
  return `${heard} of sound, in ${counted(report.states, "operating state")}.`;
}

// The keyboard's focus would be lost with the part that is hidden. It goes where a second press does no harm.
function showEither(first, second, showsFirst) {
  if ((showsFirst ? second : first).contains(document.activeElement)) panel.firstElementChild.focus({ preventScroll: true });
  first.hidden = !showsFirst;
  second.hidden = showsFirst;
}

function additionRow({ event, by, time }) {
  const monitor = name, refusal = element("span", { class: "refusal", role: "alert" });
  const undo = button("Undo", () => send({ command: "undo_normal", monitor, event }, refusal));
  return { row: element("li", { class: "row" }, element("span", {}, `Added by ${by}, ${dateAndTime(time)}`), undo, refusal) };
}

form.onsubmit = (submission) => {
  submission.preventDefault();
  const replaces = !byId("learn-how").hidden && form.elements.how.value === "replace";
  // Made now, since an alarm may bring another monitor into view while the question is open.
  const command = { command: "learn", monitor: name, seconds: Math.round(60 * form.elements.minutes.valueAsNumber), add: !replaces };
  const learn = () => {
    form.elements.how.value = "add";
    send(command, learnRefusal);
  };
  if (replaces) {
    setText(byId("replacing-title"), `Replace the baseline of ${name}?`);
    byId("replace").onclick = learn;
    byId("replacing").showModal();
  } else {
    learn();
  }
};
byId("cancel-learning").onclick = () => send({ command: "cancel_learning", monitor: name }, learnRefusal);
byId("confirm").onclick = () => send({ command: "confirm_baseline", monitor: name }, confirmRefusal);
