// The run sheet's grid: keys and pasting as in a spreadsheet, and entries that outlast a reload.
import { $, $$, draft } from "./page.js";

const NUMBER = /^[-+−]?(\d+([.,' ]\d{3})*([.,]\d*)?|[.,]\d+)(e[-+]?\d+)? ?%?$/i;
const form = $("#sheet");
const rows = $$("tbody tr", form).map((row) => $$("input", row));
const kept = draft(`sheet ${form.dataset.key}`);
const open = $$(".open", form);

// An entry holds what was typed and what it replaced. Once the cell has been saved anew, it is out of date.
function restore() {
  const entries = kept.read() ?? {};
  for (const cell of rows.flat()) {
    const [typed, replaced = ""] = [entries[cell.name]].flat();
    cell.value = typed !== undefined && replaced === cell.defaultValue ? typed : cell.defaultValue;
  }
  count();
}
function count() {
  const mistyped = open.filter((cell) => cell.value.trim() && !NUMBER.test(cell.value.trim()));
  for (const cell of open) cell.ariaInvalid = mistyped.includes(cell) || null;
  const fault = mistyped.length ? ` ${mistyped[0].ariaLabel} is not a number.` : "";
  const unsaved = rows.flat().some((cell) => cell.value !== cell.defaultValue) ? " Some changes are not saved yet." : "";
  $("#filled").textContent = `${open.filter((cell) => cell.value.trim()).length} of ${open.length} results are filled in.${fault}${unsaved}`;
}
function keep() {
  const changed = rows.flat().filter((cell) => cell.value !== cell.defaultValue);
  kept.write(Object.fromEntries(changed.map((cell) => [cell.name, [cell.value, cell.defaultValue]])));
  count();
}

rows.forEach((cells, row) =>
  cells.forEach((cell, column) => {
    cell.oninput = keep;
    cell.onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1, Enter: event.shiftKey ? -1 : 1 }[event.key];
      if (!step) return;
      event.preventDefault();
      rows[row + step]?.[column].focus();
      rows[row + step]?.[column].select();
    };
    cell.onpaste = (event) => {
      const lines = event.clipboardData.getData("text").replace(/\r?\n$/, "").split(/\r?\n/);
      const block = lines.map((line) => line.split("\t"));
      if (block.length === 1 && block[0].length === 1) return;
      event.preventDefault();
      // A block that is too large has most likely brought its header, and every value would be a row out.
      if (row + block.length > rows.length || block.some((line) => column + line.length > cells.length)) {
        $("#filled").textContent = `Nothing was pasted: ${block.length} rows and ${block[0].length} columns do not fit when they start at this cell. Copy only the values, without headings.`;
        return;
      }
      block.forEach((line, down) => line.forEach((text, across) => (rows[row + down][column + across].value = text.trim())));
      keep();
    };
  }),
);
addEventListener("storage", restore);
// On a slow connection, someone may have typed before this script came.
const typedEarly = rows.flat().flatMap((cell) => (cell.value === cell.defaultValue ? [] : [[cell, cell.value]]));
restore();
for (const [cell, typed] of typedEarly) cell.value = typed;
keep();
