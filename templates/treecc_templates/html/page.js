// The data that treecc wrote into the page, and small helpers for building it.

export const byId = (id) => document.getElementById(id);

export const data = JSON.parse(byId("data").textContent);

/** The compiled model's functions, unless the page leaves its code out. */
export const model = globalThis.treeccModel;

/** Creates an element. Its children may be text or elements; false and "" are skipped. */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

/** Creates a small square of one colour, for a legend. */
export function swatch(colour) {
  const made = element("i", "swatch");
  made.style.background = colour;
  return made;
}

/** Creates a bar of `[colour, share]` parts, which together fill `length` of its width. */
export function meter(parts, length = 1) {
  const made = element("span", "meter");
  for (const [colour, share] of parts) {
    const part = made.appendChild(element("i"));
    Object.assign(part.style, { width: `${100 * share * length}%`, background: colour });
  }
  return made;
}

export const clamp = (number, low, high) => Math.min(high, Math.max(low, number));

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** Returns a count with its noun, such as "1 leaf" or "1,200 rows". */
export function counted(count, singular, plural = `${singular}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? singular : plural}`;
}

/** Formats a number in its unit, to `digits` significant digits but with all its whole units. */
export function formatNumber(number, unit, digits, options = {}) {
  const size = Math.abs(unit?.isPercent ? 100 * number : number);
  const precision =
    size >= 10 ** (digits - 1)
      ? { maximumFractionDigits: 0 }
      : { maximumSignificantDigits: digits };
  const { prefix = "", suffix = "" } = unit ?? {};
  const text = size.toLocaleString("en", { ...precision, ...options });
  const lacksCents = /\p{Sc}/u.test(prefix + suffix) && text.at(-2) === ".";
  return `${number < 0 ? "-" : ""}${prefix}${text}${lacksCents ? "0" : ""}${suffix}`;
}

/** Formats a share as Python does in the boxes: 0% and 100% only if exact, halves to even. */
export function percent(share) {
  if (share > 0 && share < 0.01) return "<1%";
  if (share > 0.99 && share < 1) return ">99%";
  const rounded = Math.round(100 * share);
  return `${(100 * share) % 2 === 0.5 ? rounded - 1 : rounded}%`;
}
