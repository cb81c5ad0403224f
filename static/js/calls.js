// The call log's filters. Times are typed as local and sent as UTC, and empty filters stay out of the URL.

const form = document.querySelector("#call-filters");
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

form.querySelector("[aria-controls]").addEventListener("click", ({ currentTarget: button }) => {
  const hidden = document.querySelector("#more-filters").toggleAttribute("hidden");
  button.setAttribute("aria-expanded", !hidden);
});
