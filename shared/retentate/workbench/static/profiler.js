// The profiler: sliders, goals, a curve for each response against each input, and the overlay plot.
import "./vega.js";
import { drawChart } from "./charts.js";
import { fieldsOf, following, remember } from "./live.js";
import { $, $$, ask, figure } from "./page.js";

const form = $("#profiler");
const sliders = $$("[type=range]", form);
const exact = $$(".exact", form);
const overlay = $("#overlay .chart");
let beingTyped = null;
const nameOf = (slider) => slider.name.slice("at:".length);
const sliderOf = (axis) => sliders.find((slider) => nameOf(slider) === form.elements[axis].value);

function showControls({ settings, defaults, plane }) {
  settings.forEach(({ value, level }, n) => {
    sliders[n].value = value;
    sliders[n].ariaValueText = level ?? figure(value, 5);
    if (exact[n] !== beingTyped) exact[n].value = sliders[n].ariaValueText;
  });
  for (const [name, text] of Object.entries(defaults)) form.elements[name].placeholder = text;
  if (plane.length) [form.elements.across.value, form.elements.up.value] = plane;
  remember(fieldsOf(form));
}

async function showAnswer(answer) {
  const rows = $$(".profiles tbody tr");
  $("#cautions").textContent = answer.cautions.join(" ");
  $("#desirability").hidden = $("#store").hidden = answer.rows.length < rows.length;
  $("#store").href = answer.form;
  answer.rows.forEach(({ value, interval }, n) => {
    $(".predicted", rows[n]).textContent = value;
    if (interval) $(".interval", rows[n]).textContent = interval;
  });
  const widthPx = Math.min(Math.max((form.clientWidth - 190) / sliders.length - 10, 190), 340);
  for (const [n, { charts }] of answer.rows.entries())
    for (const [column, cell] of $$(".chart", rows[n]).entries()) await drawChart(cell, charts[column], widthPx);
  $("#overlay").hidden = !answer.overlay;
  if (answer.overlay) await drawChart(overlay, answer.overlay);
}

const update = following(form, async (more, isLatest) => {
  try {
    const answer = await ask(`${form.dataset.address}?${fieldsOf(form)}&${new URLSearchParams(more)}`);
    form.classList.remove("stale");
    $("#fault").textContent = "";
    const drawing = showAnswer(answer);
    if (isLatest()) showControls(answer);
    await drawing;
  } catch (error) {
    $("#fault").textContent = error.message;
    if (more.find_best) return; // the setting has not moved, so what is shown still holds
    form.classList.add("stale");
    $("#cautions").textContent = "";
    $$(".predicted, .interval").forEach((stale) => (stale.textContent = "–"));
  }
});

function showRamps() {
  for (const row of $$(".goals tbody tr")) {
    const aim = $("select", row).value;
    $(".ramp", row).hidden = !aim;
    for (const part of $$("[data-aim]", row)) part.hidden = !part.dataset.aim.split(" ").includes(aim);
  }
}

sliders.forEach((slider, n) => {
  slider.oninput = () => update({ moved: nameOf(slider) });
  exact[n].oninput = () => (beingTyped = exact[n]);
  exact[n].onblur = () => (beingTyped = null);
  exact[n].onchange = () => {
    beingTyped = null;
    const value = Number(exact[n].value.replace(",", "."));
    if (exact[n].value.trim() && Number.isFinite(value)) slider.value = value;
    slider.oninput();
  };
});
for (const part of $$(".goals, #overlay, [name^=hold]"))
  part.onchange = () => {
    showRamps();
    update();
  };
form.onsubmit = (event) => event.preventDefault();
$("#best").onclick = () => update({ find_best: "on" });
$("#add")?.addEventListener("change", ({ target }) => {
  location.search = `${fieldsOf(form)}&${new URLSearchParams({ with: target.value })}`;
});
overlay.onclick = ({ clientX, clientY }) => {
  const box = $(".role-scope .background", overlay).getBoundingClientRect();
  const shares = { across: (clientX - box.left) / box.width, up: (box.bottom - clientY) / box.height };
  if (Object.values(shares).some((share) => share < 0 || share > 1)) return;
  for (const [axis, share] of Object.entries(shares)) {
    const slider = sliderOf(axis);
    slider.value = Number(slider.min) + share * (slider.max - slider.min);
  }
  update(Object.keys(shares).map((axis) => ["moved", form.elements[axis].value]));
};
$("#input-goals").open = $$("#input-goals select").some((menu) => menu.value);
showRamps();
update();
