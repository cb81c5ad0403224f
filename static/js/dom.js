// What the shared scripts have in common.

export const one = (selector) => document.querySelector(selector);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

export function dismissLater(toast) {
  if (!toast.matches(".error, .warning")) setTimeout(() => toast.remove(), 5000);
}

export function toast(text, level = "success") {
  const element = Object.assign(document.createElement("div"), { className: `toast ${level}`, textContent: text });
  one(".toasts").replaceChildren(element);
  dismissLater(element);
}
