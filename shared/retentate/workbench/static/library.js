// Offers what can be done with the rows that are ticked, and applies a menu as soon as it is chosen.
import { $, $$ } from "./page.js";

const ticked = () => $$("#ticks [name=item]:checked").map((box) => box.value);

function offer() {
  const things = ticked();
  const arePair = things.length === 2 && things.every((thing) => /^(model|result)\//.test(thing));
  $("#move").disabled = !things.length;
  $("#beside").disabled = !arePair;
  const count = things.length ? `${things.length} ticked.` : "Tick rows to move them.";
  $("#ticked").textContent = arePair ? count : `${count} Tick two results to see them side by side.`;
}

if ($("#ticks")) {
  const all = $("#tick-all");
  all.onchange = () => {
    for (const box of $$("#ticks [name=item]")) box.checked = all.checked;
  };
  // It may have been ticked before this script arrived.
  if (!ticked().length) all.onchange();
  $("#ticks").addEventListener("change", offer);
  addEventListener("pageshow", offer);
  offer();
  $("#beside").addEventListener("click", (event) => {
    // The older goes on the left.
    const query = new URLSearchParams(ticked().reverse().map((thing) => ["item", thing]));
    location.assign(`${event.target.dataset.address}?${query}`);
  });
}
for (const menu of $$("[role=search] select")) menu.addEventListener("change", () => menu.form.requestSubmit());
