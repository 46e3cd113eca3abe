import { byId, element, setText } from "./dom.js";

const SUBJECTS = ["label", "status", "outcome"];

export function showEvents(events, send) {
  byId("events").replaceChildren(...events.map((event) => {
    const when = new Date(event.time).toLocaleString([], { dateStyle: "short", timeStyle: "medium" });
    const subject = [event.monitor, event.kind, SUBJECTS.map((key) => event[key]).find(Boolean)].filter(Boolean).join(" · ");
    return element("li", { "data-kind": event.kind },
      element("time", event.time_trusted ? {} : { title: "The device's clock is not synchronized" }, event.time_trusted ? when : `${when}?`),
      element("span", { class: "told" }, element("strong", {}, subject), ` ${event.message}`),
      ...(event.files.length ? [button("Evidence", () => showEvidence(event))] : []),
      ...(event.kind === "alarm" ? [verdictButton(event, "Right", send), verdictButton(event, "Wrong", send)] : []));
  }));
}

function button(text, onclick, attributes = {}) {
  return Object.assign(element("button", attributes, text), { onclick });
}

function verdictButton(event, text, send) {
  const verdict = text.toLowerCase();
  return button(text, () => send({ command: "mark", event: event.id, verdict }), { "aria-pressed": event.verdict === verdict });
}

function showEvidence(event) {
  const shown = (name) => {
    const src = `evidence/${name}`;
    if (name.endsWith(".wav")) return element("audio", { src, controls: "" });
    return name.endsWith(".csv") ? element("a", { href: src, download: "" }, "The scan, as CSV") : element("img", { src, alt: "The input behind the alarm" });
  };
  setText(byId("evidence-title"), `${event.monitor}: ${event.label}`);
  byId("evidence-files").replaceChildren(...event.files.map(shown));
  byId("evidence").onclose = () => byId("evidence-files").replaceChildren(); // which stops the sound
  byId("evidence").showModal();
}
