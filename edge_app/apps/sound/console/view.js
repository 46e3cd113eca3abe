import { colour, element, figure, line, pen, percent, setText, write } from "../../dom.js";

const SHOWN_S = 10, POINT_S = 0.125, RANGE_DB = 70, AXIS_PX = 16;

export default function soundView(container) {
  const [wave, scores, spectrum, bands] = Array.from({ length: 4 }, () => element("canvas"));
  const labels = element("figcaption", { id: "scores" });
  container.append(
    figure("Last 10 s: alarms red, unjudged yellow", wave),
    figure("Smoothed score of all faults, and its thresholds", scores),
    figure("Spectrum", spectrum),
    figure("Band energies, dBFS", bands),
  );
  scores.after(labels);
  let topDb = -100;
  return (view) => {
    // The scale sinks slowly, so that a change of level shows as one.
    topDb = Math.max(topDb - 0.1, ...view.bands_db);
    const ceilingDb = 10 * Math.ceil(topDb / 10);
    drawWave(pen(wave), view.trail);
    drawScores(pen(scores), view);
    drawSpectrum(pen(spectrum), view, ceilingDb);
    drawBands(pen(bands), view, ceilingDb);
    const leading = Object.entries(view.scores).sort((a, b) => b[1] - a[1]).slice(0, 4);
    setText(labels, view.is_deciding ? leading.map(([label, score]) => `${label} ${percent(score)}`).join(" · ") : "Not judging");
  };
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
