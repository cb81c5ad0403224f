// An agent's Access tab. Searching and paging replace the checkboxes, so unsaved changes are kept as hidden inputs.

import { all, on, one } from "./dom.js";

const form = one("#access");
const elsewhere = one("#access-elsewhere");
const boxes = () => all("[type=checkbox][name=granted]", form);
const changed = () => boxes().filter((box) => box.checked !== "was" in box.dataset);

function showCount() {
  const count = changed().length + elsewhere.children.length;
  one("#unsaved").hidden = !count;
  one("#unsaved [data-count]").textContent = count;
}

on("htmx:beforeSwap", "#access", (_, { detail }) => {
  if (!detail.shouldSwap) return;
  for (const { checked, value } of changed()) {
    const name = checked ? "granted" : "was_granted";
    elsewhere.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
  }
});
on("htmx:afterSwap", "#access", () => {
  for (const input of [...elsewhere.children]) {
    const box = boxes().find(({ value }) => value === input.value);
    if (!box) continue;
    box.checked = input.name === "granted";
    input.remove();
  }
  showCount();
});
document.addEventListener("change", showCount);
addEventListener("pageshow", showCount);
