import { colour, element, figure, line, pen, percent, setText, write } from "../../dom.js";

const SHOWN_S = 10, POINT_S = 0.125, RANGE_DB = 70, AXIS_PX = 16;
const METER_FLOOR_DB = -90, QUIET_DB = -65, FULL_SCALE = 0.985, CLIP_SHOWN_S = 1;
const LEVEL_ADVICE = {
  "Too quiet": "Raise the gain, or move the microphone nearer.",
  "Clipping": "Lower the gain, or move the microphone away.",
  "Good": "",
};

export default function soundView(container) {
  const [wave, scores, distances, spectrum, bands] = Array.from({ length: 5 }, () => element("canvas"));
  const labels = element("figcaption", { id: "scores" });
  const distance = element("figcaption", { id: "distance" });
  const figures = {
    wave: figure("Last 10 s: alarms red, unjudged yellow", wave),
    scores: figure("Smoothed score of all faults, and its thresholds", scores),
    distances: figure("Distance from the baseline, and its limit", distances),
    spectrum: figure("Spectrum", spectrum),
    bands: figure("Band energies, dBFS", bands),
  };
  const showLevel = levelMeter(container);
  container.append(...Object.values(figures));
  scores.after(labels);
  distances.after(distance);
  let topDb = -100;
  return (view, monitor) => {
    const hasScores = "scores" in view, hasBaseline = ["provisional", "confirmed"].includes(monitor.baseline);
    figures.scores.hidden = !hasScores;
    figures.distances.hidden = !hasBaseline;
    figures.wave.classList.toggle("wide", hasScores === hasBaseline); // so that the others come in pairs
    showLevel(view, monitor);
    // The scale sinks slowly, so that a change of level shows as one.
    topDb = Math.max(topDb - 0.1, ...view.bands_db);
    const ceilingDb = 10 * Math.ceil(topDb / 10);
    drawWave(pen(wave), view.trail);
    drawSpectrum(pen(spectrum), view, ceilingDb);
    drawBands(pen(bands), view, ceilingDb);
    if (hasScores) {
      drawScores(pen(scores), view);
      const leading = Object.entries(view.scores).sort((a, b) => b[1] - a[1]).slice(0, 4);
      setText(labels, view.is_deciding ? leading.map(([label, score]) => `${label} ${percent(score)}`).join(" · ") : "Not judging");
    }
    if (hasBaseline) {
      drawDistances(pen(distances), view);
      setText(distance, distanceInWords(view));
    }
  };
}

function levelMeter(container) {
  const word = element("strong"), figures = element("span"), advice = element("span");
  const meter = element("meter", { min: METER_FLOOR_DB, max: 0, "aria-label": "Level, dBFS" });
  const shown = element("figure", { id: "level", class: "wide row" }, element("figcaption", {}, "Level"), meter, figures, word, advice);
  container.append(shown);
  return (view, monitor) => {
    const level = levelInWords(view, monitor);
    meter.value = view.level_db;
    shown.dataset.level = level;
    setText(word, level);
    setText(figures, `${Math.round(view.level_db)} dBFS`);
    setText(advice, LEVEL_ADVICE[level]);
  };
}

// The outline is of the channels' mean, so only the monitor knows if just one of them clips.
function levelInWords(view, monitor) {
  const peaks = view.trail.filter((point) => point.age_s - view.age_s < CLIP_SHOWN_S).flatMap((point) => point.wave.flat());
  if (monitor.cause === "clipping" || peaks.some((peak) => Math.abs(peak) >= FULL_SCALE)) return "Clipping";
  return view.level_db < QUIET_DB ? "Too quiet" : "Good";
}

function distanceInWords({ distance, distance_limit: limit }) {
  if (distance === undefined) return "None now: the machine is at rest, or the sound cannot be judged";
  return `${distance.toFixed(2)}, ${distance > limit ? "beyond" : "within"} the limit of ${limit.toFixed(2)}`;
}

// Each point with the stretch of the width that it covers, after shading that
function shaded({ context, width, height }, trail) {
  const x = (ageS) => width * (1 - ageS / SHOWN_S);
  return trail.map((point, index) => {
    const left = x(Math.min(trail[index - 1]?.age_s ?? Infinity, point.age_s + 3 * POINT_S)), right = x(point.age_s);
    if (point.is_alarm || !point.is_deciding) {
      context.fillStyle = point.is_alarm ? "#6b1a20" : "#55481f";
      context.fillRect(left, 0, right - left + 1, height);
    }
    return { ...point, left, right };
  });
}

function drawWave(canvas, trail) {
  const { context, height } = canvas;
  const peak = Math.max(1e-4, ...trail.flatMap((point) => point.wave.flat().map(Math.abs)));
  const points = shaded(canvas, trail);
  context.fillStyle = colour("trace");
  for (const { wave, left, right } of points) {
    const step = (right - left) / wave.length, scale = (0.48 * height) / peak;
    wave.forEach(([low, high], at) => context.fillRect(left + at * step, height / 2 - high * scale, step + 0.3, Math.max(1, (high - low) * scale)));
  }
  write(context, `peak ${Math.round(20 * Math.log10(peak))} dBFS`, 2, 13, "left", colour("text"));
}

function drawScores(canvas, view) {
  const { context, width, height } = canvas;
  const y = (score) => height - 3 - (height - 6) * Math.min(1, score);
  const points = shaded(canvas, view.trail);
  for (const name of ["on", "off"]) {
    line(context, [[0, y(view[name])], [width, y(view[name])]], colour("dim"), [5, 4]);
    write(context, `${name} ${percent(view[name])}`, 2, y(view[name]) + 14);
  }
  line(context, points.map((point) => (point.is_deciding ? [point.right, y(point.fault)] : null)), colour("text"));
}

function drawDistances(canvas, { trail, distance_limit: limit }) {
  const { context, width, height } = canvas;
  const top = Math.max(2 * (limit ?? 1), ...trail.map((point) => point.distance ?? 0));
  const y = (distance) => height - 3 - (height - 6) * (distance / top);
  const points = shaded(canvas, trail);
  if (limit !== undefined) {
    line(context, [[0, y(limit)], [width, y(limit)]], colour("dim"), [5, 4]);
    write(context, "limit", 2, y(limit) - 4);
  }
  line(context, points.map((point) => (point.distance === null ? null : [point.right, y(point.distance)])), colour("text"));
}

const kilohertz = (hz) => `${Number((hz / 1000).toFixed(1))}`;

function drawSpectrum({ context, width, height }, view, ceilingDb) {
  const y = (db) => (height - AXIS_PX) * Math.min(1, (ceilingDb - db) / RANGE_DB);
  line(context, view.spectrum_db.map((db, at, all) => [(width * at) / (all.length - 1), y(db)]), colour("trace"));
  [["left", 0], ["center", 0.5], ["right", 1]].forEach(([align, share]) =>
    write(context, `${kilohertz(share * view.top_hz)} kHz`, share * width, height - 2, align));
  write(context, `${ceilingDb} dBFS`, width, 13, "right");
}

function drawBands({ context, width, height }, view, ceilingDb) {
  const step = width / view.bands_db.length, floor = height - AXIS_PX;
  view.bands_db.forEach((db, at) => {
    const top = AXIS_PX + (floor - AXIS_PX) * Math.min(1, (ceilingDb - db) / RANGE_DB), middle = (at + 0.5) * step;
    context.fillStyle = colour("trace");
    context.fillRect(at * step + 3, top, step - 6, floor - top);
    write(context, Math.round(db), middle, top - 3, "center", colour("text"));
    write(context, `${kilohertz(((at + 0.5) * view.top_hz) / view.bands_db.length)}k`, middle, height - 2, "center");
  });
}
