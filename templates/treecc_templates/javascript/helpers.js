// The helpers of the JavaScript target. A program gets those below the line that it uses.

// Each program defines these for itself.
let AMBIGUOUS_YEARS, BOOLEAN_WORDS, ISO_8601, NO_VALUE, PLAIN_NUMBER, UNSEEN;
let CATEGORIES, COLUMNS, LABELS, NAMES;
let BASE_SCORES, COSTS, CUTOFFS, DIVISOR, SLOTS;
let CHILDREN, CODES, CUTS, MISSING_CHILDREN, SPLIT_IDS, SPLIT_INPUTS, STARTS;
let LEAF_IDS, LEAF_OUTCOMES, OUTCOMES;

// -----------------------------------------------------------------------------------------------

// Follows the tables to a leaf. As `if`s, this model would be slow to load.
function walk(node, cell, splits) {
  while (node >= 0) {
    splits?.push(node);
    const name = NAMES[SPLIT_INPUTS[node]];
    let value = cell(name);
    if (isMissing(value)) {
      node = MISSING_CHILDREN[node];
      continue;
    }
    if (CODES.has(name)) value = CODES.get(name).get(value) ?? -1;
    let first = STARTS[node];
    for (let last = STARTS[node + 1] - 1; first < last; ) {
      const middle = (first + last) >> 1;
      if (value <= CUTS[middle]) last = middle;
      else first = middle + 1;
    }
    node = CHILDREN[first];
  }
  return [OUTCOMES[LEAF_OUTCOMES[~node]], LEAF_IDS[~node]];
}

function numbered(categories) {
  return new Map(categories.map((category, code) => [category, code]));
}

function addUp(leaves) {
  const scores = [...BASE_SCORES];
  leaves.forEach(([value], tree) => (scores[SLOTS[tree % SLOTS.length]] += value));
  return scores.map((score) => score / DIVISOR);
}

function addRows(leaves) {
  const total = (base, slot) => leaves.reduce((sum, [values]) => sum + values[slot], base);
  return BASE_SCORES.map((base, slot) => total(base, slot) / DIVISOR);
}

// Of the scores 0 and s, the second share is the logistic function of s.
function softmax(scores) {
  const highest = Math.max(...scores);
  const powers = scores.map((score) => Math.exp(score - highest));
  const total = powers.reduce((sum, power) => sum + power);
  return powers.map((power) => power / total);
}

function applyCosts(probabilities) {
  return probabilities.map((share, label) => share * COSTS[label]);
}

// The first label to reach its cut-off wins. One that falls short cannot.
function applyCutoffs(probabilities) {
  const hasCutoff = (label) => CUTOFFS[label] !== null;
  const winner = probabilities.findIndex((share, at) => hasCutoff(at) && share >= CUTOFFS[at]);
  return probabilities.map((share, at) => (at === winner ? Infinity : hasCutoff(at) ? -1 : share));
}

function firstHighest(scores) {
  return scores.indexOf(Math.max(...scores));
}

function lastHighest(scores) {
  return scores.lastIndexOf(Math.max(...scores));
}

function lastScore(scores) {
  return scores[scores.length - 1];
}

function expScore(scores) {
  return Math.exp(scores[0]);
}

function expm1Score(scores) {
  return Math.expm1(scores[0]);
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

function retraceWalk(root, cell) {
  const splits = [];
  const [, leaf] = walk(root, cell, splits);
  const tests = splits.map((split) => {
    const name = NAMES[SPLIT_INPUTS[split]];
    return describe(name, cell(name), CUTS.slice(STARTS[split], STARTS[split + 1] - 1));
  });
  return { leaf, path: [...splits.map((split) => SPLIT_IDS[split]), leaf], tests };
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

// For a row with a bad cell, which is an error only if a test asks for it.
function onDemand(row) {
  const cell = cellsOf(row);
  return new Proxy({}, { get: (_, name) => cell(name) });
}

function ifNumber(cell) {
  return typeof cell === "number" ? cell : undefined;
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

function strictly(parsers) {
  return new Map([...parsers].map(([name, parse]) => [name, partial(asKnown, { parse })]));
}

function asKnown(cell, { parse }) {
  const value = parse(cell);
  if (isMissing(value)) throw new RangeError("the value is missing");
  if (value === UNSEEN) throw new RangeError(`${quote(cell)} was not seen in training`);
  return value;
}

// For a column that has its own spellings of missing.
function unlessMissing(cell, { parse, texts, values }) {
  const value = parse(typeof cell === "string" && texts?.has(trim(cell)) ? null : cell);
  return values?.has(value) ? parse(null) : value;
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

function asFlag(cell, { parse }) {
  return parse(BOOLEAN_WORDS.get(trim(String(cell)).toLowerCase()) ?? cell);
}

// A category that is a number: a BigInt where a Number would round.
function asCode(cell, { parse, known, words }) {
  const text = trim(String(cell)).toLowerCase();
  const isWhole = typeof cell !== "number" && /^[-+]?[0-9]{1,400}$/.test(text);
  let value;
  try {
    value = isWhole ? Number(text) : parse(cell);
  } catch {
    return words?.has(text) ? words.get(text) : UNSEEN;
  }
  if ((isWhole || Number.isInteger(value)) && !Number.isSafeInteger(value)) {
    value = BigInt(isWhole ? text : value);
  }
  return known?.has(value) ? value : isMissing(value) ? null : UNSEEN;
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

function wordsFor(no, yes) {
  return [...BOOLEAN_WORDS].map(([word, truth]) => [word, truth ? yes : no]);
}

// As ISO 8601 text, which sorts as dates do.
function asDate(cell, options) {
  const moment = asTimestamp(cell, options);
  return isMissing(moment) ? NaN : moment.slice(0, 10);
}

// As ISO 8601 text, which sorts as timestamps do. A Date counts in UTC.
function asTimestamp(cell, { layout, inUtc } = {}) {
  if (isMissing(cell)) return NaN;
  if (cell instanceof Date) [cell, layout] = [cell.toISOString(), null];
  const text = typeof cell === "string" ? trim(cell) : "no date";
  if (NO_VALUE.has(text.toLowerCase())) return NaN;
  const fields = layout?.exec(text)?.groups;
  const moment = (fields && spell(inNumbers(fields), inUtc)) ?? spell(isoFields(text), inUtc);
  if (!moment) throw new TypeError(`${quote(cell)} is not a date`);
  return moment;
}

function isoFields(text) {
  const [, year, month, day, hour, minute, second, fraction, sign, hours, minutes, seconds] =
    ISO_8601.exec(text) ?? [];
  return { year, month, day, hour, minute, second, fraction, sign, hours, minutes, seconds };
}

function inNumbers({ shortYear, monthName, clockHour, half, ...fields }) {
  const months = [
    ...["january", "february", "march", "april", "may", "june", "july", "august"],
    ...["september", "october", "november", "december"],
  ];
  if (shortYear) {
    const [first, last] = AMBIGUOUS_YEARS; // these could as well be a century earlier
    const year = 2000 + Number(shortYear);
    fields.year = year < first ? year : year > last ? year - 100 : undefined;
  }
  if (monthName) {
    const name = monthName.toLowerCase();
    const isIt = (month) => month === name || month.slice(0, 3) === name;
    fields.month = months.findIndex(isIt) + 1;
  }
  if (clockHour) fields.hour = (clockHour % 12) + (half?.toLowerCase() === "pm" ? 12 : 0);
  return { year: 1900, month: 1, ...fields, day: Number(fields.day ?? 1) };
}

// Undefined for what is not in the calendar.
function spell(fields, inUtc) {
  const { year, month, day, hour = 0, minute = 0, second = 0, fraction = "" } = fields;
  const { sign, hours = 0, minutes = 0, seconds = 0 } = fields;
  const two = (number) => String(number).padStart(2, "0");
  const local = `${year}-${two(month)}-${two(day)}T${two(hour)}:${two(minute)}:${two(second)}`;
  const moment = new Date(`${local}Z`);
  const offset = hours * 3600e3 + minutes * 60e3 + seconds * 1e3;
  // Date would roll 30 February over into March.
  if (!moment.toJSON()?.startsWith(local) || offset >= 24 * 3600e3) return undefined;
  if (inUtc) moment.setTime(moment.getTime() + (sign === "-" ? offset : -offset));
  if (moment.getUTCFullYear() < 1 || moment.getUTCFullYear() > 9999) return undefined;
  const micro = fraction.slice(0, 6).padEnd(6, "0");
  return moment.toISOString().slice(0, 19).replace("T", " ") + (Number(micro) ? `.${micro}` : "");
}
