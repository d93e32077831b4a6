// The form. The compiled model routes the record; this shows where it went, and why.

import { jumpTo } from "./controls.js";
import { mark, reveal, select, state } from "./explorer.js";
import { placeholderOf, readField } from "./fields.js";
import { byId, data, element, percent } from "./page.js";
import { pathTo, ruleOf } from "./tree.js";
import { fitPath, viewport } from "./viewport.js";

const PROBABILITIES_SHOWN = 5;
const SUGGESTIONS_OFFERED = 1000;

const model = globalThis.treeccModel;
const controls = [];

function addField(field, index) {
  const input = element("input");
  const message = element("small", "message");
  input.placeholder = placeholderOf(field);
  message.id = `message-${index}`;
  input.setAttribute("aria-describedby", message.id);
  const label = element("label", "", element("span", "", field.label), input);
  const box = byId("fields").appendChild(element("div", "field", label, message));
  if (field.values) {
    const options = field.values.slice(0, SUGGESTIONS_OFFERED).map((text) => new Option("", text));
    box.appendChild(element("datalist", "", ...options)).id = `values-${index}`;
    input.setAttribute("list", `values-${index}`);
  }
  controls.push({ field, input, message, box });
}

function showMessage({ input, message, box }, { error, warning }) {
  message.textContent = error || warning || "";
  input.setAttribute("aria-invalid", Boolean(error));
  box.classList.toggle("error", Boolean(error));
  box.classList.toggle("warning", Boolean(warning));
}

function showAnswer(...parts) {
  byId("answer").replaceChildren(...parts.filter(Boolean));
}

function refuse(reason) {
  showAnswer(element("p", "refusal", reason));
  mark({ path: new Set() });
}

function predict() {
  const entries = controls.map((control) => {
    const read = readField(control.field, control.input.value);
    showMessage(control, read);
    return { ...read, field: control.field, typed: control.input.value };
  });
  const wrong = entries.filter((entry) => entry.error);
  if (wrong.length) return refuse(`No answer: correct ${namesOf(wrong, "and")}.`);
  const row = Object.fromEntries(entries.map((entry) => [entry.field.name, entry.cell]));
  let explained;
  try {
    explained = model.explain(row);
  } catch (error) {
    return refuse(`No answer: ${error.message}`);
  }
  const ids = data.nTrees > 1 ? explained.path[state.tree.number] : explained.path;
  const node = state.tree.nodeWithId.get(ids.findLast((id) => state.tree.nodeWithId.has(id)));
  const doubtful = entries.filter((entry) => entry.warning);
  showAnswer(
    element("strong", "prediction", `${data.target} = ${answerText(explained.prediction)}`),
    data.labels.length && element("p", "probabilities", probabilitiesText(row)),
    doubtful.length &&
      element("p", "notice", `Take care: training saw no such ${namesOf(doubtful, "or")}.`),
    ...data.steering.map((note) => element("p", "quiet", note)),
    whereItEnds(node),
    reasons(node, entries),
  );
  reveal(node);
  mark({ path: new Set(pathTo(node)) });
  select(node);
  fitPath(pathTo(node));
}

const namesOf = (entries, word) => entries.map(({ field }) => field.label).join(` ${word} `);

function answerText(prediction) {
  if (data.labels.length) return data.labels[model.LABELS.indexOf(prediction)];
  return prediction.toLocaleString("en", { maximumSignificantDigits: 10 });
}

function probabilitiesText(row) {
  const byLabel = model.predictProba(row);
  return model.LABELS.map((label, index) => ({ text: data.labels[index], share: byLabel[label] }))
    .filter(({ share }) => share > 0)
    .sort((a, b) => b.share - a.share)
    .slice(0, PROBABILITIES_SHOWN)
    .map(({ text, share }) => `${text}: ${percent(share)}`)
    .join(" · ");
}

function whereItEnds(node) {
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
  return element("p", "place", all, one, link, part);
}

/** The merged rule, beside the record's own values. */
function reasons(node, entries) {
  const entryOf = new Map(entries.map((entry) => [entry.field.label, entry]));
  const rows = ruleOf(node).map(({ term, parent }) => {
    const entry = entryOf.get(parent.title);
    const own = entry.isMissing ? "missing" : entry.typed;
    const remark = remarkOn(entry, term, node);
    const value = element("td", "", element("b", "", own), remark && element("small", "", remark));
    return element("tr", "", element("th", "", term), value);
  });
  const headings = ["Because", "This record"].map((text) => element("th", "", text));
  const head = element("thead", "", element("tr", "", ...headings));
  return rows.length && element("table", "reasons", head, element("tbody", "", ...rows));
}

/** Why a value goes this way although the rule, as written, does not take it. */
function remarkOn({ field, isMissing, isUnseen, number }, term, node) {
  if (isMissing) return /missing\)?$/.test(term) ? "" : "goes here by default";
  if (isUnseen) return "new, so goes here by default";
  const blurs = ({ title, rounding }) =>
    title === field.label && rounding && number > rounding[0] && number <= rounding[1];
  const split = pathTo(node.parent).find(blurs);
  return split && `the exact threshold is ${split.rounding[2]}`;
}

function clear() {
  for (const control of controls) showMessage(control, {});
  showAnswer();
  mark({ path: new Set() });
}

/** Follows the record, if there is one, through a newly shown tree. */
export function followRecord() {
  if (byId("answer")?.hasChildNodes()) predict();
}

export function setUpForm() {
  if (!model) return;
  data.fields.forEach(addField);
  byId("record").addEventListener("input", predict);
  byId("record").addEventListener("reset", clear);
  byId("record").addEventListener("submit", (event) => {
    event.preventDefault();
    predict();
  });
}
