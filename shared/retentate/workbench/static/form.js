// An analysis's form, with quantities checked as they are entered.
import { $, $$, ask, draft } from "./page.js";
import { refresh } from "./rows.js";

const form = $("#analysis");
const address = form.getAttribute("action");
const OF_THE_PLOT = ["picked", "new_value", "change"];
const typed = (prefix = "") =>
  new URLSearchParams([...new FormData(form)].filter(([name, value]) => value && name.startsWith(prefix) && !OF_THE_PLOT.includes(name)));

// The columns, and so the fields' choices, come with the table.
// Another version of the same table keeps every setting.
const sourceName = () => typed().get(form.dataset.source)?.replace(/@\d+$/, "");
const firstName = sourceName();
$(`#${form.dataset.source}-field`)?.addEventListener("change", () => {
  location.href = `${address}?${typed()}${sourceName() === firstName ? "" : "&suggest_columns=1"}`;
});

form.addEventListener("input", () => refresh(form));
form.addEventListener("change", ({ target }) => {
  const { oneOf } = target.dataset;
  // A sequence always ends in an empty menu, for one more.
  const last = target.closest(".sequence li:last-child");
  if (last && target.value) $("select", last.parentElement.appendChild(last.cloneNode(true))).value = "";
  if (oneOf && target.value) for (const rival of $$(`[data-one-of="${oneOf}"]`)) if (rival !== target) rival.value = "";
  refresh(form);
  // The address holds what has been typed, so a reload or a bookmark keeps it.
  if (String(typed()).length < 6000) history.replaceState(null, "", `${address}?${typed()}`);
});

for (const field of $$(".narrow")) {
  const { keyword } = $(".rows", field).dataset;
  // Each analysis has its own, or a coupon's cm² would be offered for a plant.
  const [menu, lastUnit] = [$(".unit select", field), draft(`unit of ${keyword} in ${address.split("/").pop()}`)];
  if (!menu) continue;
  if (!menu.value && !$(".number input", field).value) {
    const offered = [...menu.options].map((option) => option.value).filter(Boolean);
    menu.value = offered.includes(lastUnit.read()) ? lastUnit.read() : offered.length === 1 && menu.options[0].text !== "no unit" ? offered[0] : "";
  }
  field.addEventListener("change", async () => {
    if (menu.value) lastUnit.write(menu.value);
    const query = String(typed(`${keyword}.`));
    const { fault } = await ask(`${address}/check?${query}`);
    // A unit is chosen after its number, so its lack is no fault yet.
    if (query !== String(typed(`${keyword}.`)) || fault.includes("needs a unit")) return;
    $(".fault", field).textContent = fault;
    $("[name]", field).ariaInvalid = fault ? "true" : null;
  });
}
refresh(form);
// The control that would take the focus may be in a row that is hidden.
$(".fault:not(:empty)", form)?.closest(".field").scrollIntoView({ block: "center" });
