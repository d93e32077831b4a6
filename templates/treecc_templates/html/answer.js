// The parts of the form's answer that a tree and a scorecard share.

import { addFields, clearMessages, readFields } from "./fields.js";
import { byId, data, element, formatNumber, model, percent } from "./page.js";

const PROBABILITIES_SHOWN = 5;

/** Adds the fields. `predict` runs on every change, and `clear` after the form is emptied. */
export function listenToForm(predict, clear) {
  addFields();
  byId("record").addEventListener("input", predict);
  byId("record").addEventListener("reset", () => {
    clearMessages();
    showAnswer();
    clear();
  });
  byId("record").addEventListener("submit", (event) => {
    event.preventDefault();
    predict();
  });
}

/**
 * Returns the form's `entries`, the `row` that they make and what the model `explained` of it.
 * If the record cannot be read, it shows why and returns null.
 */
export function explainRecord() {
  const entries = readFields();
  const wrong = entries.filter((entry) => entry.error);
  if (wrong.length) return refuse(`correct ${namesOf(wrong, "and")}.`);
  const row = Object.fromEntries(entries.map((entry) => [entry.field.name, entry.cell]));
  try {
    return { entries, row, explained: model.explain(row) };
  } catch (error) {
    return refuse(error.message);
  }
}

function refuse(reason) {
  showAnswer(element("p", "refusal", `No answer: ${reason}`));
  return null;
}

export function showAnswer(...parts) {
  byId("answer").replaceChildren(...parts.filter(Boolean));
}

/** Creates the answer, its probabilities and any warnings. */
export function answerSummary({ entries, row, explained }) {
  const doubtful = entries.filter((entry) => entry.warning);
  return [
    answerHeading(explained.prediction),
    data.labels.length && element("p", "probabilities", probabilitiesText(row)),
    doubtful.length &&
      element("p", "notice", `Take care: training saw no such ${namesOf(doubtful, "or")}.`),
    ...data.steering.map((note) => element("p", "quiet", note)),
  ];
}

const namesOf = (entries, word) => entries.map(({ field }) => field.label).join(` ${word} `);

/** Creates the line with the answer. A number is rounded, and its tooltip has all its digits. */
function answerHeading(prediction) {
  const text = data.labels.length
    ? data.labels[model.LABELS.indexOf(prediction)]
    : formatNumber(prediction, data.unit, data.digits);
  const heading = element("strong", "prediction", `${data.target} = ${text}`);
  if (!data.labels.length) heading.title = prediction;
  return heading;
}

/** Returns the likeliest labels with their probabilities. */
function probabilitiesText(row) {
  const byLabel = model.predictProba(row);
  return model.LABELS.map((label, index) => ({ text: data.labels[index], share: byLabel[label] }))
    .filter(({ share }) => share > 0)
    .sort((a, b) => b.share - a.share)
    .slice(0, PROBABILITIES_SHOWN)
    .map(({ text, share }) => `${text}: ${percent(share)}`)
    .join(" · ");
}

/** Creates a table of two columns. Each row is the text of its heading, and a cell's contents. */
export function tableOf(className, headings, rows) {
  const head = element("tr", "", ...headings.map((text) => element("th", "", text)));
  const body = rows.map(([heading, ...cell]) =>
    element("tr", "", element("th", "", heading), element("td", "", ...cell)),
  );
  const parts = [element("thead", "", head), element("tbody", "", ...body)];
  return rows.length > 0 && element("table", className, ...parts);
}

export const typedText = (entry) => (entry.isMissing ? "missing" : entry.typed);

/** Creates the table of everything that was typed, which takes the form's place on paper. */
export function printedRecord(entries) {
  const rows = entries.map((entry) => [
    entry.field.label,
    typedText(entry),
    entry.reading && ` (read as ${entry.reading})`,
  ]);
  return tableOf("record on-paper", ["Column", "As typed"], rows);
}
