// What every page shares.

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

async function unanswered() {
  // Firefox fails a request when the user leaves the page. By the end of this wait, such a page is gone.
  await new Promise((resume) => setTimeout(resume, 2000));
  throw new Error("The workbench is not answering. Is `retentate ui` still running?");
}

/** Returns the reply's JSON, or throws an Error in words for the user. */
export async function ask(address, options = {}) {
  const reply = await fetch(address, { ...options, headers: { Accept: "application/json" } }).catch(unanswered);
  const body = reply.headers.get("Content-Type")?.includes("json") ? await reply.json().catch(unanswered) : {};
  if (!reply.ok) throw new Error(body.error ?? "The workbench refused that. Reload the page.");
  return body;
}

/** Adds an SVG element. Its text is never read as markup. */
export function draw(parent, tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

export const figure = (value, digits = 4) =>
  typeof value === "number" ? String(Number(value.toPrecision(digits))) : (value ?? "–");

export const pointIn = (svg, event) =>
  new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());

/** What is being typed or drawn, kept in this browser so that a reload loses nothing. */
export const draft = (key) => ({
  read: () => JSON.parse(localStorage.getItem(`retentate ${key}`)),
  write: (value) => localStorage.setItem(`retentate ${key}`, JSON.stringify(value)),
});

if (document.body.dataset.root) draft("session").write(document.body.dataset.root);

// A second press would start a second job.
addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.method !== "post" || "downloads" in form.dataset) return;
  if (form.ariaBusy) event.preventDefault();
  form.ariaBusy = "true";
});
addEventListener("pageshow", () => $$("[aria-busy]").forEach((form) => (form.ariaBusy = null)));
