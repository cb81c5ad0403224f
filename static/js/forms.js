// Makes sure that a form is sent only on purpose and only once, and shows that it is being sent.

import { all, on, one } from "./dom.js";

const WRITES = "form[method=post], form[hx-post]";

// The second click of a double click must not press whatever is under the pointer by then. So after a
// click, and after the dialog, swap or page that it brings, the buttons at that spot ignore the pointer briefly.

const SETTLE_MS = 600;
const REACH_PX = 12;
let lastClick = JSON.parse(sessionStorage.getItem("last-click"));

function settleButtons() {
  if (!lastClick || Date.now() - lastClick.at > 60_000) return;
  const { x, y } = lastClick;
  for (const button of all("button")) {
    const submits = button.type === "submit" && button.form?.matches(`${WRITES}, form[method=dialog]`);
    if (!submits && !button.matches("[hx-post]")) continue;
    const target = button.closest("label") ?? button;
    const { left, right, top, bottom } = target.getBoundingClientRect();
    if (Math.max(left - x, x - right, top - y, y - bottom) > REACH_PX) continue;
    target.classList.add("settling");
    clearTimeout(target.settled);
    target.settled = setTimeout(() => target.classList.remove("settling"), SETTLE_MS);
  }
}

addEventListener("click", ({ target, detail, clientX, clientY }) => {
  const byPointer = detail > 0 && target.closest("a, button");
  lastClick = byPointer ? { x: clientX, y: clientY, at: Date.now() } : null;
  settleButtons();
});
addEventListener("pagehide", () => sessionStorage.setItem("last-click", JSON.stringify(lastClick)));
document.addEventListener("htmx:afterSwap", ({ detail }) => {
  if (detail.requestConfig?.headers["X-Submission"] || Date.now() - lastClick?.at < 2 * SETTLE_MS) settleButtons();
});
all("dialog[data-opened]").forEach((dialog) => dialog.showModal());
settleButtons();

// Keys

on("keydown", "input, select, button", (control, event) => {
  if (event.key !== "Enter" || event.isComposing || !control.form?.matches(WRITES)) return;
  // In a field, Enter would press the form's first button, whatever that does.
  const isShortForm = control.form.closest("dialog, .doorway, [data-enter-submits]");
  const isWanted = control.matches("button, [type=file]") || (isShortForm && control.matches("input"));
  if (event.repeat || !isWanted) event.preventDefault();
});
on("change", "[data-submit-on-change]", (element, { target: { form } }) => {
  if (form && !form.matches(WRITES)) form.requestSubmit();
});

// Asking for confirmation

function ask(question, button, proceed) {
  const dialog = one("#confirm");
  const label = button?.textContent.trim() || dialog.dataset.label;
  const yes = dialog.querySelector("[value=yes]");
  dialog.querySelector("h2").textContent = yes.textContent = label;
  dialog.querySelector("p").textContent = question;
  yes.classList.toggle("danger", Boolean(button?.matches(".danger")));
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue === "yes" && proceed();
  dialog.showModal();
  settleButtons();
}

let confirmed = null;
document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const question = submitter?.dataset.confirm ?? form.dataset.confirm;
  if (!question || form === confirmed) return;
  event.preventDefault();
  event.stopPropagation();
  ask(question, submitter, () => {
    confirmed = form;
    form.requestSubmit(submitter);
    confirmed = null;
  });
}, true);

on("htmx:confirm", "button[hx-post]", (button, event) => {
  if (!button.dataset.confirm) return;
  event.preventDefault();
  ask(button.dataset.confirm, button, () => event.detail.issueRequest(true));
});

// Sending

const busy = new WeakSet();

/** Marks the form or button as busy. Returns a function that removes the mark. */
function showBusy(sender, button) {
  busy.add(sender);
  button?.setAttribute("aria-busy", "true");
  return () => {
    busy.delete(sender);
    button?.removeAttribute("aria-busy");
  };
}

on("submit", "form[method=post]", (form, event) => {
  if (busy.has(form)) event.preventDefault();
  if (event.defaultPrevented) return;
  // The page is not told if someone stops the loading, so the form is unlocked after a while. Sending it again is safe,
  // since the server acts only once.
  setTimeout(showBusy(form, event.submitter), 10_000);
});

// The server acts once on each submission (console/web/forms/once.py), and tells them apart by X-Submission. A form
// that htmx sends stays on its page, so it gets a new id once it has been answered. A request that htmx posts by
// itself, as on typing, is marked as a preview.
const submissions = new WeakMap();

document.addEventListener("htmx:configRequest", ({ detail: { verb, elt, headers, triggeringEvent } }) => {
  if (verb !== "post") return;
  if (!submissions.has(elt)) submissions.set(elt, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  if (elt.matches("form, button") || triggeringEvent?.type === "click") headers["X-Submission"] = submissions.get(elt);
  else headers["X-Preview"] = "true";
});

// Left alone, htmx would queue a second press and send it after the answer.
document.addEventListener("htmx:confirm", (event) => busy.has(event.detail.elt) && event.preventDefault());

document.addEventListener("htmx:beforeSend", ({ detail: { xhr, requestConfig } }) => {
  const { elt, headers, triggeringEvent } = requestConfig;
  if (!headers["X-Submission"]) return;
  const done = showBusy(elt, elt.matches("form") ? triggeringEvent?.submitter : elt);
  xhr.addEventListener("loadend", () => {
    done();
    const mayHaveWorked = !xhr.status || xhr.status >= 500;
    if (!mayHaveWorked && !xhr.getResponseHeader("HX-Redirect")) submissions.delete(elt);
  });
});

// Fields

on("change", "[data-check-all]", (box) => {
  for (const other of all(`input[name="${box.dataset.checkAll}"]:enabled`)) other.checked = box.checked;
});

function showFaults() {
  for (const part of all("details:has([aria-invalid=true])")) part.open = true;
  one("[aria-invalid=true]")?.focus();
}
showFaults();
document.addEventListener("htmx:afterSettle", ({ target }) => target.matches("form") && showFaults());
