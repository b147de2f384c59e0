// The fleet: it refreshes by itself, and shows only the trains that are searched for.
import { $, $$ } from "./page.js";
import { keepFresh } from "./refreshing.js";

const box = $("#find");

function narrow() {
  const [rows, wanted] = [$$("[data-found-by]"), box.value.trim().toLowerCase()];
  for (const row of rows) row.hidden = !row.dataset.foundBy.toLowerCase().includes(wanted);
  box.hidden = !rows.length;
  $("#none-found").hidden = !rows.length || rows.some((row) => !row.hidden);
}

box.addEventListener("input", narrow);
keepFresh(narrow);
narrow();
