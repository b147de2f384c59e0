// Lets each report's frame grow to its contents, so that the page has one scroll bar.
import { $, $$ } from "./page.js";

const waiting = new Set($$("iframe"));
function fit(frame) {
  const page = frame.contentDocument;
  if (!page?.body || page.URL === "about:blank") return;
  waiting.delete(frame);
  $("#drawing").hidden = !waiting.size;
  new ResizeObserver(() => (frame.style.height = `${page.documentElement.offsetHeight + 4}px`)).observe(page.body);
}
for (const frame of [...waiting]) {
  frame.addEventListener("load", () => fit(frame));
  if (frame.contentDocument?.readyState === "complete") fit(frame);
}
