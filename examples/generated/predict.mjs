// Predicts churned (no or yes).
// Compiled by treecc 0.3.0 from model 117c6912.
// One tree with 6 leaves, trained on 2,000 rows.
// A row is an object from column names to values, which may be text.

export const MODEL_ID = "117c6912";
export const LABELS = Object.freeze(["no", "yes"]);

// Returns the answer and the id of its leaf. A missing number fails every test.
function tree(row) {
  if (["one year", "two years"].includes(category(row, "contract"))) {
    return ["no", 2]; // 914 of 1,000 rows
  }
  if (numeric(row, "satisfaction") <= 3.5) {
    return ["yes", 3]; // 194 of 236 rows
  }
  if (numeric(row, "tenure_months") <= 6.5) {
    return ["yes", 5]; // 138 of 194 rows
  }
  if (numeric(row, "support_calls") > 3.5) {
    return ["yes", 8]; // 57 of 73 rows
  }
  if (numeric(row, "monthly_fee") > 70.065) {
    return ["no", 10]; // 87 of 148 rows
  }
  return ["no", 9]; // 342 of 349 rows
}

// Returns the predicted label.
export function predict(row) {
  return tree(row)[0];
}

// Returns the probability of each label.
export function predictProba(row) {
  const [, leaf] = tree(row);
  return byLabel(shares(COUNTS.get(leaf)));
}

export { predictProba as predict_proba };

// Returns the prediction, its leaf, the nodes on the way and the tests passed.
export function explain(row) {
  const [, leaf] = tree(row);
  return { prediction: predict(row), ...retrace(leaf, NODES) };
}

// Returns each amount divided by the total.
function shares(amounts) {
  const total = amounts.reduce((sum, amount) => sum + amount);
  return amounts.map((amount) => amount / total);
}

// Returns an object from each label to its probability.
function byLabel(probabilities) {
  const entries = LABELS.map((label, position) => [label, probabilities[position]]);
  return Object.fromEntries(entries);
}

// Returns the ids of the nodes from the root to a leaf, and the tests between them.
function retrace(leaf, nodes) {
  const path = [leaf];
  const tests = [];
  for (let node = nodes.get(leaf); node; node = nodes.get(node[0])) {
    const [parent, condition] = node;
    path.push(parent);
    tests.push(condition);
  }
  return { leaf, path: path.reverse(), tests: tests.reverse() };
}

// Returns a cell as a number, or NaN if it is missing.
function numeric(row, name) {
  const cell = row[name];
  if (typeof cell === "number") return cell;
  if (typeof cell === "string" && /^-?\d+(\.\d+)?$/.test(cell)) return Number(cell); // the usual
  return formattedNumber(row, name, { pattern: PLAIN_NUMBER });
}

// Returns a cell as a number. Text must match the pattern, as Number() takes "0x1f" and " " too.
function formattedNumber(row, name, style) {
  const cell = row[name];
  const text = trim(cellText(row, name), " \t").toLowerCase();
  if (MISSING_WORDS.has(text)) return NaN;
  if (typeof cell !== "string" && typeof cell !== "object") return Number(cell);
  if (typeof cell === "string" && style.pattern.test(text)) return toNumber(text, style.thousands);
  throw new TypeError(`column ${quote(name)}: ${quote(cell)} is not a number`);
}

// Returns the number in lower-case text, which may have separators of thousands or a decimal comma.
function toNumber(text, thousands = "") {
  const digits = thousands ? text.replaceAll(thousands, "") : text;
  return Number(digits.replace(",", ".").replace(/inf(inity)?/, "Infinity"));
}

// Returns a cell as trimmed lower-case text, or null if it is missing.
function category(row, name) {
  return trim(cellText(row, name), " ").toLowerCase() || null;
}

// Returns a cell as text, or "" if it is missing. Numbers and booleans are spelt as in training.
function cellText(row, name) {
  const cell = row[name];
  if (typeof cell === "string") return cell;
  if (!Object.hasOwn(row, name)) throw new ReferenceError(`the row has no column ${quote(name)}`);
  if (isMissing(cell)) return "";
  if (typeof cell === "boolean") return cell ? "True" : "False";
  if (Array.isArray(cell)) throw new TypeError(`column ${quote(name)} is not a single value`);
  if (typeof cell !== "number") return String(cell);
  if (Number.isInteger(cell)) return String(BigInt(cell));
  if (Math.abs(cell) < 1e-4) return cell.toExponential().replace(/e-(\d)$/, "e-0$1");
  return String(cell).replace("Infinity", "inf");
}

// Returns text without the given characters at its ends.
function trim(text, characters) {
  let start = 0;
  let end = text.length;
  while (start < end && characters.includes(text.charAt(start))) start++;
  while (end > start && characters.includes(text.charAt(end - 1))) end--;
  return text.slice(start, end);
}

// Returns whether a value is null, undefined, NaN or an invalid Date.
function isMissing(value) {
  return value === null || value === undefined || Number.isNaN(value.valueOf());
}

// Returns a value in quotes, for a message.
function quote(value) {
  return JSON.stringify(String(value));
}

// Returns a regular expression that matches only a whole text.
function whole(pattern, flags = "") {
  return new RegExp(`^(?:${pattern})$`, flags);
}

// For each node but the root: its parent, and the condition that leads to it.
const NODES = new Map([
  [1, [0, "contract = monthly or missing or unseen"]],
  [2, [0, "contract in {one year, two years}"]],
  [3, [1, "satisfaction <= 3.5"]],
  [4, [1, "satisfaction > 3.5 or missing"]],
  [5, [4, "tenure_months <= 6.5"]],
  [6, [4, "tenure_months > 6.5 or missing"]],
  [7, [6, "support_calls <= 3.5 or missing"]],
  [8, [6, "support_calls > 3.5"]],
  [9, [7, "monthly_fee <= 70.065 or missing"]],
  [10, [7, "monthly_fee > 70.065"]],
]);

// For each leaf: its training rows of each label, in the order of LABELS.
const COUNTS = new Map([
  [2, [914, 86]], [3, [42, 194]], [5, [56, 138]], [8, [16, 57]], [9, [342, 7]], [10, [87, 61]],
]);

// Where a number or a date belongs, these mean missing.
const MISSING_WORDS = new Set([
  "", "#div/0!", "#n/a", "#na", "#name?", "#null!", "#num!", "#ref!", "#value!", "(null)",
  "-", "--", "---", "-nan", ".", "..", "<na>", "?", "??", "\\n", "missing", "n.a", "n.a.",
  "n/a", "na", "nan", "nat", "nil", "none", "null", "unknown", "\u00a0", "–", "—",
]);

// A number such as -12.5 or 1e3.
const PLAIN_NUMBER = whole(
  "[-+]?(([0-9]+([.][0-9]*)?|[.][0-9]+)(e[-+]?[0-9]+)?|inf(inity)?)",
);
