// The viewer's tools. Corrections are kept as a draft, across images, until they are saved.
import { Outlines } from "./outlines.js";
import { $, $$, ask, draft, figure } from "./page.js";
import { Sizes } from "./sizes.js";
import { Stage } from "./stage.js";
import { openings } from "./threshold.js";

const HINTS = {
  look: "Choose a tool. Scroll to zoom, and drag to move.",
  ruler: "Drag along what you want to measure.",
  add: "Click to add an outline of the usual size, or drag from its centre to its edge.",
  remove: "Click an outline to remove it.",
  split: "Drag a line across an outline to cut it in two.",
  merge: "Click two outlines in turn, or drag from one to the other.",
  exclude: "Drag a box over what should be left out.",
  scale: "Type the bar's length, and drag along the bar.",
};
const SAVE_FIRST = "Save first. Your last change will replace these outlines.";
const EVERY_IMAGE = "*";
const SLIP_PX = 4; // on the screen: a pointer that moves less has clicked, and a click may miss by this much

const stage = new Stage($("#stage"));
const { address, file, key, noun, ...stored } = stage.element.dataset;
const [kept, slider] = [draft(`corrections ${key}`), $("#threshold")];
const tool = () => $("[name=tool]:checked").value;
const rounded = (numbers) => numbers.map((number) => Number(number.toFixed(2)));
const distance = ([x, y], [x2, y2]) => Math.hypot(x2 - x, y2 - y);
const write = (selector, text) => $(selector) && $(selector).textContent !== text && ($(selector).textContent = text);

let edits = ($("#undo") && kept.read()) || [], undone = [];
let outlines, sizes, depths, limits, pixelSizeNm, isOutdated, anchor, pressed, cursor, pointed, counting;

function length(lengthPx) {
  if (!pixelSizeNm) return `${figure(lengthPx, lengthPx < 1000 ? 3 : 5)} px`;
  const lengthNm = lengthPx * pixelSizeNm;
  return lengthNm < 1000 ? `${figure(lengthNm, 3)} nm` : `${figure(lengthNm / 1000, 3)} µm`;
}

function say(message = HINTS[tool()]) {
  write("#hint", `${edits.length ? `${edits.length} unsaved. ` : ""}${message}`);
}

async function bytesOf(layer) {
  const reply = await fetch(`${address}/${layer}`);
  if (!reply.ok) throw new Error("The outlines could not be read. Reload the page.");
  return reply.arrayBuffer();
}

/** Shows the image as its unsaved corrections leave it. */
function refresh(message) {
  const own = edits.filter((edit) => [file, EVERY_IMAGE].includes(edit.file));
  const cleared = own.findLastIndex((edit) => edit.action === "clear");
  const inForce = own.slice(cleared + 1);
  const last = (action) => inForce.findLast((edit) => edit.action === action);
  pixelSizeNm = last("scale")?.pixelSizeNm ?? Number(stored.pixelSizeNm);
  write("#scale", pixelSizeNm ? `${figure(pixelSizeNm)} nm a pixel` : "No scale");
  if (outlines) {
    const threshold = last("threshold")?.at[0] ?? Number(stored.threshold);
    const isMoved = Boolean(slider) && threshold !== Number(stored.threshold);
    outlines.apply(inForce);
    const { present, found } = outlines;
    isOutdated = isMoved || cleared >= 0;
    sizes.list(isMoved ? [] : present, length);
    point([]);
    clearTimeout(counting);
    stage.show({ outlines, depths: null });
    write("#count", `${noun}s: ${cleared >= 0 ? "counted again on saving" : present.length}${cleared < 0 && present.length !== found.length ? ` (${found.length} saved)` : ""}`);
    if (slider) write("#percent", `${(slider.value = Math.round(100 * threshold))}%`);
    if (isMoved) previewThreshold();
    [$("#store").disabled, $("#undo").disabled, $("#redo").disabled] = [!edits.length, !edits.length, !undone.length];
    $("#share-scale").disabled = !pixelSizeNm;
  }
  say(message);
}

function previewThreshold() {
  const percent = slider.valueAsNumber;
  write("#percent", `${percent}%`);
  stage.show({ depths, percent });
  // Counting reads every pixel, so it waits until the slider rests.
  clearTimeout(counting);
  counting = setTimeout(() => {
    const { count, porosity } = openings(depths, stage.width, percent, limits);
    write("#count", `About ${count} openings, ${(100 * porosity).toFixed(1)}% of the area`);
  }, 80);
}

function record(edit, message) {
  const last = edits.at(-1);
  // A slider's steps are one correction.
  const isStep = edit.action === "threshold" && last?.action === edit.action && last.file === edit.file;
  [edits, undone] = [[...edits.slice(0, isStep ? -1 : undefined), edit], []];
  kept.write(edits);
  refresh(message);
}

function move(from, to, verb) {
  if (!from.length) return;
  to.push(from.pop());
  kept.write(edits);
  const whose = to.at(-1).file;
  refresh(whose === file ? undefined : `${verb} a correction of ${whose === EVERY_IMAGE ? "all images" : whose}.`);
}
const [undo, redo] = [() => move(edits, undone, "Undid"), () => move(undone, edits, "Redid")];

/** Marks these outlines in the image, the table and the histogram. */
function point(chosen, title) {
  const [one] = chosen, lit = new Uint8Array(outlines.all.length + 1);
  for (const { number } of chosen) lit[number] = 1;
  pointed = chosen.length === 1 ? one : undefined;
  stage.show({ lit });
  sizes.mark(chosen);
  write("#pointed", title ?? (one ? `${noun} at ${Math.round(one.x)}, ${Math.round(one.y)}: ${length(one.diameter)} across` : ""));
}

const outlineAt = (place) => (stage.scene.depths ? undefined : outlines?.pointedAt(...place, SLIP_PX / stage.zoom));

function hover(place) {
  const one = outlineAt(place);
  if (outlines && one !== pointed) point(one ? [one] : []);
  if (!anchor) return;
  stage.show({ stroke: { tool: tool(), from: anchor, to: place } });
  if (tool() === "ruler") say(`${length(distance(anchor, place))}${pixelSizeNm ? ` (${distance(anchor, place).toFixed(1)} px)` : ""}`);
}

function goTo(one) {
  stage.show({ cursor: (cursor = [one.x, one.y]) });
  stage.reveal(cursor, one.diameter);
  hover(cursor);
  point([one]);
}

/** Returns the numbers of the correction that a stroke makes, or why it makes none. */
function numbersOf(action, from, to) {
  const lengthPx = distance(from, to);
  if (action === "scale") return lengthPx < 10.1 ? "The line must be over 10 pixels long." : [...from, ...to];
  if (action === "exclude") return lengthPx < 3 ? HINTS.exclude : [...from, ...to];
  if (isOutdated) return SAVE_FIRST;
  if (action === "split") return outlines.cutBy(...from, ...to) ?? "That line does not cut an outline in two. Draw it right across one.";
  if (action === "add") {
    if (!outlines.holds(...from) || outlines.isLeftOut(...from)) return "That is outside the specimen.";
    const usualPx = sizes.sorted[sizes.sorted.length >> 1]?.diameter ?? 10;
    const diameterPx = lengthPx * stage.zoom > SLIP_PX ? 2 * lengthPx : usualPx;
    return [...from, Math.min(Math.max(diameterPx, 1), Math.max(stage.width, stage.height))];
  }
  const [one, other] = [outlineAt(from), outlineAt(to)];
  if (!one || !other) return "Nothing is outlined there.";
  if (action === "remove") return [one.x, one.y];
  return one === other ? "Choose two different outlines." : [one.x, one.y, other.x, other.y];
}

async function correct(action, from, to) {
  const numbers = numbersOf(action, from, to);
  if (typeof numbers === "string") return say(numbers);
  const edit = { file, action, at: rounded(numbers) };
  if (action === "scale") {
    if (!(edit.length = $("#length").value.trim())) return say("Type the bar's length first.");
    try {
      const lengthNm = await ask(`${address}/length?${new URLSearchParams({ text: edit.length })}`);
      edit.pixelSizeNm = lengthNm / distance(edit.at, edit.at.slice(2));
    } catch (error) {
      return say(error.message);
    }
  }
  record(edit);
}

function finish(place) {
  const from = anchor ?? place;
  hover(place);
  anchor = null;
  if (!["ruler", "scale"].includes(tool())) stage.show({ stroke: null });
  if (!["look", "ruler"].includes(tool())) correct(tool(), from, place);
}

function putDown() {
  anchor = null;
  stage.show({ stroke: null });
  if ($("#lengths")) $("#lengths").hidden = tool() !== "scale";
  say();
}

const takesTwoPoints = () => !["look", "add", "remove"].includes(tool());

function listenToPointer() {
  // OpenSeadragon keeps its events to itself, so they are caught on their way down.
  const on = (name, handler) => stage.element.addEventListener(name, (event) => event.isPrimary && handler(event, stage.pointedBy(event)), true);
  on("pointerdown", (event, place) => {
    if (event.button) return;
    const draws = !event.shiftKey && (takesTwoPoints() || tool() === "add");
    pressed = { at: [event.clientX, event.clientY], draws, isSecond: Boolean(anchor) };
    if (draws) anchor ??= place;
    stage.show({ cursor: (cursor = null) });
  });
  on("pointermove", (_, place) => hover(place));
  on("pointerup", (event, place) => {
    if (!pressed) return;
    const { at, draws, isSecond } = pressed, isClick = distance(at, [event.clientX, event.clientY]) <= SLIP_PX;
    pressed = null;
    stage.element.focus({ preventScroll: true });
    if (draws ? isSecond || !isClick || !takesTwoPoints() : isClick && tool() === "remove") finish(place);
  });
  on("pointercancel", () => ((pressed = null), putDown()));
  stage.viewer.addHandler("canvas-drag", (event) => (event.preventDefaultAction = Boolean(pressed?.draws)));
  stage.viewer.addHandler("canvas-pinch", () => ((pressed = null), putDown()));
}

function onStageKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  const zoom = { "+": 2, "=": 2, "-": 0.5, 0: "fit", 1: "full" }[event.key];
  const turn = { n: 1, p: -1 }[event.key];
  const control = $$("[data-shortcut]").find((one) => one.dataset.shortcut === event.key);
  const place = cursor ?? stage.middle().map(Math.round);
  if (step) {
    const stridePx = (event.shiftKey ? 10 : 1) * Math.max(Math.round(1 / stage.zoom), 1);
    const ends = [stage.width - 1, stage.height + Number(stored.infoHeight) - 1];
    cursor = place.map((at, n) => Math.min(Math.max(at + step[n] * stridePx, 0), ends[n]));
    stage.reveal(cursor);
    hover(cursor);
  } else if (zoom) stage.zoomTo(zoom, cursor);
  else if (control) control.click();
  else if (turn && sizes?.sorted.length) goTo(sizes.sorted.at((Math.max(sizes.sorted.indexOf(pointed), turn > 0 ? -1 : 0) + turn) % sizes.sorted.length));
  else if (event.key === "Escape") putDown();
  else if (["Delete", "Backspace"].includes(event.key) && pointed)
    isOutdated ? say(SAVE_FIRST) : record({ file, action: "remove", at: rounded([pointed.x, pointed.y]) });
  else if (event.key !== "Enter") return;
  else if (anchor || !takesTwoPoints()) finish((cursor = place));
  else hover((anchor = cursor = place));
  event.preventDefault();
  stage.show({ cursor });
}

function listenToButtons() {
  addEventListener("keydown", (event) => {
    const letter = (event.ctrlKey || event.metaKey) && event.target.id !== "length" && event.key.toLowerCase();
    if (letter !== "z" && letter !== "y") return;
    event.preventDefault();
    (letter === "y" || event.shiftKey ? redo : undo)();
  });
  [$("#undo").onclick, $("#redo").onclick] = [undo, redo];
  $("#outlines").onchange = ({ target }) => stage.show({ isHidden: !target.checked });
  $("#clear").onclick = () => record({ file, action: "clear", at: [] }, "Saving will measure this image with none of its earlier corrections.");
  $("#share-scale").onclick = () =>
    record({ file: EVERY_IMAGE, action: "scale", at: [0, 0, 1000, 0], length: `${figure(1000 * pixelSizeNm, 8)} nm`, pixelSizeNm }, "Every image will have this scale.");
  if (slider) {
    const threshold = (whose) => ({ file: whose, action: "threshold", at: [slider.valueAsNumber / 100] });
    slider.oninput = previewThreshold;
    slider.onchange = () => record(threshold(file), "When you save, the pores are outlined at this threshold, and overlapping pores are separated.");
    $("#share-threshold").onclick = () => record(threshold(EVERY_IMAGE), "Every image will have this threshold.");
  }
  $("#save").addEventListener("formdata", ({ formData }) => {
    for (const edit of edits) formData.append("corrections", `${edit.file}: ${edit.action} ${edit.at.join(" ")} ${edit.length ?? ""}`);
  });
}

try {
  if ($("#undo")) {
    const [runs, found, percents] = await Promise.all([bytesOf("outlines"), ask(`${address}/found`), slider && bytesOf("depths"), stage.opened]);
    outlines = new Outlines(stage.width, stage.height, new Int32Array(runs), found);
    // The limits on an opening follow the last pixel.
    if (percents) [depths, limits] = [new Uint8Array(percents, 0, stage.width * stage.height), new Uint8Array(percents, stage.width * stage.height)];
    sizes = new Sizes(point, (one) => (stage.element.focus({ preventScroll: true }), goTo(one)));
    listenToButtons();
  }
  await stage.opened;
  listenToPointer();
  stage.element.addEventListener("keydown", onStageKey, true);
  $(".tools").onchange = putDown;
  refresh();
  putDown();
} catch (error) {
  say(error.message);
}
