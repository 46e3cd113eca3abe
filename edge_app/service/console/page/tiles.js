import { byId, element, percent, setText } from "./dom.js";

const CREW = { acknowledged: "Acknowledged", returned: "An alarm has ended, unacknowledged", latched: "Latched", shelved: "Shelved: the horn is off" };
const PARTS = ["name", "word", "finding", "note", "health"];

// Only a monitor that is healthy enough to know is green.
function headline({ alarm, health, at_rest }) {
  if (alarm === "active") return ["Alarm", "alarm"];
  if (health === "check") return ["Starting", "warning"];
  if (health === "failure") return ["Not monitored", "warning"];
  if (alarm === "unknown" || health === "out_of_spec") return ["Unsure", "warning"];
  if (alarm === "normal" && at_rest) return ["At rest", "rest"];
  return alarm === "normal" ? ["Normal", "normal"] : [alarm, "rest"];
}

export function showTiles(monitors, focus, onChoose) {
  const tiles = byId("tiles");
  if (tiles.children.length !== monitors.length) {
    tiles.replaceChildren(...monitors.map(() =>
      element("button", { class: "tile" }, ...PARTS.map((part) => element("span", { class: part })), element("progress", { title: "Fault score" }))));
  }
  monitors.forEach((monitor, index) => {
    const tile = tiles.children[index], [word, tone] = headline(monitor), isWell = monitor.health === "ok";
    const heard = monitors.map((each) => each.heard_db?.[monitor.name]).find((db) => db !== undefined);
    const isBest = monitors.length > 1 && monitors.some((each) => each.best_sensor === monitor.name);
    const isSuspected = monitor.alarm !== "active" && monitor.faults.includes(monitor.label);
    const texts = {
      name: monitor.name,
      word,
      finding: monitor.label === "unknown" ? "" : `${isSuspected ? "perhaps " : ""}${monitor.label}${monitor.confidence === null ? "" : ` ${percent(monitor.confidence)}`}`,
      note: [isBest && "Hears it best", heard !== undefined && `${heard} dB above usual`, CREW[monitor.alarm_state]].filter(Boolean).join(" · "),
      health: isWell ? "Health ok" : `Health: ${monitor.health.replaceAll("_", " ")}. ${monitor.remedy}`,
    };
    PARTS.forEach((part, at) => setText(tile.children[at], texts[part]));
    tile.children[PARTS.indexOf("health")].classList.toggle("unwell", !isWell);
    tile.lastChild.hidden = monitor.view?.fault == null;
    tile.lastChild.value = monitor.view?.fault ?? 0;
    tile.dataset.tone = tone;
    tile.setAttribute("aria-pressed", monitor.name === focus);
    tile.onclick = () => onChoose(monitor.name);
  });
}
