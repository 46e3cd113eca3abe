// The list of events.

import { normalButtons } from "./departure.js";
import { send } from "./device.js";
import { button, byId, dateAndTime, element, joined, keyedList } from "./dom.js";
import { showEvidence } from "./evidence.js";

const SUBJECTS = ["label", "status", "outcome"];
const WITH_PRIORITY = ["alarm", "worse"];

export const showEvents = keyedList(byId("events"), eventRow);

function eventRow(event) {
  const when = dateAndTime(event.time);
  const subject = joined(event.monitor, event.kind, SUBJECTS.map((key) => event[key]).find(Boolean));
  const circumstances = joined(event.location, WITH_PRIORITY.includes(event.kind) && event.priority && `priority ${event.priority}`);
  const refusal = element("span", { class: "refusal", role: "alert" });
  const evidence = button("Evidence", () => showEvidence(event));
  const normal = event.is_departure ? normalButtons(event, refusal) : null;
  // A mark teaches the next model, so it needs one.
  const verdicts = event.kind === "alarm" && event.model ? ["Right", "Wrong"].map((text) => verdictButton(event, text, refusal)) : [];
  const row = element("li", { "data-kind": event.kind, "data-priority": event.priority ?? "" },
    element("time", event.time_trusted ? {} : { title: "The device's clock is not synchronized" }, event.time_trusted ? when : `${when}?`),
    element("span", { class: "told" }, element("strong", {}, subject), ` ${event.message} `, element("span", { class: "dim" }, circumstances)),
    evidence, ...(normal?.nodes ?? []), ...verdicts, refusal);

  function update(newest) {
    event = newest;
    evidence.hidden = !event.files.length;
    normal?.update(event);
    for (const verdict of verdicts) verdict.setAttribute("aria-pressed", verdict.value === event.verdict);
  }
  return { row, update };
}

function verdictButton(event, text, refusal) {
  const verdict = text.toLowerCase();
  return button(text, () => send({ command: "mark", event: event.id, verdict }, refusal), { value: verdict });
}
