// The functions that read a cell in JavaScript. A program gets those that it uses.
// TypeScript keeps the types that are written in comments here, and JavaScript drops them.

// Each program defines these for itself.
let AMBIGUOUS_YEARS, CATEGORIES, COLUMNS, COLUMN_NAMES, ISO_8601;
let MISSING_CATEGORIES, MISSING_WORDS, PLAIN_NUMBER, YES_NO_WORDS;

// -----------------------------------------------------------------------------------------------

// Returns a cell's value, using the reader that COLUMNS gives for its column.
function read(row /*: Cells */, name /*: string */) /*: Value */ {
  return COLUMNS.get(name)/*:: ! */(row, name);
}

// Returns a cell's value. Refuses a missing value or an unseen category.
function read__strict(row /*: Cells */, name /*: string */) /*: Value */ {
  const value = COLUMNS.get(name)/*:: ! */(row, name);
  if (isMissing(value)) throw new RangeError(`column ${quote(name)}: the value is missing`);
  if (isUnseen(name, value)) {
    throw new RangeError(`column ${quote(name)}: ${quote(row[name])} was not seen in training`);
  }
  return value;
}

// Returns a copy of a row in which every column that the tree tests is a number.
function withNumbers(row /*: Cells */) /*: Values */ {
  const values = { ...row };
  for (const name of COLUMN_NAMES) {
    try {
      if (typeof values[name] !== "number") values[name] = numeric(row, name);
    } catch {
      // A bad or absent cell is an error only if the tree tests it, so it is read again then.
      Object.defineProperty(values, name, { get: () => numeric(row, name) });
    }
  }
  return values;
}

// Returns a cell as a number, or NaN if it is missing.
function numeric(row /*: Cells */, name /*: string */) /*: number */ {
  const cell = row[name];
  if (typeof cell === "number") return cell;
  if (typeof cell === "string" && /^-?\d+(\.\d+)?$/.test(cell)) return Number(cell); // the usual
  return formattedNumber(row, name, { pattern: PLAIN_NUMBER });
}

// Returns a cell as a number. Text must match the pattern, as Number() takes "0x1f" and " " too.
function formattedNumber(row /*: Cells */, name /*: string */, style /*: Options */) /*: number */ {
  const cell = row[name];
  const text = trim(cellText(row, name), " \t").toLowerCase();
  if (MISSING_WORDS.has(text)) return NaN;
  if (typeof cell !== "string" && typeof cell !== "object") return Number(cell);
  if (typeof cell === "string" && style.pattern.test(text)) return toNumber(text, style.thousands);
  throw new TypeError(`column ${quote(name)}: ${quote(cell)} is not a number`);
}

// Returns a cell such as $1,200.50 or 8.9% as a number. The unit is optional.
function quantity(row /*: Cells */, name /*: string */, style /*: Options */) /*: number */ {
  let text = trim(cellText(row, name), " \t");
  if (MISSING_WORDS.has(text.toLowerCase()) || typeof row[name] !== "string") {
    return formattedNumber(row, name, style);
  }
  if (style.special?.has(text)) return style.special.get(text);
  let exponent = "";
  const withUnit = style.unit?.exec(text);
  if (withUnit) {
    const [, before, symbol, after] = withUnit;
    text = trim(before, " ") + trim(after, " ");
    if (symbol === "%") exponent = "e-2"; // dividing by 100 would round twice
  }
  if (style.accounting) text = text.replace(/^\((.*)\)$|^(.*)-$/, "-$1$2"); // (5) and 5- are negative
  text = text.toLowerCase();
  const value = style.pattern.test(text) ? toNumber(text + exponent, style.thousands) : NaN;
  if (!Number.isNaN(value)) return value;
  throw new TypeError(`column ${quote(name)}: ${quote(row[name])} is not a number`);
}

// Returns the number in lower-case text, which may have separators of thousands or a decimal comma.
function toNumber(text /*: string */, thousands = "") /*: number */ {
  const digits = thousands ? text.replaceAll(thousands, "") : text;
  return Number(digits.replace(",", ".").replace(/inf(inity)?/, "Infinity"));
}

// Returns a cell as a number, with 1 for words such as true and 0 for false.
function flag(row /*: Cells */, name /*: string */, { reader } /*: Options */) /*: number */ {
  const word = YES_NO_WORDS.get(trim(cellText(row, name), " \t").toLowerCase());
  return word ? Number(word === "yes") : reader(row, name);
}

// Returns a cell's value, or `missing` if it is one of the column's own codes for that.
function unlessMissing(row /*: Cells */, name /*: string */, options /*: Options */) /*: Value */ {
  const { reader, texts, values, missing = NaN } = options;
  const cell = row[name];
  if (typeof cell === "string" && texts?.has(trim(cell, " \t"))) return missing;
  const value = reader(row, name);
  return values?.has(value) ? missing : value;
}

// Returns a cell as trimmed lower-case text, or null if it is missing.
function category(row /*: Cells */, name /*: string */) /*: Value */ {
  return trim(cellText(row, name), " ").toLowerCase() || null;
}

// Returns a cell as trimmed lower-case text, or null if it is missing.
function category__missing_categories(row /*: Cells */, name /*: string */) /*: Value */ {
  const text = trim(cellText(row, name), " ");
  return MISSING_CATEGORIES.has(text) ? null : text.toLowerCase();
}

// Returns a cell as `category` does, with "yes" for true and "no" for false.
function yesOrNo(row /*: Cells */, name /*: string */) /*: Value */ {
  const value = category(row, name);
  return YES_NO_WORDS.get(value) ?? value;
}

// Returns a cell as text, in which case and spaces count, or null if it is missing.
function exactCategory(row /*: Cells */, name /*: string */) /*: Value */ {
  return cellText(row, name) || null;
}

// Returns "yes" for a true cell, "no" for a false one, or null if it is missing.
function trueOrFalse(row /*: Cells */, name /*: string */) /*: Value */ {
  const text = cellText(row, name).toLowerCase();
  return YES_NO_WORDS.get(text) ?? (text || null);
}

// Returns the category that a cell stands for, or null if it is missing.
function spelledCategory(row /*: Cells */, name /*: string */, options /*: Options */ = {}) /*: Value */ {
  const { exact, anyCase, keepSpaces } = options;
  const text = keepSpaces ? cellText(row, name) : trim(cellText(row, name), " ");
  if (exact?.has(text)) return exact.get(text);
  if (anyCase?.has(text.toLowerCase())) return anyCase.get(text.toLowerCase());
  return text || null;
}

// Returns a category that is a number (a BigInt where a Number would round), or null if missing.
function numericCategory(row /*: Cells */, name /*: string */, options /*: Options */) /*: Value */ {
  const text = trim(cellText(row, name), " ").toLowerCase();
  if (/^[-+]?[0-9]{1,400}$/.test(text)) {
    return Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text);
  }
  if (options.words?.has(text)) return options.words.get(text);
  // A tab is trimmed from a number, but not from a category.
  if (text.includes("\t")) return text === "\t" ? null : text;
  let value;
  try {
    value = options.reader(row, name);
  } catch {
    return text; // which equals no category
  }
  if (Number.isInteger(value) && !Number.isSafeInteger(value)) return BigInt(value);
  return Number.isNaN(value) ? null : value;
}

// Returns a date as a number of days, or NaN if it is missing.
function daysSince1970(row /*: Cells */, name /*: string */, options /*: Options */ = {}) /*: number */ {
  const moment = dateAndTime(row, name, options);
  return moment ? Math.floor(moment.milliseconds / 86400e3) : NaN;
}

// Returns a timestamp as a number of microseconds, or NaN if it is missing.
function microsecondsSince1970(row /*: Cells */, name /*: string */, options /*: Options */ = {}) {
  const moment = dateAndTime(row, name, options);
  if (!moment) return NaN;
  const milliseconds = moment.milliseconds - (options.inUtc ? moment.offset : 0);
  return Number(BigInt(milliseconds) * BigInt(1000) + BigInt(moment.microseconds));
}

// Returns a cell in the form of `toMoment`, or null if it is missing. A Date counts in UTC.
function dateAndTime(row /*: Cells */, name /*: string */, { dateFormat, firstYear } /*: Options */) {
  const cell = row[name];
  const text = trim(cellText(row, name), " \t");
  if (MISSING_WORDS.has(text.toLowerCase())) return null;
  if (cell instanceof Date) return { milliseconds: cell.getTime(), microseconds: 0, offset: 0 };
  if (typeof cell === "string") {
    const fields = dateFormat?.exec(text)?.groups;
    const moment = (fields && toMoment(numericFields(fields, firstYear))) ?? toMoment(isoFields(text));
    if (moment) return moment;
  }
  throw new TypeError(`column ${quote(name)}: ${quote(cell)} is not a date`);
}

// Returns the parts of a date in ISO 8601, all of which are undefined for other text.
function isoFields(text /*: string */) /*: Values */ {
  const [, year, month, day, hour, minute, second, fraction, sign, hours, minutes, seconds] =
    ISO_8601.exec(text) ?? [];
  return { year, month, day, hour, minute, second, fraction, sign, hours, minutes, seconds };
}

// Returns the parts of a date with a full year, a month's number and an hour from 0 to 23.
function numericFields(parts /*: Values */, firstYear /*: number | undefined */) /*: Values */ {
  const { shortYear, monthName, clockHour, half, ...fields } = parts;
  const months = "january february march april may june july august september october november december";
  if (shortYear && firstYear) {
    fields.year = firstYear + ((Number(shortYear) + 100 - (firstYear % 100)) % 100);
  } else if (shortYear) {
    const [first, last] = AMBIGUOUS_YEARS;
    const year = 2000 + Number(shortYear);
    if (year < first) fields.year = year;
    else fields.year = year > last ? year - 100 : undefined;
  }
  if (monthName) {
    const written = monthName.toLowerCase();
    fields.month = 1 + months.split(" ").findIndex((m) => written === m || written === m.slice(0, 3));
  }
  if (clockHour) fields.hour = (clockHour % 12) + (half?.toLowerCase() === "pm" ? 12 : 0);
  return { year: 1900, month: 1, ...fields, day: Number(fields.day ?? 1) };
}

// Returns a clock's reading as milliseconds since 1970 plus microseconds, and its offset from UTC.
// Returns null for a day or time that does not exist.
function toMoment(fields /*: Values */) {
  const { year, month, day, hour = 0, minute = 0, second = 0, fraction = "" } = fields;
  const { sign, hours = 0, minutes = 0, seconds = 0 } = fields;
  const two = (part /*: Value */) => String(part).padStart(2, "0");
  const clock = `${year}-${two(month)}-${two(day)}T${two(hour)}:${two(minute)}:${two(second)}`;
  const date = new Date(`${clock}Z`);
  const offset = hours * 3600e3 + minutes * 60e3 + seconds * 1e3;
  // Date would roll 30 February over into March.
  if (!date.toJSON()?.startsWith(clock) || year < 1 || offset >= 86400e3) return null;
  return {
    milliseconds: date.getTime(),
    microseconds: Number(fraction.slice(0, 6).padEnd(6, "0")),
    offset: sign === "-" ? -offset : offset,
  };
}

// Returns a cell as text, or "" if it is missing. Numbers and booleans are spelt as in training.
function cellText(row /*: Cells */, name /*: string */) /*: string */ {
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
function trim(text /*: string */, characters /*: string */) /*: string */ {
  let start = 0;
  let end = text.length;
  while (start < end && characters.includes(text.charAt(start))) start++;
  while (end > start && characters.includes(text.charAt(end - 1))) end--;
  return text.slice(start, end);
}

// Returns whether a value is null, undefined, NaN or an invalid Date.
function isMissing(value /*: Value */) /*: boolean */ {
  return value === null || value === undefined || Number.isNaN(value.valueOf());
}

// Returns whether a reader gave a category that training never saw.
function isUnseen(name /*: string */, value /*: Value */) /*: boolean */ {
  return value !== null && CATEGORIES.get(name)?.has(value) === false;
}

// Returns a value in quotes, for a message.
function quote(value /*: unknown */) /*: string */ {
  return JSON.stringify(String(value));
}

// Returns a reader that always gets these options.
function partial(reader /*: (row: Cells, name: string, options: Options) => Value */, options /*: Options */) {
  return (row /*: Cells */, name /*: string */) => reader(row, name, options);
}

// Returns a regular expression that matches only a whole text.
function whole(pattern /*: string */, flags = "") /*: RegExp */ {
  return new RegExp(`^(?:${pattern})$`, flags);
}
