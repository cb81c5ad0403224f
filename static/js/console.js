// Behaviour shared by every page. Pages opt in with data attributes, since the
// Content-Security-Policy allows no inline script.

import { all, dismissLater, on, one, toast } from "./dom.js";

const root = document.documentElement;

// Times

const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
const relative = new Intl.RelativeTimeFormat(root.lang, { style: "short" });
const clock = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const thisYear = new Intl.DateTimeFormat(root.lang, clock);
const otherYear = new Intl.DateTimeFormat(root.lang, { ...clock, year: "numeric" });

function localTime(moment, asDistance) {
  const seconds = (moment - Date.now()) / 1000;
  if (asDistance && Math.abs(seconds) < 30 * 86400) {
    const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? UNITS.at(-1);
    return relative.format(Math.trunc(seconds / size) || -1, unit);
  }
  return (moment.getFullYear() === new Date().getFullYear() ? thisYear : otherYear).format(moment);
}

function showTimes() {
  for (const time of all("time[data-local]")) {
    time.textContent = localTime(new Date(time.dateTime), time.dataset.local === "ago");
  }
}
showTimes();
setInterval(showTimes, 30_000);
document.addEventListener("htmx:afterSwap", showTimes);

// Toasts

all(".toast").forEach(dismissLater);
on("click", ".toast", (element) => element.remove());
document.addEventListener("toast", ({ detail }) => toast(detail.text, detail.level));
document.addEventListener("htmx:sendError", () => toast(document.body.dataset.offline, "error"));
document.addEventListener("htmx:responseError", ({ detail: { xhr } }) => {
  if (!xhr.getResponseHeader("HX-Trigger")) toast(document.body.dataset.failed, "error");
});

// Copying

on("click", "[data-copy]", async (button) => {
  const source = button.dataset.copy ? null : button.parentElement.querySelector("pre");
  // The clipboard API exists only on HTTPS and localhost.
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(source?.textContent ?? button.dataset.copy);
  } else {
    const holder = Object.assign(document.createElement("textarea"), { value: source?.textContent ?? button.dataset.copy });
    button.after(holder);
    holder.select();
    document.execCommand("copy");
    holder.remove();
  }
  toast(document.body.dataset.copied);
});

// Dialogs and menus

on("click", "[data-open]", (button) => document.getElementById(button.dataset.open).showModal());
on("click", "[data-close]", (button) => button.closest("dialog").close());
on("click", "#jump", (dialog, event) => event.target === dialog && dialog.close());
on("click", "[data-sidebar]", (button) => button.setAttribute("aria-expanded", one(".sidebar").classList.toggle("open")));

function closeMenus(except) {
  for (const menu of all(".menu[open]")) menu.open = menu.contains(except);
}
document.addEventListener("click", (event) => closeMenus(event.target));

// On a phone the tabs scroll sideways, and the current one may be out of sight.
for (const tab of all(".tabs [aria-current]")) tab.parentElement.scrollLeft = tab.offsetLeft - innerWidth / 2;

// Theme

on("click", "button[data-theme]", (button) => {
  root.dataset.theme = button.dataset.theme;
  document.cookie = `theme=${button.dataset.theme}; path=/; max-age=31536000; samesite=lax`;
  for (const other of all("button[data-theme]")) other.setAttribute("aria-pressed", other === button);
  closeMenus(null);
});

// Keyboard

function step(links, by) {
  const here = links.findIndex((link) => (link.closest("tr") ?? link).contains(document.activeElement));
  links[Math.max(0, Math.min(links.length - 1, here + by))]?.focus();
}

// Enter may be pressed before the results for what was typed have arrived.
let goWhenFound = false;
on("htmx:afterSwap", "#jump-results", (results, { detail }) => {
  results.dataset.query = detail.requestConfig.formData.get("q");
  if (goWhenFound && one("#jump[open] input")?.value === results.dataset.query) results.querySelector("a")?.click();
});

function jumpKey(event) {
  goWhenFound = false;
  const links = all("#jump-results a");
  const box = one("#jump input");
  if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    event.preventDefault();
    step(links, event.key === "ArrowUp" ? -1 : event.target === box ? 2 : 1);
  } else if (event.key === "Enter" && event.target === box) {
    goWhenFound = one("#jump-results").dataset.query !== box.value;
    if (!goWhenFound) links[0]?.click();
  } else if (event.key.length === 1 || event.key === "Backspace") {
    box.focus();
  }
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  const command = event.metaKey || event.ctrlKey;
  if (event.key === "Escape") {
    closeMenus(null);
    all(".toast").forEach((element) => element.remove());
  } else if (command && event.key === "k" && one("#jump")) {
    event.preventDefault();
    one("#jump").showModal();
  } else if (one("#jump[open]")) {
    jumpKey(event);
  } else if (command || event.altKey || event.target.matches("input:not([type=checkbox]), textarea, select")) {
    return;
  } else if (event.key === "/" && one("main input[type=search]")) {
    event.preventDefault();
    one("main input[type=search]").select();
  } else if (event.key === "j" || event.key === "k") {
    const links = all("main tbody tr").map((row) => row.querySelector("a")).filter(Boolean);
    step(links, event.key === "j" ? 1 : -1);
  }
});
