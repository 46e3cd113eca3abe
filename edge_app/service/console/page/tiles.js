import { byId, countdown, element, joined, percent, setText } from "./dom.js";

const CREW = { acknowledged: "Acknowledged", returned: "An alarm has ended, unacknowledged", latched: "Latched", shelved: "Shelved: the horn is off" };
const PARTS = ["name", "word", "finding", "note", "health"];

export const alarmWord = ({ label, priority }) => (label === "unusual" && priority === "low" ? "Unusual" : "Alarm");

// Only a monitor that is healthy enough to know is green.
function headline(monitor) {
  const { alarm, health, cause, at_rest } = monitor;
  if (alarm === "active") return [alarmWord(monitor), monitor.priority === "low" ? "low" : "alarm"];
  if (cause === "learning" || (cause === "no_model" && monitor.is_new)) return ["Not yet monitoring", "warning"];
  if (health === "check") return ["Starting", "warning"];
  if (health === "failure") return ["Not monitored", "warning"];
  if (alarm === "unknown" || health === "out_of_spec") return ["Unsure", "warning"];
  if (alarm === "normal" && at_rest) return ["At rest", "rest"];
  return alarm === "normal" ? ["Normal", "normal"] : [alarm, "rest"];
}

function finding(monitor) {
  const { label, confidence, learning_left_s: leftS } = monitor;
  if (label === "unknown") return leftS === undefined ? "" : `Learning, ${countdown(leftS)} left`;
  if (alarmWord(monitor) === "Unusual") return "unlike the baseline";
  if (!monitor.has_model && label === "normal") return monitor.at_rest ? "" : "like the baseline";
  const isSuspected = monitor.alarm !== "active" && monitor.faults.includes(label);
  return `${isSuspected ? "perhaps " : ""}${label}${confidence === null ? "" : ` ${percent(confidence)}`}`;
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
    const texts = {
      name: joined(monitor.name, monitor.location),
      word,
      finding: finding(monitor),
      note: joined(
        monitor.priority && `Priority ${monitor.priority}`,
        isBest && "Hears it best",
        heard !== undefined && `${heard} dB above usual`,
        CREW[monitor.alarm_state],
        monitor.baseline === "provisional" && "Baseline to confirm",
      ),
      health: isWell ? "Health ok" : `Health: ${monitor.health.replaceAll("_", " ")}. ${monitor.remedy}`,
    };
    PARTS.forEach((part, at) => setText(tile.children[at], texts[part]));
    tile.children[PARTS.indexOf("health")].classList.toggle("unwell", !isWell);
    tile.lastChild.hidden = monitor.view?.fault == null;
    tile.lastChild.value = monitor.view?.fault ?? 0;
    tile.dataset.word = word;
    tile.dataset.tone = tone;
    tile.setAttribute("aria-pressed", monitor.name === focus);
    tile.onclick = () => onChoose(monitor.name);
  });
}
