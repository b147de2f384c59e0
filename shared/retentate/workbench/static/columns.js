// The menus over a table's columns. The questions that are offered follow them.
import "./unit_menus.js";
import { $ } from "./page.js";

const form = $("#columns");
let latest = 0;

async function follow() {
  const own = ++latest;
  $("#keep").hidden = false;
  const reply = await fetch(form.dataset.questions, { method: "POST", body: new URLSearchParams(new FormData(form)) });
  const offered = new DOMParser().parseFromString(await reply.text(), "text/html");
  // A question that is being pressed must not be taken from under the pointer for nothing.
  const names = (within) => String([...within.querySelectorAll("button")].map((button) => button.value));
  if (reply.ok && own === latest && names(offered) !== names($("#questions"))) $("#questions").replaceChildren(...offered.body.children);
}

form.addEventListener("change", follow);
// A menu may have been changed before this script arrived.
const isChanged = (menu) => menu.selectedIndex !== Math.max(0, [...menu.options].findIndex((option) => option.defaultSelected));
if ([...form.querySelectorAll("select")].some(isChanged)) follow();
