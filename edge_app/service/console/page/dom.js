// Everything that comes from the device goes into the page as text, through these.

export const byId = (id) => document.getElementById(id);

export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function figure(caption, content, className = "") {
  return element("figure", { class: className }, element("figcaption", {}, caption), content);
}

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

export const percent = (share) => `${Math.round(100 * share)}\u00a0%`;

// A cleared canvas at the screen's own resolution, to be drawn on in CSS pixels
export function pen(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "13px system-ui, sans-serif";
  return { context, width, height };
}

// A null among the points leaves a gap.
export function line(context, points, stroke, dashes = []) {
  context.beginPath();
  points.forEach((point, index) => point && (points[index - 1] ? context.lineTo(...point) : context.moveTo(...point)));
  context.setLineDash(dashes);
  context.strokeStyle = stroke;
  context.lineWidth = dashes.length ? 1 : 2;
  context.stroke();
}

export function write(context, text, x, y, align = "left", fill = colour("dim")) {
  context.textAlign = align;
  context.fillStyle = fill;
  context.fillText(text, x, y);
}
