import { colour, element, figure, line, write } from "../../dom.js";

export default function cameraView(container) {
  const canvas = element("canvas", { class: "picture" });
  container.append(figure("Oversized lumps are red, others blue. The region of interest is yellow", canvas, "wide"));
  return async (view) => {
    const picture = new Image();
    picture.src = `data:image/jpeg;base64,${view.jpeg}`;
    await picture.decode();
    const zoom = 2, context = canvas.getContext("2d");
    [canvas.width, canvas.height] = [zoom * picture.width, zoom * picture.height];
    context.drawImage(picture, 0, 0, canvas.width, canvas.height);
    const scale = canvas.width / view.frame_px[0], letterPx = Math.round(canvas.width / 30);
    if (view.roi) line(context, [...view.roi, view.roi[0]].map(([x, y]) => [x * scale, y * scale]), colour("warning"));
    context.font = `bold ${letterPx}px system-ui, sans-serif`;
    context.lineWidth = 4;
    for (const { box, caption, is_oversized } of view.is_deciding ? view.lumps : []) {
      const [left, top, right, bottom] = box.map((edge) => edge * scale), width = context.measureText(caption).width;
      const x = Math.max(0, Math.min(left, canvas.width - width)), y = Math.max(top, 1.3 * letterPx);
      context.strokeStyle = context.fillStyle = is_oversized ? "#ff3038" : "#1f74c0";
      context.strokeRect(left, top, right - left, bottom - top);
      context.fillRect(x, y - 1.3 * letterPx, width, 1.3 * letterPx);
      write(context, caption, x, y - 0.3 * letterPx, "left", "#fff");
    }
  };
}
