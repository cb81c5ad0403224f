// Keeps the rollout's slider and its number in step.

const form = document.querySelector("#rollout-form");
if (form) {
  const slider = form.querySelector("[type=range]");
  const { percent, version } = form.elements;
  if (slider) {
    // It may have been moved while this script was still loading.
    if (slider.value !== slider.defaultValue && slider.defaultValue) percent.value = slider.value;
    slider.addEventListener("input", () => (percent.value = slider.value));
    percent.addEventListener("input", () => (slider.value = percent.value || 0));
  }
  // Choosing another version reloads the page, since the diff, the warnings and the gate all depend on it.
  version.addEventListener("change", () => {
    if (!version.selectedOptions[0].defaultSelected) location.search = `version=${version.value}`;
  });
}
