// Keeps the parts of a page that are marked data-live up to date. Forms lie outside them, so typing is never lost.
import { $, $$ } from "./page.js";

const EVERY_MS = 5000;

/** Calls `after` at each refresh. Returns a function that refreshes at once. */
export function keepFresh(after) {
  const served = new Map($$("[data-live]").map((part) => [part.id, part.outerHTML]));
  let asked = 0;

  async function refresh() {
    const number = ++asked;
    const text = await fetch(location.pathname)
      .then((reply) => (reply.status === 404 ? location.reload() : reply.ok && reply.text()))
      .catch(() => null);
    if (number !== asked) return;
    $("#silent").hidden = Boolean(text);
    if (!text) return;
    const focused = document.activeElement.id;
    for (const part of $$("[data-live]", new DOMParser().parseFromString(text, "text/html"))) {
      if (served.get(part.id) === part.outerHTML) continue;
      served.set(part.id, part.outerHTML);
      document.getElementById(part.id).replaceWith(part);
    }
    if (focused && document.activeElement === document.body) document.getElementById(focused)?.focus({ preventScroll: true });
    after();
  }

  async function loop() {
    if (!document.hidden) await refresh();
    setTimeout(loop, EVERY_MS);
  }
  setTimeout(loop, EVERY_MS);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  return refresh;
}
