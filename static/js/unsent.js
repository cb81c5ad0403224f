// Restores a form that was being edited when the session ended and the sign-in page took its place.
// The whole form is kept, in this tab only, including added rows and its hidden `drawn_from` input.
// This script runs before the others, so that they find the restored form.

import { all, one, toast } from "./dom.js";

const KEY = "unsent";
// Says that the session ended. It has a key of its own, because a browser may start the next page before the last one
// has saved its forms.
const INTERRUPTED = "unsent-interrupted";
const SECRETS = "[type=password], [type=file], [hx-preserve], [data-secret]";
const forms = () => all("main.page form[method=post]");
const place = () => `${document.body.dataset.user} ${location.pathname}${location.search}`;

function withTypedValues(form) {
  const copy = form.cloneNode(true);
  const originals = all("input, textarea, option", form);
  all("input, textarea, option", copy).forEach((control, index) => {
    const { value, checked, selected } = originals[index];
    if (control.matches("option")) control.defaultSelected = selected;
    else if (control.matches("[type=checkbox], [type=radio]")) control.defaultChecked = checked;
    else if (!control.matches(SECRETS)) control.defaultValue = value;
  });
  for (const button of all("button", copy)) {
    button.classList.remove("settling");
    button.removeAttribute("aria-busy");
  }
  return copy.outerHTML;
}

// Identifies a form by its action and, since several may have the same action, by its position among those.
function keyOf(form) {
  const action = form.getAttribute("action");
  return `${action} ${forms().filter((other) => other.getAttribute("action") === action).indexOf(form)}`;
}

function restore(form, html) {
  const token = form.elements.csrfmiddlewaretoken.value;
  form.insertAdjacentHTML("afterend", html);
  const restored = form.nextElementSibling;
  form.remove();
  restored.elements.csrfmiddlewaretoken.value = token;
  restored.closest("dialog")?.showModal();
  toast(document.body.dataset.restored, "warning");
}

if (one("[data-expired]") || (one(".doorway") && new URLSearchParams(location.search).has("next"))) {
  sessionStorage.setItem(INTERRUPTED, "true");
} else {
  const kept = sessionStorage.getItem(INTERRUPTED) && JSON.parse(sessionStorage.getItem(KEY));
  sessionStorage.removeItem(KEY);
  sessionStorage.removeItem(INTERRUPTED);
  if (kept?.place === place()) {
    for (const form of forms()) if (kept.forms[keyOf(form)]) restore(form, kept.forms[keyOf(form)]);
  }
}

document.addEventListener("htmx:responseError", ({ detail }) => {
  if (detail.xhr.status === 403) sessionStorage.setItem(INTERRUPTED, "true");
});
document.addEventListener("input", ({ target }) => target.closest("form:not(.bulk)")?.toggleAttribute("data-unsaved", true), true);

function keepEditedForms() {
  const edited = forms().filter((form) => form.matches("[data-unsaved], :has([aria-invalid=true])"));
  if (!edited.length) return;
  const typed = Object.fromEntries(edited.map((form) => [keyOf(form), withTypedValues(form)]));
  sessionStorage.setItem(KEY, JSON.stringify({ place: place(), forms: typed }));
}
addEventListener("beforeunload", keepEditedForms);
addEventListener("pagehide", keepEditedForms);
