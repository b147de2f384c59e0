// The model's editor: each change is fitted at once, and the ANOVA and the residual plots follow.
import "./vega.js";
import { drawChart } from "./charts.js";
import { fieldsOf, following, remember } from "./live.js";
import { $, $$, ask } from "./page.js";

const form = $("#editor");
const plots = $("#residuals");
const runs = $$("[name=leave_out]");

/** Makes an element. Its text is never read as markup. */
function made(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

async function show({ modelled, figures, anova, cautions, caption, charts }) {
  $("#modelled").textContent = modelled;
  $("#figures").replaceChildren(
    ...figures.map(([label, value, stored]) =>
      made("div", "", made("dt", "", label), made("dd", "", value, made("div", "help", stored && stored !== value ? `was ${stored}` : "\u00a0"))),
    ),
  );
  $("#anova tbody").replaceChildren(
    ...anova.map(({ cells: [source, ...numbers], is_significant: isSignificant }) =>
      made("tr", isSignificant ? "significant" : "", made("th", "", source), ...numbers.map((text) => made("td", "", text))),
    ),
  );
  $("#cautions").replaceChildren(...cautions.map((text) => made("p", "notice caution", text)));
  $("#caption").textContent = charts.length ? caption : "This fit leaves no residuals to check.";
  while (plots.children.length < charts.length) plots.append(made("div", "chart"));
  for (const [n, cell] of [...plots.children].entries()) {
    cell.hidden = n >= charts.length;
    if (!cell.hidden) await drawChart(cell, charts[n]);
  }
}

const update = following(form, async (more, isLatest) => {
  const number = form.elements.response.value;
  $$(".response").forEach((part, n) => (part.hidden = n !== Number(number)));
  const leftOut = runs.filter((run) => run.checked).map((run) => run.value);
  $("#left-out").textContent = leftOut.length ? `Left out: run ${leftOut.join(", ")}.` : "";
  try {
    const body = new URLSearchParams([...fieldsOf(form), ...Object.entries(more)]);
    const answer = await ask(form.dataset.address, { method: "POST", body });
    if (!isLatest()) return;
    if (more.reduce) for (const tick of $$(`[name=terms${number}]:enabled`)) tick.checked = answer.terms.includes(tick.value);
    $("#fault").textContent = "";
    await show(answer);
  } catch (error) {
    $("#fault").textContent = error.message;
  }
  form.classList.toggle("stale", ($("#keep").disabled = Boolean($("#fault").textContent)));
  remember(fieldsOf(form));
});

form.onchange = () => update();
// Enter in a field would keep the trial, which stores a version.
form.onkeydown = (event) => {
  if (event.key !== "Enter" || event.target.tagName !== "INPUT") return;
  event.preventDefault();
  update();
};
for (const button of $$(".reduce")) button.onclick = () => update({ reduce: "on" });
plots.onclick = ({ target }) => {
  const number = /^Run (\d+)/.exec(target.__data__?.datum?.note ?? "")?.[1];
  const run = runs.find((tick) => tick.value === number);
  if (!run) return;
  run.checked = true;
  $("#vg-tooltip-element")?.classList.remove("visible"); // its point is about to go
  update();
};
update();
