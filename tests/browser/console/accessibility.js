// Runs axe, which must be loaded before this file.

// Contrast is most of axe's work, and the rows of a table repeat the same few colours. So of the texts that are drawn
// alike, on the same backgrounds, it is measured for the first two. Every other rule sees every element.
function markRepeats(root) {
  const looks = new Map();
  const seen = new Map();
  for (const element of root.querySelectorAll("*")) {
    const { color, background, opacity, fontSize, fontWeight } = getComputedStyle(element);
    const own = [element.tagName, element.matches(":disabled"), color, background, opacity, fontSize, fontWeight];
    const look = `${looks.get(element.parentElement)} > ${own}`;
    looks.set(element, look);
    const hasText = [...element.childNodes].some((node) => node instanceof Text && node.data.trim().length > 1);
    if (!hasText || !element.checkVisibility({ visibilityProperty: true })) continue;
    seen.set(look, (seen.get(look) ?? 0) + 1);
    element.toggleAttribute("data-repeated-look", seen.get(look) > 2);
  }
}

// These rules take time, and their findings are never serious.
const MINOR_RULES = [
  "aria-allowed-role", "form-field-multiple-labels", "heading-order", "landmark-banner-is-top-level",
  "landmark-main-is-top-level", "landmark-no-duplicate-banner", "landmark-no-duplicate-main", "landmark-one-main",
  "landmark-unique", "page-has-heading-one", "presentation-role-conflict", "region", "skip-link",
];

window.seriousViolations = async (within) => {
  const root = within ? document.querySelector(within) : document;
  markRepeats(root);
  axe.configure({ rules: [{ id: "color-contrast", selector: ":not([data-repeated-look])" }] });
  const rules = Object.fromEntries(MINOR_RULES.map((rule) => [rule, { enabled: false }]));
  const { violations } = await axe.run(root, { rules, resultTypes: ["violations"], selectors: false, preload: false });
  return violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
};
