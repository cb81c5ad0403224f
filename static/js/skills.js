// The list of skills: the bar of bulk changes, and the filters.

import { all, on, one } from "./dom.js";

function showSelection() {
  const bar = one("#bulk");
  if (!bar) return;
  const ticked = all("[name=skill]:checked").map((box) => box.value);
  const everything = bar.elements.all_matching;
  if (everything && !ticked.length) everything.checked = false;
  const elsewhere = everything?.checked ? everything.value - all("[name=skill]").length : 0;
  bar.hidden = !ticked.length;
  bar.querySelector("[data-count]").textContent = ticked.length + elsewhere;
  warnOfWorkflows(bar, ticked, everything?.checked);
}

function warnOfWorkflows(bar, ticked, everything) {
  const steps = Object.entries(JSON.parse(bar.dataset.steps));
  const chosen = steps.filter(([name, step]) => ticked.includes(name) || (everything && step.elsewhere));
  const workflows = [...new Set(chosen.flatMap(([, step]) => step.workflows))];
  const warning = workflows.length ? ` ${bar.dataset.lost.replace("{names}", workflows.join(", "))}` : "";
  for (const button of all("[data-question]", bar)) button.dataset.confirm = button.dataset.question + warning;
}

// "All that match" ticks this page's rows too, and a row that is then unticked is left out.
on("change", "[name=all_matching]", ({ checked }) => {
  if (checked) for (const box of all("[name=skill], [data-check-all]")) box.checked = true;
});
document.addEventListener("change", showSelection);
document.addEventListener("htmx:afterSwap", showSelection);
addEventListener("pageshow", showSelection);

on("keydown", "#bulk-group-name", (_, event) => {
  if (event.key === "Enter" && !event.isComposing && !event.repeat) one("#bulk [value=group].primary").click();
});

// Leave empty filters out of the address.
document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.verb !== "get") return;
  for (const [name, value] of [...detail.formData]) if (!value) detail.formData.delete(name);
});

one("[data-filter-rows]")?.addEventListener("input", ({ target }) => {
  const wanted = target.value.trim().toLowerCase();
  for (const row of all("[data-name]")) row.hidden = !row.dataset.name.toLowerCase().includes(wanted);
});
