import { byId, element, setText } from "./dom.js";
import { showEvents } from "./history.js";
import { showTiles } from "./tiles.js";

const POLL_MS = 150, LOST_AFTER_MS = 1500, STALE_S = 1.5;
const UNANSWERED = ["unacknowledged", "returned", "latched"];

let chosen = null, focus = "", leading = null, viewKey, draw, historyVersion, heardAt = null, lostTimer, failedImports = 0;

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
  if (!draw) viewKey = undefined; // so that its script is asked for again
  document.body.classList.add("lost");
  document.title = "No connection";
  byId("evidence").close();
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
  const wantedKey = `${monitor.name} ${view && monitor.application}`;
  if (viewKey !== wantedKey) {
    const build = view && await loadView(monitor.application);
    byId("view").replaceChildren();
    draw = build?.(byId("view"));
    viewKey = wantedKey;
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
