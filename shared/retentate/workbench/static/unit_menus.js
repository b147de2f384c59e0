// Lets a menu of units take any other unit too.
import { $$ } from "./page.js";

const OTHER = "Another unit…";

for (const menu of $$("select[data-units]")) menu.add(new Option(OTHER, ""));

document.addEventListener("input", ({ target: menu }) => {
  if (!menu.matches("select[data-units]") || menu.selectedOptions[0].text !== OTHER) return;
  const box = Object.assign(document.createElement("input"), { name: menu.name, placeholder: "unit", ariaLabel: "Unit" });
  box.dataset.key = menu.dataset.key ?? "";
  menu.replaceWith(box);
  box.focus();
});
