// Keeps the list of jobs up to date. Only cells that changed are replaced, so a button keeps its focus.
import { $, $$ } from "./page.js";

const BUSY_MS = 700;
const IDLE_MS = 5000;

function update(fresh) {
  const body = $("#jobs tbody");
  const rows = $$("#jobs tbody tr", fresh);
  if (!body || !rows.length) return $("#jobs").replaceWith($("#jobs", fresh));
  const ids = new Set(rows.map((row) => row.id));
  for (const row of $$("tr", body)) if (!ids.has(row.id)) row.remove();
  rows.forEach((row, place) => {
    const shown = document.getElementById(row.id);
    if (!shown) return body.insertBefore(row, body.rows[place] ?? null);
    [...row.cells].forEach((cell, column) => {
      if (!cell.isEqualNode(shown.cells[column])) shown.cells[column].replaceWith(cell);
    });
  });
}

for (;;) {
  await new Promise((resume) => setTimeout(resume, $("#jobs progress") ? BUSY_MS : IDLE_MS));
  if (document.hidden) continue;
  const reply = await fetch(`${location.pathname}?live=1`).catch(() => null);
  const fresh = reply?.ok && new DOMParser().parseFromString(await reply.text(), "text/html");
  if (fresh) update(fresh);
  $("#stale").hidden = Boolean(fresh);
}
