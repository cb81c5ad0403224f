// The list of skills: its bar of bulk changes, and filters that keep the address short.

function showSelection() {
  const bar = document.querySelector("#bulk");
  if (!bar) return;
  const count = document.querySelectorAll("[name=skill]:checked").length;
  const everything = bar.elements.all_matching;
  if (everything && !count) everything.checked = false;
  bar.hidden = !count;
  bar.querySelector("[data-count]").textContent = everything?.checked ? everything.value : count;
}
document.addEventListener("change", showSelection);
document.addEventListener("htmx:afterSwap", showSelection);
addEventListener("pageshow", showSelection);

document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  // Enter would press the form's first button, which belongs to another change.
  if (event.target.matches("#bulk input, [name=skill], [data-filter-rows]")) event.preventDefault();
  if (event.target.matches("#bulk-group-name")) document.querySelector("#bulk [value=group].primary").click();
});

document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.verb !== "get") return;
  for (const [name, value] of [...detail.formData]) if (!value) detail.formData.delete(name);
});

document.querySelector("[data-filter-rows]")?.addEventListener("input", ({ target }) => {
  const wanted = target.value.trim().toLowerCase();
  for (const row of document.querySelectorAll("[data-name]")) row.hidden = !row.dataset.name.toLowerCase().includes(wanted);
});
