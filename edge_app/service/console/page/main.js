import { cameraView } from "./camera.js";
import { byId, setText } from "./dom.js";
import { showEvents } from "./history.js";
import { scanView } from "./rivets.js";
import { soundView } from "./sound.js";
import { showTiles } from "./tiles.js";

const POLL_MS = 150, LOST_AFTER_MS = 1500, STALE_S = 1.5;
const VIEWS = { sound: soundView, camera: cameraView, scan: scanView };
const UNANSWERED = ["unacknowledged", "returned", "latched"];

let chosen = null, focus = "", leading = null, viewKey, draw, historyVersion, heardAt = null, lostTimer;

async function get(path) {
  const limit = new AbortController(), timer = setTimeout(() => limit.abort(), 2 * LOST_AFTER_MS);
  try {
    const answer = await fetch(path, { signal: limit.signal });
    if (answer.status === 401) location.reload();
    if (!answer.ok) throw new Error(answer.statusText);
    return await answer.json();
  } finally {
    clearTimeout(timer);
  }
}

async function send(command) {
  try {
    const answer = await fetch("api/command", { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(command) });
    setText(byId("problem"), answer.ok ? "" : `Not done: ${(await answer.json()).error}`);
  } catch {
    setText(byId("problem"), "Not done: the device did not answer");
  }
}

function lose() {
  document.body.classList.add("lost");
  document.title = "No connection";
  byId("evidence").close();
  byId("tiles").replaceChildren();
  setText(byId("last-heard"), heardAt ? `Last heard at ${heardAt.toLocaleTimeString()}. Trying again.` : "");
}

function show({ device, monitors }) {
  const alarmed = monitors.find((monitor) => monitor.alarm === "active");
  // A new alarm takes the detail over, until someone chooses again.
  if (leading !== (leading = alarmed?.best_sensor ?? alarmed?.name ?? null) && leading) chosen = leading;
  const monitor = monitors.find((each) => each.name === focus) ?? monitors[0], { view, step_ms: step } = monitor;
  focus = monitors.some((each) => each.name === chosen) ? chosen : monitor.name;
  document.body.classList.remove("lost");
  document.title = `${alarmed ? "ALARM · " : ""}${device}`;
  setText(byId("device"), device);
  showTiles(monitors, focus, (name) => { chosen = name; });
  byId("acknowledge").disabled = !monitors.some((each) => UNANSWERED.includes(each.alarm_state));
  setText(byId("focus"), monitor.name);
  setText(byId("facts"), [
    `${monitor.application} model ${monitor.model ?? ""}`,
    monitor.is_simulated && "trained on simulated data",
    monitor.is_on_probation && "on probation",
    step && `step ${step.p50.toFixed(1)} ms, at most ${step.max.toFixed(1)} of 35`,
  ].filter(Boolean).join(" · "));
  if (viewKey !== (viewKey = `${monitor.name} ${view?.kind}`)) {
    byId("view").replaceChildren();
    draw = VIEWS[view?.kind]?.(byId("view"));
  }
  byId("view").classList.toggle("stale", !view || view.age_s > STALE_S);
  return draw?.(view);
}

async function poll() {
  try {
    const askedAt = performance.now(), live = await get(`api/live?focus=${encodeURIComponent(focus)}`);
    // Counted from the question, since an answer that was long on its way is old news.
    const leftMs = LOST_AFTER_MS - (performance.now() - askedAt);
    if (leftMs <= 0) throw new Error("late");
    clearTimeout(lostTimer);
    lostTimer = setTimeout(lose, leftMs);
    heardAt = new Date();
    await show(live);
    if (live.history !== historyVersion) {
      showEvents((await get("api/events")).events, send);
      historyVersion = live.history;
    }
  } catch {
    lose();
  }
  setTimeout(poll, POLL_MS);
}

// A tablet that sleeps runs no timer, and would wake up showing what it last knew.
document.addEventListener("visibilitychange", () => document.hidden && lose());
byId("acknowledge").onclick = () => send({ command: "ack" });
poll();
