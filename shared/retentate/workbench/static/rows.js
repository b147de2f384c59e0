// The rows of a form's editors: adding and removing them, and showing only the cells that apply.
import "./unit_menus.js";
import { $, $$ } from "./page.js";

const textOf = (control) => (control.type === "checkbox" ? (control.checked ? "on" : "") : control.value);
const cellOf = (row, key) => $(`[data-key="${key}"]`, row);

function applies(row, when) {
  const [key, ...rest] = when.split("=");
  const other = cellOf(row, key);
  if (other.disabled) return false;
  return rest.length ? rest.join("=").split("|").includes(textOf(other)) : textOf(other) !== "";
}

/** The names of a design's numeric factors, as its run sheet will have them. */
function factorNames() {
  return $$('[data-keyword="factors"] li').flatMap((row) => {
    const [name, unit, kind] = ["name", "unit", "kind"].map((key) => cellOf(row, key)?.value.trim());
    return name && kind !== "levels" ? [unit ? `${name} (${unit})` : name] : [];
  });
}

/** Asks for the units of the columns that are in use and have none, and for any after an error. */
function showUnits(form) {
  const field = $("#units-field", form);
  if (!field || !$("[readonly]", field)) return;
  const used = $$("select[name]:enabled, input:checked", form).map((control) => control.value);
  const fault = $(".fault", field).textContent;
  for (const row of $$("li", field)) {
    const name = cellOf(row, "name").value;
    const isWanting = used.includes(name) && !("hasUnit" in row.dataset);
    row.hidden = !(isWanting || cellOf(row, "value").value || fault.includes(name));
    cellOf(row, "name").disabled = row.hidden;
  }
  field.hidden = !fault && !$("li:not([hidden])", field);
}

export function refresh(form) {
  for (const cell of $$("[data-when]", form)) {
    cell.hidden = !applies(cell.closest("li"), cell.dataset.when);
    $("[name]", cell).disabled = cell.hidden;
  }
  const names = factorNames();
  for (const menu of $$(".factor select", form)) {
    const offered = [...new Set(["", ...names, menu.value])];
    if (String(offered) === String([...menu.options].map((option) => option.value))) continue;
    menu.replaceChildren(...offered.map((name) => new Option(name || "…", name, false, name === menu.value)));
  }
  showUnits(form);
}

function empty(row) {
  for (const control of $$("[name]", row)) {
    if (control.type === "checkbox") control.checked = false;
    else control.value = "";
  }
  return row;
}

function renumber(list) {
  [...list.children].forEach((row, place) => {
    for (const control of $$("[name]", row)) {
      control.name = `${list.dataset.keyword}.${place}.${control.dataset.key}`;
      if (place) for (const name of ["id", "aria-invalid", "autofocus"]) control.removeAttribute(name);
    }
  });
  list.dispatchEvent(new Event("change", { bubbles: true }));
}

document.addEventListener("click", ({ target }) => {
  const list = target.closest("fieldset")?.querySelector(".rows");
  if (target.matches(".add")) {
    const row = list.appendChild(empty(list.lastElementChild.cloneNode(true)));
    renumber(list);
    $("[name]", row).focus();
  } else if (target.matches(".remove")) {
    if (list.children.length > 1) target.closest("li").remove();
    else empty(list.firstElementChild);
    renumber(list);
    list.nextElementSibling.focus();
  }
});
