// Marks the cells that were changed, and asks before they would be lost.
import { $ } from "./page.js";

const form = $("#cells");
form.addEventListener("input", ({ target }) => target.classList.toggle("changed", target.value !== target.defaultValue));
addEventListener("beforeunload", (event) => {
  if (!form.ariaBusy && $(".changed", form)) event.preventDefault();
});
