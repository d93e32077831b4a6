// The form's fields. The compiled model reads what is typed, exactly as predict.py would. These
// functions only say what it made of each cell, and warn where training saw nothing like it.

import { byId, data, element, formatNumber, model } from "./page.js";

const VALUES_NAMED = 12;
const SUGGESTIONS_OFFERED = 1000;
const MILLISECONDS_A_DAY = 86_400_000;
const EXACT_DIGITS = 15;

const controls = [];

/** Adds a labelled text box for each column that the model tests. */
export function addFields() {
  data.fields.forEach((field, index) => {
    const input = element("input");
    const message = element("small", "message");
    input.placeholder = placeholderOf(field);
    message.id = `message-${index}`;
    input.setAttribute("aria-describedby", message.id);
    const label = element("label", "", element("span", "", field.label), input);
    const box = byId("fields").appendChild(element("div", "field", label, message));
    if (field.values) {
      const options = field.values
        .slice(0, SUGGESTIONS_OFFERED)
        .map((text) => new Option("", text));
      box.appendChild(element("datalist", "", ...options)).id = `values-${index}`;
      input.setAttribute("list", `values-${index}`);
    }
    controls.push({ field, input, message, box });
  });
}

/**
 * Reads every field, shows its message, and returns an entry for each. An entry has its `field`,
 * the `typed` text, the `cell` to give the model, and the `value` that the model reads from it. It
 * may have `isMissing`, `isUnseen`, a `reading` in words, a `warning`, or an `error` to correct.
 */
export function readFields() {
  return controls.map((control) => {
    const { field, input } = control;
    const cell = cellOf(field, input.value);
    const entry = { field, typed: input.value, cell, ...readCell(field, cell) };
    showMessage(control, entry);
    return entry;
  });
}

export function clearMessages() {
  for (const control of controls) showMessage(control, {});
}

/** Returns an entry's number, or its category's position in training, -1 if new. Null is missing. */
export function codeOf({ field, value, isMissing }) {
  if (isMissing) return null;
  if (!field.values) return value;
  field.codes ??= new Map(
    field.values.map((text, code) => [read(field, cellOf(field, text)), code]),
  );
  return field.codes.get(value) ?? -1;
}

const cellOf = (field, typed) => new Map(field.escaped).get(typed) ?? typed;

const read = (field, cell) => model.read({ [field.name]: cell }, field.name);

function placeholderOf(field) {
  if (field.values) return "type or choose";
  return (field.kind === "number" && field.rangeText) || field.hint;
}

function showMessage({ input, message, box }, { reading, error, warning }) {
  message.textContent = [reading && `Read as ${reading}.`, error, warning]
    .filter(Boolean)
    .join(" ");
  input.setAttribute("aria-invalid", Boolean(error));
  box.classList.toggle("error", Boolean(error));
  box.classList.toggle("warning", Boolean(warning));
}

function readCell(field, cell) {
  let value;
  try {
    value = read(field, cell);
  } catch {
    const expected = field.kind === "number" ? "a number" : `a date such as ${field.hint}`;
    const range = field.range ? ` Training saw ${field.rangeText}.` : "";
    return { error: `This is not ${field.values ? "one of its values" : expected}.${range}` };
  }
  if (value === null || Number.isNaN(value)) return { value, isMissing: true };
  if (field.values) {
    if (!model.isUnseen(field.name, value)) return { value };
    return { value, isUnseen: true, warning: `Training never saw this. ${knownValues(field)}` };
  }
  const [low, high] = field.range ?? [];
  const warning = (value < low || value > high) && `Training saw only ${field.rangeText}.`;
  return { value, warning, reading: readingOf(field, cell, value) };
}

function knownValues({ values }) {
  const nOthers = values.length - VALUES_NAMED;
  const others = nOthers > 0 ? ` and ${nOthers.toLocaleString("en")} more` : "";
  return `It knows ${values.slice(0, VALUES_NAMED).join(", ")}${others}.`;
}

/** Returns the number or date that the model read, in words, or "" if that is plain to see. */
function readingOf(field, cell, value) {
  if (field.kind === "number") {
    if (Number(cell) === value && !field.unit?.isPercent) return "";
    const text = formatNumber(value, field.unit, EXACT_DIGITS, { useGrouping: false });
    return text === cell.replaceAll(",", "") && !/,\d{1,2}\b/.test(cell) ? "" : text;
  }
  const isDate = field.kind === "date";
  const moment = new Date(isDate ? value * MILLISECONDS_A_DAY : value / 1000);
  if (isDate && moment.toISOString().startsWith(`${cell}T`)) return "";
  const style = { timeZone: "UTC", dateStyle: "long", timeStyle: isDate ? undefined : "medium" };
  return [moment.toLocaleString("en-GB", style), field.timeZone].filter(Boolean).join(" ");
}
