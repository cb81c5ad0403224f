// The filters of the call log and the audit log. Times are typed as local and sent as UTC, and empty filters stay
// out of the URL.

const form = document.querySelector("[data-filters]");
const moments = [...form.querySelectorAll("[data-moment]")];

for (const input of moments.filter((input) => input.dataset.moment)) {
  const moment = new Date(input.dataset.moment);
  input.value = new Date(moment - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

form.addEventListener("formdata", ({ formData }) => {
  for (const input of moments.filter((input) => input.value)) {
    formData.set(input.name, new Date(input.value).toISOString());
  }
  for (const [name, value] of [...formData]) {
    if (!value) formData.delete(name);
  }
});

// Links such as Export CSV use the filters as typed, even before Apply. data-with-filters holds any extra parameters.
function updateLinks() {
  const typed = new URLSearchParams(new FormData(form));
  typed.delete("live");
  for (const link of document.querySelectorAll("a[data-with-filters]")) {
    link.search = new URLSearchParams([...typed, ...new URLSearchParams(link.dataset.withFilters)]);
  }
}
form.addEventListener("input", updateLinks);
addEventListener("pageshow", updateLinks); // Going back restores what was typed.

form.querySelector("[aria-controls]").addEventListener("click", ({ currentTarget: button }) => {
  const hidden = document.querySelector("#more-filters").toggleAttribute("hidden");
  button.setAttribute("aria-expanded", !hidden);
});
