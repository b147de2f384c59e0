// An analysis's form: units checked as they are typed, and the plot on which a drag sets the stretch.
import { $, $$, ask, draw, heightAxis, pointIn } from "./page.js";

const form = $("#analysis");
const address = form.getAttribute("action");
const typed = () => new URLSearchParams([...new FormData(form)].filter(([, value]) => value));

// The columns, and so the fields' choices, come with the table.
if (form.dataset.source)
  $(`select#${form.dataset.source}`)?.addEventListener("change", () => {
    location.href = `${address}?${typed()}&suggest_columns=1`;
  });
// The address holds what has been typed, so a reload or a bookmark keeps it.
form.addEventListener("change", (event) => {
  const { oneOf } = event.target.dataset;
  if (oneOf && event.target.value)
    for (const rival of $$(`[data-one-of="${oneOf}"]`)) if (rival !== event.target) rival.value = "";
  if (String(typed()).length < 6000) history.replaceState(null, "", `${address}?${typed()}`);
});

for (const input of $$("[data-checked]")) {
  let timer;
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(async () => {
      const text = input.value;
      const { fault } = await ask(`${address}/check?${new URLSearchParams({ keyword: input.name, text })}`);
      if (text !== input.value) return;
      $(`#${input.id}-fault`).textContent = fault;
      input.ariaInvalid = fault ? "true" : null;
    }, 400);
  });
}

if ($("#plot")) {
  const [svg, plotted, said, start, until] = ["#plot svg", "#plotted", "#stretch", "#start", "#until"].map((s) => $(s));
  const box = { left: 70, right: 990, top: 8, bottom: 205 };
  let edges = [], spanMin, chosen, anchor = null, latest = 0;
  const x = (edge) => box.left + (edge / (edges.length - 1)) * (box.right - box.left);
  const edgeAt = (event) => {
    const share = (pointIn(svg, event).x - box.left) / (box.right - box.left);
    return Math.round(Math.min(Math.max(share, 0), 1) * (edges.length - 1));
  };
  const shade = (a, b) => {
    chosen.setAttribute("x", x(Math.min(a, b)));
    chosen.setAttribute("width", Math.abs(x(a) - x(b)));
  };

  /** Returns where a typed moment lies, or -1 if only the analysis can tell. */
  function edgeOf(text) {
    const within = (edge) => (edge < 0 || edge >= edges.length ? edges.length - 1 : edge);
    const [, number, unit] = text.trim().match(/^([\d.]+) ?([a-z]*)$/) ?? [];
    const minutes = number * { s: 1 / 60, min: 1, h: 60, d: 1440 }[unit];
    if (edges.includes(text)) return edges.indexOf(text);
    if (/^\d{4}-/.test(text) && /^\d{4}-/.test(edges[0])) return within(edges.findIndex((edge) => edge >= text));
    if (spanMin && minutes >= 0) return within(Math.round((minutes / spanMin) * (edges.length - 1)));
    if (!spanMin && number && [edges[0].split(" ")[1], ""].includes(unit))
      return within(edges.findIndex((edge) => parseFloat(edge) >= number));
    return -1;
  }

  function showStretch() {
    if (!edges.length) return;
    const isSet = start.value || until.value;
    const [a, b] = [start.value ? edgeOf(start.value) : 0, until.value ? edgeOf(until.value) : edges.length - 1];
    isSet && a >= 0 && b >= 0 ? shade(a, b) : shade(0, 0);
    said.textContent = isSet
      ? `From ${start.value || "the start"} until ${until.value || "the end"}.`
      : "Drag across the plot to use only a stretch.";
    $("#whole").hidden = !isSet;
  }

  function setStretch(from, to) {
    [start.value, until.value] = [from, to];
    start.dispatchEvent(new Event("change", { bubbles: true }));
  }

  async function plot() {
    const [time, own] = [$("#time").value, ++latest];
    svg.replaceChildren();
    edges = [];
    said.textContent = time ? "Plotting…" : "Choose the column of times to see the log.";
    if (!time) return;
    try {
      const data = await ask(`${$("#plot").dataset.address}?${new URLSearchParams({ x: time, y: plotted.value })}`);
      if (own !== latest) return;
      [edges, spanMin] = [data.edges, data.span_min];
      const y = heightAxis(svg, [...data.low, ...data.high], box);
      const points = data.bins.flatMap((bin, n) => [data.high[n], data.low[n]].map((v) => `${x(bin + 0.5)},${y(v)}`));
      chosen = draw(svg, "rect", { class: "chosen", y: box.top, height: box.bottom - box.top });
      draw(svg, "polyline", { class: "curve", points: points.join(" ") });
      ["start", "middle", "middle", "end"].forEach((side, n) => {
        const edge = Math.round((n * (edges.length - 1)) / 3);
        draw(svg, "text", { x: x(edge), y: 224, "text-anchor": side }, data.ticks[n]);
      });
      showStretch();
    } catch (error) {
      if (own === latest) said.textContent = error.message;
    }
  }

  function plotReading() {
    const names = [...plotted.options].map((option) => option.value);
    const given = ["mass", "volume", "pressure", "flux"].map((id) => $(`select#${id}`)?.value);
    plotted.value = [...given, ...names].find((name) => names.includes(name) && name !== $("#time").value) ?? "";
    plot();
  }

  svg.onpointerdown = (event) => {
    if (!edges.length) return;
    anchor = edgeAt(event);
    svg.setPointerCapture(event.pointerId);
  };
  svg.onpointermove = (event) => anchor !== null && shade(anchor, edgeAt(event));
  svg.onpointerup = (event) => {
    if (anchor === null) return;
    const [a, b] = [anchor, edgeAt(event)].sort((p, q) => p - q);
    anchor = null;
    b - a > 2 ? setStretch(a ? edges[a] : "", b < edges.length - 1 ? edges[b] : "") : showStretch();
  };
  $("#whole").onclick = () => setStretch("", "");
  form.addEventListener("change", ({ target }) => {
    if (target === plotted) plot();
    else if (["time", "flux", "mass", "volume"].includes(target.id)) plotReading();
    else showStretch();
  });
  plotReading();
}
