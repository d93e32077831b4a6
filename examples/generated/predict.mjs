// Predicts churned (no or yes).
// Compiled by treecc 0.2.0 from model 117c6912.
// One tree with 6 leaves, trained on 2,000 rows.
//
// predict, predictProba and explain take an object of column name to value, typed or text.

// The answer and the id of its leaf. A missing number fails every test.
function tree(cell) {
  if (["one year", "two years"].includes(cell("contract"))) {
    return ["no", 2]; // 914 of 1,000 rows
  }
  if (cell("satisfaction") <= 3.5) {
    return ["yes", 3]; // 194 of 236 rows
  }
  if (cell("tenure_months") <= 6.5) {
    return ["yes", 5]; // 138 of 194 rows
  }
  if (cell("support_calls") > 3.5) {
    return ["yes", 8]; // 57 of 73 rows
  }
  if (cell("monthly_fee") > 70.065) {
    return ["no", 10]; // 87 of 148 rows
  }
  return ["no", 9]; // 342 of 349 rows
}

export function predict(row) {
  return tree(cellsOf(row))[0];
}

export function predictProba(row) {
  return byLabel(PROBABILITIES.get(tree(cellsOf(row))[1]));
}

export { LABELS, predictProba as predict_proba };

export function explain(row) {
  const cell = cellsOf(row);
  return { prediction: predict(row), ...retrace(tree(cellsOf(row)), cell, STEPS[0]) };
}

function sharesOf(counts) {
  const total = counts.reduce((sum, count) => sum + count);
  return counts.map((count) => count / total);
}

function byLabel(probabilities) {
  return Object.fromEntries(LABELS.map((label, at) => [label, probabilities[at]]));
}

function retrace([, leaf], cell, steps) {
  const [path, tests] = [[leaf], []];
  for (let node = steps.get(leaf)[0]; node !== null; node = steps.get(node)[0]) {
    const [, column, ...thresholds] = steps.get(node);
    path.push(node);
    tests.push(describe(NAMES[column], cell(NAMES[column]), thresholds));
  }
  return { leaf, path: path.reverse(), tests: tests.reverse() };
}

function describe(name, value, thresholds) {
  if (isMissing(value)) return `${name} is missing`;
  if (value === UNSEEN) return `${name} is unseen`;
  if (CATEGORIES.has(name)) return `${name} = ${asText(value)}`;
  const low = thresholds.filter((cut) => value > cut).map((cut) => `${name} > ${cut}`);
  const high = thresholds.filter((cut) => value <= cut).map((cut) => `${name} <= ${cut}`);
  return [...low.slice(-1), ...high.slice(0, 1)].join(" and ") || `${name} is not missing`;
}

// Reads each of a row's cells once, when a test first asks for it.
function cellsOf(row) {
  const cells = new Map();
  return (name) => {
    let value = cells.get(name);
    if (value === undefined) cells.set(name, (value = read(row, name)));
    return value;
  };
}

function read(row, name) {
  if (!Object.hasOwn(row, name)) throw new ReferenceError(`the row has no column ${quote(name)}`);
  try {
    return COLUMNS.get(name)(row[name]);
  } catch (error) {
    throw new error.constructor(`column ${quote(name)}: ${error.message}`);
  }
}

function quote(value) {
  return JSON.stringify(String(value));
}

function isMissing(value) {
  return value === null || value === undefined || Number.isNaN(value.valueOf());
}

function partial(parse, options) {
  return (cell) => parse(cell, options);
}

// Spaces only: String.prototype.trim takes tabs and line breaks too.
function trim(text) {
  let [start, end] = [0, text.length];
  while (text[start] === " ") start++;
  while (end > start && text[end - 1] === " ") end--;
  return text.slice(start, end);
}

function whole(pattern) {
  return new RegExp(`^(?:${pattern})$`, "i");
}

function asNumber(cell) {
  if (typeof cell === "number") return cell;
  if (typeof cell === "string" && /^-?\d+(?:\.\d+)?$/.test(cell)) return Number(cell); // the usual
  return asStyledNumber(cell, { pattern: PLAIN_NUMBER });
}

// Number() alone would take " " for 0, and "0x1f" for 31.
function asStyledNumber(cell, { pattern, thousands = "" }) {
  if (isMissing(cell)) return NaN;
  if (typeof cell === "string") {
    const text = trim(cell).toLowerCase();
    if (NO_VALUE.has(text)) return NaN;
    const digits = text.replaceAll(thousands, "").replace(",", ".");
    if (pattern.test(text)) return Number(digits.replace(/inf.*/, "Infinity"));
  } else if (typeof cell !== "object") {
    return Number(cell);
  }
  throw new TypeError(`${quote(cell)} is not a number`);
}

function inAnyCase(categories) {
  const anyCase = new Map(categories.map((text) => [text.toLowerCase(), text]));
  return partial(asCategory, { anyCase });
}

function asCategory(cell, { anyCase, exact, keepSpaces } = {}) {
  const text = keepSpaces ? asText(cell) : trim(asText(cell));
  if (exact?.has(text)) return exact.get(text);
  if (anyCase?.has(text.toLowerCase())) return anyCase.get(text.toLowerCase());
  return text ? UNSEEN : null;
}

// Typed values are spelt as in training, where Python spelt them.
function asText(cell) {
  if (isMissing(cell)) return "";
  if (typeof cell === "boolean") return cell ? "True" : "False";
  if (typeof cell !== "number") return String(cell);
  if (Number.isInteger(cell)) return String(BigInt(cell));
  if (Math.abs(cell) < 1e-4) return cell.toExponential().replace(/e-(\d)$/, "e-0$1");
  return String(cell).replace("Infinity", "inf");
}

const LABELS = Object.freeze(["no", "yes"]);
// Where a number or a date belongs, these mean missing.
const NO_VALUE = new Set([
  "", "\t", "#div/0!", "#n/a", "#na", "#name?", "#null!", "#num!", "#ref!", "#value!",
  "(null)", "-", "--", "---", "-nan", ".", "..", "<na>", "?", "??", "\\n", "missing", "n.a",
  "n.a.", "n/a", "na", "nan", "nat", "nil", "none", "null", "unknown", "\u00a0", "–", "—",
]);
const PLAIN_NUMBER = whole(
  "[-+]?(([0-9]+([.][0-9]*)?|[.][0-9]+)(e[-+]?[0-9]+)?|inf(inity)?)",
);
const NAMES = [
  "contract", "tenure_months", "monthly_fee", "support_calls", "satisfaction",
];
const CATEGORIES = new Map([
  ["contract", inAnyCase(["monthly", "one year", "two years"])],
]);
const COLUMNS = new Map([
  ...CATEGORIES,
  ["tenure_months", asNumber],
  ["monthly_fee", asNumber],
  ["support_calls", asNumber],
  ["satisfaction", asNumber],
]);
// The training rows in each leaf, in the order of LABELS.
const COUNTS = new Map([
  [2, [914, 86]], [3, [42, 194]], [5, [56, 138]], [8, [16, 57]], [9, [342, 7]], [10, [87, 61]],
]);
const PROBABILITIES = new Map([...COUNTS].map(([leaf, rows]) => [leaf, sharesOf(rows)]));
const UNSEEN = Symbol("unseen");
// By tree and node: its parent and, for a split, its column and its thresholds.
const STEPS = [
  new Map([
    [0, [null, 0]], [1, [0, 4, 3.5]], [2, [0]], [3, [1]], [4, [1, 1, 6.5]], [5, [4]],
    [6, [4, 3, 3.5]], [7, [6, 2, 70.065]], [8, [6]], [9, [7]], [10, [7]],
  ]),
];
