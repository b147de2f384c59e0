// Lets the report's frame grow to its contents, so that the page has one scroll bar.
import { $ } from "./page.js";

const frame = $("#report");
function fit() {
  const page = frame.contentDocument;
  if (!page?.body || page.URL === "about:blank") return;
  $("#drawing").hidden = true;
  new ResizeObserver(() => (frame.style.height = `${page.documentElement.offsetHeight + 4}px`)).observe(page.body);
}
frame.addEventListener("load", fit);
if (frame.contentDocument?.readyState === "complete") fit();
