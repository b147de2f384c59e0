// The profiler: sliders, and a curve for each output against each input.
import { $, $$, ask, draw, figure, heightAxis } from "./page.js";

const table = $("#profiler");
const sliders = $$("input", table);
const box = { left: 58, right: 268, top: 6, bottom: 148 };
let wanted = new URLSearchParams(location.search), isAsking = false;

function show({ inputs, outputs, cautions }) {
  inputs.forEach((input, n) => {
    if (!wanted) sliders[n].value = input.value;
    sliders[n].ariaValueText = $$("thead output")[n].textContent = figure(input.shown);
  });
  $$("tbody tr", table).forEach((row, n) => {
    const { value, low, high } = outputs[n];
    $(".predicted", row).textContent = figure(value[0]);
    $(".interval", row).textContent = `${figure(low[0])} to ${figure(high[0])}`;
    $$("svg", row).forEach((svg, column) => {
      const input = inputs[column];
      const [least, most] = [sliders[column].min, sliders[column].max].map(Number);
      const x = (at) => box.left + ((at - least) / (most - least || 1)) * (box.right - box.left);
      svg.replaceChildren();
      const y = heightAxis(svg, [...low, ...high, ...value], box);
      const along = (values) =>
        input.x.flatMap((at, k) => (values[input.first + k] === null ? [] : `${x(at)},${y(values[input.first + k])}`));
      if (input.levels.length)
        input.levels.forEach((level, k) => {
          const [at, side] = [input.first + k, k === 0 ? "start" : k === most ? "end" : "middle"];
          if (value[at] === null) return;
          draw(svg, "line", { class: "curve", x1: x(k), x2: x(k), y1: y(low[at]), y2: y(high[at]) });
          draw(svg, "circle", { class: "curve", cx: x(k), cy: y(value[at]), r: 3 });
          if (input.levels.length <= 5) draw(svg, "text", { x: x(k), y: 165, "text-anchor": side }, level.slice(0, 8));
        });
      else {
        draw(svg, "polygon", { class: "band", points: [...along(high), ...along(low).reverse()].join(" ") });
        draw(svg, "polyline", { class: "curve", points: along(value).join(" ") });
        ["start", "end"].forEach((side, k) =>
          draw(svg, "text", { x: x([least, most][k]), y: 165, "text-anchor": side }, figure(input.ends[k]).replace(/T\d\d:.*/, "")),
        );
      }
      draw(svg, "line", { class: "now", x1: x(input.value), x2: x(input.value), y1: box.top, y2: box.bottom });
      if (value[0] !== null) draw(svg, "circle", { class: "now", cx: x(input.value), cy: y(value[0]), r: 3.5 });
    });
  });
  $("#cautions").textContent = cautions.join(" ");
}

// One question is in the air at a time, and then the latest is asked.
async function update() {
  if (isAsking) return;
  isAsking = true;
  while (wanted) {
    const query = wanted;
    wanted = null;
    try {
      show(await ask(`${table.dataset.address}?${query}`));
      if (!wanted) history.replaceState(null, "", `?${query}`);
    } catch (error) {
      $("#cautions").textContent = error.message;
      $$(".predicted, .interval").forEach((stale) => (stale.textContent = "–"));
    }
  }
  isAsking = false;
}

sliders.forEach((slider, moved) => {
  slider.oninput = () => {
    wanted = new URLSearchParams([...sliders.map((own) => [own.id, own.value]), ["moved", moved]]);
    update();
  };
});
update();
