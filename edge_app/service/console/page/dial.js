// The chosen monitor's sensitivity and confirmation, and what a setting would have done.

import { replyTo, send } from "./device.js";
import { byId, counted, dateAndTime, element, joined, setText } from "./dom.js";

const SENSITIVITIES = [1, 2, 3, 4, 5, 6, 7, 8, 9], TYPING_MS = 250, REFRESH_MS = 30_000;

const panel = byId("dial"), form = panel.querySelector("form"), refusal = form.querySelector(".refusal");
const confirmation = form.elements.confirmation;
const counts = SENSITIVITIES.map(() => element("span"));
byId("sensitivities").append(...SENSITIVITIES.map((value, at) =>
  element("label", {}, element("input", { type: "radio", name: "sensitivity", value }), element("strong", {}, value), counts[at])));

let monitor, shownKey, previewTimer, previews = 0;

export function showDial(newest) {
  monitor = newest;
  panel.hidden = monitor.sensitivity === undefined;
  const key = `${monitor.name} ${monitor.model} ${monitor.sensitivity} ${monitor.confirm_ms}`;
  if (panel.hidden || key === shownKey) return;
  shownKey = key;
  setText(panel.firstElementChild, joined(`Sensitivity: ${monitor.sensitivity}`, monitor.confirm_ms !== null && `confirmation ${monitor.confirm_ms} ms`));
  start();
}

// From the setting that is in force
async function start() {
  form.elements.sensitivity.value = monitor.sensitivity;
  confirmation.value = monitor.confirm_ms ?? "";
  counts.forEach((count) => setText(count, ""));
  setText(byId("configured"), "");
  previewSoon();
  if (!panel.open) return;
  const { name } = monitor, reply = await send({ command: "tune", monitor: name }, refusal);
  if (!reply.ok || name !== monitor.name) return;
  const { configured, max_confirm_ms: maxMs } = reply.dials[name];
  byId("confirmation").hidden = !maxMs;
  if (!maxMs) confirmation.value = "";
  confirmation.max = maxMs;
  confirmation.placeholder = configured.confirm_ms ?? "automatic";
  setText(byId("configured"), `Reset goes back to ${configured.sensitivity}${configured.confirm_ms === null ? "" : ` and ${configured.confirm_ms} ms`}.`);
}

// It starts from device.toml, so that an empty field takes back a confirmation that was set.
function chosen(command) {
  const confirmMs = confirmation.value === "" ? null : confirmation.valueAsNumber;
  return { command, monitor: monitor.name, reset: true, sensitivity: Number(form.elements.sensitivity.value), confirm_ms: confirmMs };
}

// Nothing can be applied before its preview has been shown.
function previewSoon() {
  previews += 1;
  byId("apply").disabled = true;
  setText(refusal, "");
  setText(byId("preview"), "Counting…");
  clearTimeout(previewTimer);
  previewTimer = setTimeout(preview, TYPING_MS);
}

async function preview() {
  if (!panel.open) return;
  if (!confirmation.validity.valid) {
    showPreview(null, `The confirmation is a whole number from 0 to ${confirmation.max} ms, or empty.`);
    return;
  }
  const number = previews, command = chosen("preview"), reply = await replyTo(command);
  if (number !== previews) return; // the choice has changed since
  const result = reply.ok ? reply.previews[command.monitor] : null;
  showPreview(result, result ? inWords(result) : `No preview: ${reply.error}`);
  const { sensitivity, confirm_ms: confirmMs } = result ?? command;
  byId("apply").disabled = sensitivity === monitor.sensitivity && confirmMs === monitor.confirm_ms;
  previewTimer = setTimeout(preview, REFRESH_MS);
}

function showPreview(result, text) {
  counts.forEach((count, at) => setText(count, result?.hours ? String(result.by_sensitivity[at]) : ""));
  setText(byId("preview"), text);
}

function inWords({ sensitivity, hours, alarms, times }) {
  if (!hours) return "There are no scores yet, so nothing tells what this would do.";
  const minutes = 60 * hours;
  const span = hours >= 1 ? `${hours.toFixed(1)} hours` : minutes >= 1 ? counted(Math.round(minutes), "minute") : "less than a minute";
  const latest = alarms ? ` The latest: ${dateAndTime(times.at(-1))}.` : "";
  return `Sensitivity ${sensitivity} would have given ${counted(alarms, "alarm")} in the last day's scores, which cover ${span}.${latest}`;
}

panel.ontoggle = start;
form.oninput = previewSoon;
form.onsubmit = (submission) => {
  submission.preventDefault();
  send(chosen("tune"), refusal);
};
byId("reset-dial").onclick = async () => {
  const reply = await send({ command: "tune", monitor: monitor.name, reset: true }, refusal);
  if (reply.ok) start();
};
