// The page's requests to the device.

import { setText } from "./dom.js";

const REPLY_MS = 10_000;

async function request(path, options, limitMs) {
  const limit = new AbortController(), timer = setTimeout(() => limit.abort(), limitMs);
  try {
    const answer = await fetch(path, { ...options, signal: limit.signal });
    if (answer.status === 401) location.reload();
    if (!answer.ok && answer.status !== 400) throw new Error(answer.statusText); // a refusal is a reply too
    return await answer.json();
  } finally {
    clearTimeout(timer);
  }
}

export const get = (path, limitMs) => request(path, {}, limitMs);

export async function replyTo(command) {
  try {
    return await request("api/command", { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(command) }, REPLY_MS);
  } catch {
    return { ok: false, error: "the device did not answer" };
  }
}

// If the device refuses, the element `refusal` says why.
export async function send(command, refusal) {
  setText(refusal, "");
  const reply = await replyTo(command);
  if (!reply.ok) setText(refusal, `Not done: ${reply.error}`);
  return reply;
}
