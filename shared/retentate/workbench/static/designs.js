// Designs side by side: their chart, and a sign of work while the alternatives are planned.
import "./vega.js";
import { drawChart } from "./charts.js";
import { $ } from "./page.js";

const chart = $("#precision .chart");
if (chart) drawChart(chart, JSON.parse(chart.dataset.chart));

const form = $("#alternatives");
if (form) {
  const button = $("button", form);
  const label = button.textContent;
  form.addEventListener("submit", () => Object.assign(button, { disabled: true, textContent: "Planning…" }));
  // The browser's Back button may restore the page as it was left.
  addEventListener("pageshow", () => Object.assign(button, { disabled: false, textContent: label }));
}
