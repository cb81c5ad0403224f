// The skill editor: parameter rows, the fields of the chosen executor, and unsaved work.

const form = document.querySelector(".editor");
let unsaved = "unsaved" in form.dataset;

function showExecutor() {
  const type = form.elements.executor_type.value;
  for (const part of form.querySelectorAll("[data-runs]")) part.hidden = !part.dataset.runs.split(" ").includes(type);
  if (type === "instructions") form.querySelector("#instructions").open = true;
}
form.elements.executor_type.addEventListener("change", showExecutor);
showExecutor();

function addParameter() {
  const row = form.querySelector("#new-parameter").content.firstElementChild.cloneNode(true);
  const key = `new-${performance.now()}`;
  for (const input of row.querySelectorAll("[name=parameter_key], [name=parameter_required]")) input.value = key;
  form.querySelector(".parameter-rows").append(row);
  row.querySelector("[name=parameter_name]").focus();
}

form.addEventListener("click", ({ target }) => {
  if (target.closest("[data-add-parameter]")) addParameter();
  if (target.closest("[data-remove-parameter]")) {
    target.closest(".parameter-row").remove();
    form.querySelector("[data-add-parameter]").focus();
    form.dispatchEvent(new Event("input"));
  }
});

form.addEventListener("input", ({ target }) => (unsaved ||= target.name !== "format"));
form.addEventListener("submit", () => (unsaved = false));
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.metaKey || event.ctrlKey)) form.requestSubmit();
});
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
