import { element, figure, line, pen, setText } from "../../dom.js";

const SIGNS = { pass: "✓", defective: "✕", scan_again: "?", scanning: "…" }; // for the colour-blind

export default function scanView(container) {
  const canvas = element("canvas", { class: "gates" }), plate = element("div", { class: "plate" });
  const map = figure("", plate);
  container.append(figure("The row's gates, each less its median. The earliest is darkest", canvas), map);
  let shown;
  return (view) => {
    drawGates(pen(canvas), view.gates);
    setText(map.firstChild, view.plate ? `Plate ${view.plate}` : "No plate yet");
    if (shown !== (shown = JSON.stringify(view.rows))) plate.replaceChildren(table(view));
  };
}

function drawGates({ context, width, height }, gates) {
  const values = gates.flat().filter((value) => value !== null);
  const low = Math.min(...values), span = Math.max(...values) - low || 1;
  gates.forEach((gate, number) => {
    const points = gate.map((value, at) => (value === null ? null : [(width * at) / gate.length, 4 + (height - 8) * (1 - (value - low) / span)]));
    line(context, points, `hsl(${250 - 14 * number} 70% ${48 + 2 * number}%)`);
  });
}

function table({ rows, faults, rivets_per_row: count }) {
  const cell = (verdict, text = "") => element("td", { class: verdict }, `${SIGNS[verdict]} ${text.replaceAll("_", " ")}`);
  const cells = ({ labels, is_scanning }) => labels.length
    ? labels.map((label) => (faults.includes(label) ? cell("defective", label) : cell("pass")))
    : Array.from({ length: count }, () => cell(is_scanning ? "scanning" : "scan_again"));
  return element("table", {}, ...rows.map((row) => element("tr", {}, element("th", {}, `row ${row.row}`), ...cells(row))));
}
