// The form's answer. The compiled model predicts the record; this shows where it went, and why.

import { jumpTo } from "./controls.js";
import { mark, reveal, select, state } from "./explorer.js";
import { addFields, clearMessages, codeOf, readFields } from "./fields.js";
import { byId, data, element, formatNumber, model, percent } from "./page.js";
import { shapValuesOf } from "./shap.js";
import { pathTo, ruleOf } from "./tree.js";
import { fitPath, viewport } from "./viewport.js";

const PROBABILITIES_SHOWN = 5;
const COLUMNS_EXPLAINED = 5;
const EFFECT_DIGITS = 3;
const NEGLIGIBLE_EFFECT = 1e-4; // as a share of the largest; the trees' numbers are rounded

function showAnswer(...parts) {
  byId("answer").replaceChildren(...parts.filter(Boolean));
}

function refuse(reason) {
  showAnswer(element("p", "refusal", reason));
  mark({ path: new Set() });
}

/** Predicts the record in the form, shows the answer, and marks its path in the shown tree. */
function predict() {
  const entries = readFields();
  const wrong = entries.filter((entry) => entry.error);
  if (wrong.length) return refuse(`No answer: correct ${namesOf(wrong, "and")}.`);
  const row = Object.fromEntries(entries.map((entry) => [entry.field.name, entry.cell]));
  let explained;
  try {
    explained = model.explain(row);
  } catch (error) {
    return refuse(`No answer: ${error.message}`);
  }
  const { prediction, path } = explained;
  const ids = data.nTrees > 1 ? path[state.tree.number] : path;
  const node = state.tree.nodeWithId.get(ids.findLast((id) => state.tree.nodeWithId.has(id)));
  const doubtful = entries.filter((entry) => entry.warning);
  showAnswer(
    answerHeading(prediction),
    data.labels.length && element("p", "probabilities", probabilitiesText(row)),
    doubtful.length &&
      element("p", "notice", `Take care: training saw no such ${namesOf(doubtful, "or")}.`),
    ...data.steering.map((note) => element("p", "quiet", note)),
    data.shap && ensembleReasons(prediction, entries),
    destinationText(node),
    data.nTrees === 1 && treeReasons(node, entries),
    printedRecord(entries),
  );
  reveal(node);
  mark({ path: new Set(pathTo(node)) });
  select(node);
  fitPath(pathTo(node));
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

/** Creates the sentence on which node of the shown tree the record reaches, with a link to it. */
function destinationText(node) {
  const link = element("button", "link", node.name);
  link.addEventListener("click", () => {
    jumpTo(node);
    viewport.scrollIntoView({ block: "nearest" });
  });
  let ending = node.tally ? `, where ${node.tally} in training.` : ".";
  if (node.mark) ending = `, whose answer was ${node.mark}.`;
  if (!node.isLeaf) ending = node.cut ? ", and goes on below it." : ", where no branch takes it.";
  if (data.nTrees === 1) return element("p", "place", "It reaches ", link, ending);
  const verb = data.isAdditive ? "adds" : "alone answers";
  const part = node.isLeaf ? `, so that tree ${verb} ${node.answer}.` : ending;
  const all = `This is the ${data.isAdditive ? "sum" : "vote"} of ${data.nTrees} trees.`;
  const one = ` In tree ${state.tree.number}, the one shown, the record reaches `;
  return element("p", "place quiet", all, one, link, part);
}

/** Creates a table of two columns. Each row is the text of its heading, and a cell's contents. */
function tableOf(className, headings, rows) {
  const head = element("tr", "", ...headings.map((text) => element("th", "", text)));
  const body = rows.map(([heading, ...cell]) =>
    element("tr", "", element("th", "", heading), element("td", "", ...cell)),
  );
  const parts = [element("thead", "", head), element("tbody", "", ...body)];
  return rows.length > 0 && element("table", className, ...parts);
}

const typedText = (entry) => (entry.isMissing ? "missing" : entry.typed);

/** Creates the table of a leaf's rule, beside the record's own values. */
function treeReasons(node, entries) {
  const entryOf = new Map(entries.map((entry) => [entry.field.label, entry]));
  const rows = ruleOf(node).map(({ term, parent }) => {
    const entry = entryOf.get(parent.title);
    const remark = remarkOn(entry, term, node);
    return [term, element("b", "", typedText(entry)), remark && element("small", "", remark)];
  });
  return tableOf("reasons", ["Because", "This record"], rows);
}

/** Returns why a value goes this way although the rule, as it is written, does not take it. */
function remarkOn({ field, isMissing, isUnseen, value }, term, node) {
  if (isMissing) return /missing\)?$/.test(term) ? "" : "goes here by default";
  if (isUnseen) return "new, so goes here by default";
  const isWithinRounding = ({ title, rounding }) =>
    title === field.label && rounding && value > rounding[0] && value <= rounding[1];
  const split = pathTo(node.parent).find(isWithinRounding);
  return split && `the exact threshold is ${split.rounding[2]}`;
}

/** Creates the table of the columns that moved an ensemble's answer most, by SHAP value. */
function ensembleReasons(prediction, entries) {
  const label = data.labels.length ? model.LABELS.indexOf(prediction) : 0;
  const effects = shapValuesOf(entries.map(codeOf), label);
  const largest = Math.max(...effects.map(Math.abs));
  const unit = data.shap.isOnScore ? null : data.unit;
  const rows = entries
    .map((entry, column) => ({ entry, effect: effects[column] }))
    .filter(({ effect }) => Math.abs(effect) > NEGLIGIBLE_EFFECT * largest)
    .sort((a, b) => Math.abs(b.effect) - Math.abs(a.effect))
    .slice(0, COLUMNS_EXPLAINED)
    .map(({ entry, effect }) => [
      `${entry.field.label} is ${typedText(entry)}`,
      element("b", "", (effect > 0 ? "+" : "") + formatNumber(effect, unit, EFFECT_DIGITS)),
    ]);
  let moved = data.labels.length ? "probability" : "prediction";
  if (data.shap.isOnScore) moved = "score";
  if (data.labels.length) moved += ` of ${data.labels[label]}`;
  return tableOf("reasons", ["Because", `Moves the ${moved}`], rows);
}

/** Creates the table of everything that was typed, which takes the form's place on paper. */
function printedRecord(entries) {
  const rows = entries.map((entry) => [
    entry.field.label,
    typedText(entry),
    entry.reading && ` (read as ${entry.reading})`,
  ]);
  return tableOf("record on-paper", ["Column", "As typed"], rows);
}

function clear() {
  clearMessages();
  showAnswer();
  mark({ path: new Set() });
  select(state.tree.root);
  fitPath([state.tree.root]);
}

/** Follows the record, if there is one, through a newly shown tree. */
export function followRecord() {
  if (byId("answer")?.hasChildNodes()) predict();
}

export function setUpForm() {
  if (!model) return;
  addFields();
  byId("record").addEventListener("input", predict);
  byId("record").addEventListener("reset", clear);
  byId("record").addEventListener("submit", (event) => {
    event.preventDefault();
    predict();
  });
}
