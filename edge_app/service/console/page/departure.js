// An `unusual` alarm that the baseline has raised: what has changed, and "This is normal".

import { send } from "./device.js";
import { button, byId, dateAndTime, element, setText } from "./dom.js";
import { evidenceElement, isBandsPicture } from "./evidence.js";

const SETTLING_MS = 700; // a double tap must not undo its own first half

let card = null;

// One button for both, so that the keyboard's focus stays on it.
export function normalButtons(alarm, refusal) {
  const added = element("span", { class: "added", role: "status" });
  let isAdded = alarm.is_added;
  const toggle = button("", async () => {
    if (toggle.hasAttribute("aria-disabled")) return;
    toggle.setAttribute("aria-disabled", true);
    const reply = await send({ command: isAdded ? "undo_normal" : "normal", monitor: alarm.monitor, event: alarm.id }, refusal);
    setTimeout(() => toggle.removeAttribute("aria-disabled"), reply.ok ? SETTLING_MS : 0);
  });

  function update(newest) {
    isAdded = newest.is_added;
    setText(toggle, isAdded ? "Undo" : "This is normal");
    setText(added, isAdded ? "Added to the baseline" : "");
  }
  return { nodes: [toggle, added], update };
}

// It shows while the alarm is active or unacknowledged. Once it has been used it stays until closed, for the Undo.
export function showDeparture(monitor, alarm) {
  if (card?.id !== alarm?.id) {
    card = alarm ? buildCard(alarm) : null;
    byId("departure").replaceChildren(...(card ? [card.text] : []));
  }
  const isCurrent = Boolean(alarm) && alarm.id === monitor.alarm_id;
  byId("departure").hidden = !(isCurrent || card?.isKept);
  if (!byId("departure").hidden) card.update(alarm, isCurrent, isCurrent && monitor.alarm === "active");
}

function buildCard(alarm) {
  const title = element("strong"), refusal = element("span", { class: "refusal", role: "alert" });
  const normal = normalButtons(alarm, refusal);
  const close = button("Close", () => { built.isKept = false; });
  const text = element("div", {}, title,
    element("p", {}, alarm.message),
    element("ul", { "aria-label": "Changed bands" }, ...(alarm.changed_bands ?? []).map((band) => element("li", {}, bandInFigures(band)))),
    element("p", { class: "row" }, ...normal.nodes, close, refusal));
  normal.nodes[0].addEventListener("click", () => { built.isKept = true; });

  function update(newest, isCurrent, isActive) {
    const picture = newest.files.find(isBandsPicture); // it comes after the event
    if (picture && !text.nextSibling) text.after(evidenceElement(picture));
    setText(title, `${isActive ? "Unusual" : "Ended: unusual"} sound, ${dateAndTime(alarm.time)}`);
    close.hidden = isCurrent;
    normal.update(newest);
  }
  const built = { id: alarm.id, text, update, isKept: false };
  return built;
}

function bandInFigures({ kind, from_hz: fromHz, to_hz: toHz, change_db: changeDb }) {
  const change = `${changeDb > 0 ? "▲ +" : "▼ −"}${Math.abs(changeDb).toFixed(1)} dB`;
  return `${change}, ${fromHz.toLocaleString()} to ${toHz.toLocaleString()} Hz${kind === "knocking" ? ", in knocks" : ""}`;
}
