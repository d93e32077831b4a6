// The form's answer. The compiled model predicts the record; this shows where it went, and why.

import {
  answerSummary,
  explainRecord,
  listenToForm,
  printedRecord,
  showAnswer,
  tableOf,
  typedText,
} from "./answer.js";
import { jumpTo } from "./controls.js";
import { mark, reveal, select, state } from "./explorer.js";
import { codeOf } from "./fields.js";
import { byId, data, element, formatNumber, model } from "./page.js";
import { shapValuesOf } from "./shap.js";
import { pathTo, ruleOf } from "./tree.js";
import { fitPath, viewport } from "./viewport.js";

const COLUMNS_EXPLAINED = 5;
const EFFECT_DIGITS = 3;
const NEGLIGIBLE_EFFECT = 1e-4; // as a share of the largest; the trees' numbers are rounded

/** Predicts the record in the form, shows the answer, and marks its path in the shown tree. */
function predict() {
  const record = explainRecord();
  if (!record) return mark({ path: new Set() });
  const { entries, explained } = record;
  const { prediction, path } = explained;
  const ids = data.nTrees > 1 ? path[state.tree.number] : path;
  const node = state.tree.nodeWithId.get(ids.findLast((id) => state.tree.nodeWithId.has(id)));
  showAnswer(
    ...answerSummary(record),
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

function clear() {
  mark({ path: new Set() });
  select(state.tree.root);
  fitPath([state.tree.root]);
}

/** Follows the record, if there is one, through a newly shown tree. */
export function followRecord() {
  if (byId("answer")?.hasChildNodes()) predict();
}

export function setUpForm() {
  if (model) listenToForm(predict, clear);
}
