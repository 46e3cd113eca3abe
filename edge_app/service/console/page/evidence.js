// The dialog with an alarm's evidence.

import { byId, element, setText } from "./dom.js";

const DOWNLOADS = { ".csv": "The scan, as CSV", ".baseline": "The baseline at the time, for replay" };

export const isBandsPicture = (name) => name.endsWith(".bands.png");

export function evidenceElement(name) {
  const src = `evidence/${name}`, download = DOWNLOADS[name.slice(name.indexOf("."))];
  if (download) return element("a", { href: src, download: "" }, download);
  if (name.endsWith(".wav")) return element("audio", { src, controls: "" });
  return element("img", { src, alt: isBandsPicture(name) ? "The spectrum at the alarm, beside the normal one" : "The input behind the alarm" });
}

export function showEvidence(event) {
  setText(byId("evidence-title"), `${event.monitor}: ${event.label}`);
  byId("evidence-files").replaceChildren(...event.files.map(evidenceElement));
  byId("evidence").onclose = () => byId("evidence-files").replaceChildren(); // which stops the sound
  byId("evidence").showModal();
}
