// Starts a scorecard's page. Its form adds up a record's points, and marks its lines on the card.

import {
  answerSummary,
  explainRecord,
  listenToForm,
  printedRecord,
  showAnswer,
  tableOf,
} from "./answer.js";
import { byId, data, element, model } from "./page.js";

function addUpRecord() {
  const record = explainRecord();
  markLines(record?.explained.leaf ?? []);
  if (!record) return;
  const { reasons = [] } = record.explained;
  showAnswer(
    ...answerSummary(record),
    sumTable(record.explained),
    reasons.length && element("h3", "", "Reasons"),
    reasons.length && element("ol", "ranked", ...reasons.map((text) => element("li", "", text))),
    printedRecord(record.entries),
  );
}

/** Marks the line of each item that the record meets, given its leaf in each. */
function markLines(leaves) {
  for (const line of byId("items").querySelectorAll("tr[data-leaf]")) {
    const { item, leaf } = line.dataset;
    line.classList.toggle("met", leaves[item] === Number(leaf));
  }
}

/** Creates the sum of the base and each item's points. With several totals, it is the answer's. */
function sumTable({ prediction, leaf, points }) {
  const { base, items, decimals } = data.card;
  const label = base.length > 1 ? model.LABELS.indexOf(prediction) : 0;
  const total = base.length > 1 ? points[prediction] : points;
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  const rows = [
    ["Base", base[label]],
    ...items.map(({ name, points }, item) => [name, points[leaf[item]][label]]),
    ["Total", element("b", "total", total.toLocaleString("en", digits))],
  ];
  const heading = base.length > 1 ? `Points for ${data.labels[label]}` : "Points";
  return tableOf("reasons sum", ["Item", heading], rows);
}

byId("print").addEventListener("click", () => print());
if (model) listenToForm(addUpRecord, () => markLines([]));
