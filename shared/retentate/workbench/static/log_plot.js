// A form's plot of the log, on which a drag sets the stretch.
import "./vega.js";
import { bindZoom, drawChart } from "./charts.js";
import { $, $$, ask } from "./page.js";

const [chart, plotted, said, start, until] = ["#plot .chart", "#plotted", "#stretch", "#start", "#until"].map((s) => $(s));
const about = (path, query) => ask(`${$("#plot").dataset.address}${path}?${new URLSearchParams({ x: $("#time").value, ...query })}`);
let view, box, anchor = null, latest = 0;

const scaleOf = (axis) => view.scale(axis === "x" ? "x" : "concat_0_y");
const shade = ([x, x2]) => view.data("plot0_rect", x === null || x2 === null ? [] : [{ ...box, x: [x], x2: [x2] }]).runAsync();

function placeOf({ clientX }) {
  const [low, high] = view.scale("x").domain().map(Number);
  const { left, width } = $(".role-scope .background", chart).getBoundingClientRect();
  return low + ((clientX - left) / width) * (high - low);
}

async function showStretch() {
  if (!view) return;
  const isSet = start.value || until.value;
  said.textContent = isSet
    ? `From ${start.value || "the start"} until ${until.value || "the end"}.`
    : "Drag to use only a part of the log. Click a reading to correct it. Scroll to zoom, and Shift-drag to move.";
  $("#whole").hidden = !isSet;
  shade(isSet ? await about("/placed", { start: start.value, until: until.value }) : [null, null]);
}

/** Offers to correct the reading that is nearest to a press. */
async function pick(event) {
  const { top, width, height } = $(".role-scope .background", chart).getBoundingClientRect();
  const [[left, right], [low, high]] = ["x", "y"].map((axis) => scaleOf(axis).domain().map(Number));
  const found = await about("/nearest", {
    y: plotted.value,
    across: placeOf(event),
    up: high - ((event.clientY - top) / height) * (high - low),
    width: (right - left) / width,
    height: (high - low) / height,
  });
  for (const input of $$("#reading input")) input.disabled = false;
  $("#reading").hidden = false;
  $("[name=picked]").value = `${found.row}:${plotted.value}`;
  $("#reading label").textContent = `${plotted.value} in row ${found.row} is`;
  $("#new_value").value = found.value;
  shade([found.x - (right - left) / width, found.x + (right - left) / width]);
}

function setStretch(ends) {
  [start.value, until.value] = ends;
  start.dispatchEvent(new Event("change", { bubbles: true }));
}

async function plot() {
  const own = ++latest;
  // The plot keeps its room while it loads, or the form would jump under the pointer.
  [view, chart.hidden] = [null, !$("#time").value];
  said.textContent = $("#time").value ? "Plotting…" : "Choose the column of times to see the log.";
  if (!$("#time").value) return;
  try {
    const specification = await about("", { y: plotted.value });
    if (own !== latest) return;
    box = specification.datasets.plot0_rect[0];
    view = await drawChart(chart, specification);
    await showStretch();
  } catch (error) {
    if (own === latest) [said.textContent, chart.hidden] = [error.message, true];
  }
}

function plotReading() {
  const names = [...plotted.options].map((option) => option.value);
  const given = ["mass", "volume", "pressure", "flux"].map((id) => $(`#${id}`)?.value);
  given.push(...$$("#analysis select[name]").map((menu) => menu.value));
  plotted.value = [...given, ...names].find((name) => names.includes(name) && name !== $("#time").value) ?? "";
  plot();
}

chart.onpointerdown = (event) => (anchor = view && !event.shiftKey ? event : null);
addEventListener("pointermove", (event) => anchor && shade([placeOf(anchor), placeOf(event)]));
addEventListener("pointercancel", () => ((anchor = null), showStretch()));
addEventListener("pointerup", async (event) => {
  if (!anchor) return;
  const [from, to] = [placeOf(anchor), placeOf(event)].sort((a, b) => a - b);
  const isDrag = Math.abs(event.clientX - anchor.clientX) > 3;
  anchor = null;
  if (isDrag) await about("/typed", { from, to }).then(setStretch, showStretch);
  else await pick(event).catch(showStretch);
});
for (const button of $$("#reading button"))
  button.onclick = () => {
    $("[name=change]").value = button.value;
    $("#analysis").action += "/correct";
    $("#analysis").submit();
  };
$("#new_value").onkeydown = (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  $("#reading button").click();
};
$("#whole").onclick = () => setStretch(["", ""]);
$("#analysis").addEventListener("change", ({ target }) => {
  if (target === plotted) plot();
  else if (["time", "flux", "mass", "volume"].includes(target.id)) plotReading();
  else showStretch();
});
bindZoom($("#plot"));
plotReading();
