// The menus over a table's columns. The questions that are offered follow them.
import "./unit_menus.js";
import { $ } from "./page.js";

const form = $("#columns");
let latest = 0;

form.addEventListener("change", async () => {
  const own = ++latest;
  $("#keep").hidden = false;
  const reply = await fetch(form.dataset.questions, { method: "POST", body: new URLSearchParams(new FormData(form)) });
  const offered = new DOMParser().parseFromString(await reply.text(), "text/html");
  // A question that is being pressed must not be taken from under the pointer for nothing.
  const names = (within) => String([...within.querySelectorAll("button")].map((button) => button.value));
  if (reply.ok && own === latest && names(offered) !== names($("#questions"))) $("#questions").replaceChildren(...offered.body.children);
});
