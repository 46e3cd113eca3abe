import { showBaseline } from "./baseline.js";
import { showDeparture } from "./departure.js";
import { get, send } from "./device.js";
import { showDial } from "./dial.js";
import { byId, element, joined, setText } from "./dom.js";
import { showEvents } from "./history.js";
import { alarmWord, showTiles } from "./tiles.js";

const POLL_MS = 150, LOST_AFTER_MS = 1500, STALE_S = 1.5;
const UNANSWERED = ["unacknowledged", "returned", "latched"];

let chosen = null, focus = "", leading = null, viewKey, draw, historyVersion, heardAt = null, lostTimer, failedImports = 0;
let past = { baselines: {}, learnings: {}, departures: {} };

function lose() {
  if (!draw) viewKey = undefined; // so that its script is asked for again
  document.body.classList.add("lost");
  document.title = "No connection";
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  byId("tiles").replaceChildren();
  setText(byId("last-heard"), heardAt ? `Last heard at ${heardAt.toLocaleTimeString()}. Trying again.` : "");
}

// An application draws its own input. If its script is missing or broken, the tiles and the events still work.
async function loadView(application) {
  const folder = `./views/${encodeURIComponent(application)}`, href = `${folder}/view.css`;
  if (![...document.querySelectorAll("link")].some((link) => link.getAttribute("href") === href)) {
    document.head.append(element("link", { rel: "stylesheet", href }));
  }
  try {
    // A browser remembers a failed import by its address, and the link may only have been down.
    return (await import(`${folder}/view.js?${failedImports}`)).default;
  } catch {
    failedImports += 1;
    return undefined;
  }
}

async function show({ device, monitors }) {
  const active = monitors.filter((monitor) => monitor.alarm === "active");
  const alarmed = active.find((monitor) => monitor.priority !== "low") ?? active[0];
  // A new alarm takes the detail over, until someone chooses again.
  if (leading !== (leading = alarmed?.best_sensor ?? alarmed?.name ?? null) && leading) chosen = leading;
  const monitor = monitors.find((each) => each.name === focus) ?? monitors[0], { view, step_ms: step } = monitor;
  focus = monitors.some((each) => each.name === chosen) ? chosen : monitor.name;
  document.body.classList.remove("lost");
  document.title = `${alarmed ? `${alarmWord(alarmed).toUpperCase()} · ` : ""}${device}`;
  setText(byId("device"), device);
  showTiles(monitors, focus, (name) => { chosen = name; });
  byId("acknowledge").disabled = !monitors.some((each) => UNANSWERED.includes(each.alarm_state));
  setText(byId("focus"), monitor.name);
  setText(byId("facts"), joined(
    monitor.has_model ? `${monitor.application} model ${monitor.model ?? ""}` : "No model",
    monitor.is_simulated && "trained on simulated data",
    monitor.is_on_probation && "on probation",
    step && `step ${step.p50.toFixed(1)} ms, at most ${step.max.toFixed(1)} of 35`,
  ));
  showDeparture(monitor, past.departures[monitor.name]);
  showBaseline(device, monitor, past.baselines[monitor.name], past.learnings[monitor.name]);
  showDial(monitor);
  const wantedKey = `${monitor.name} ${view && monitor.application}`;
  if (viewKey !== wantedKey) {
    const build = view && await loadView(monitor.application);
    byId("view").replaceChildren();
    draw = build?.(byId("view"));
    viewKey = wantedKey;
  }
  byId("view").classList.toggle("stale", !view || view.age_s > STALE_S);
  return draw?.(view, monitor);
}

async function poll() {
  try {
    const askedAt = performance.now(), live = await get(`api/live?focus=${encodeURIComponent(focus)}`, 2 * LOST_AFTER_MS);
    // Counted from the question, since an answer that was long on its way is old news.
    const leftMs = LOST_AFTER_MS - (performance.now() - askedAt);
    if (leftMs <= 0) throw new Error("late");
    clearTimeout(lostTimer);
    lostTimer = setTimeout(lose, leftMs);
    heardAt = new Date();
    await show(live);
    if (live.history !== historyVersion) {
      past = await get("api/events", 2 * LOST_AFTER_MS);
      showEvents(past.events);
      historyVersion = live.history;
    }
  } catch {
    lose();
  }
  setTimeout(poll, POLL_MS);
}

// A tablet that sleeps runs no timer, and would wake up showing what it last knew.
document.addEventListener("visibilitychange", () => document.hidden && lose());
byId("acknowledge").onclick = () => send({ command: "ack" }, byId("problem"));
poll();
