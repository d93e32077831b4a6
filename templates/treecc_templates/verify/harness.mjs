// Reads columns of cells as JSON from standard input and prints the model's answers, a line a row.
import { readFileSync } from "node:fs";
import * as model from "./model.mjs";

// What JSON cannot hold travels as [type, text].
const revived = (cell) => (Array.isArray(cell) ? { BigInt, Number }[cell[0]](cell[1]) : cell);

function answer(row) {
  const prediction = model.predict(row);
  const shares = model.predictProba?.(row);
  const probabilities = shares ? model.LABELS.map((label) => shares[label]) : [];
  const leaves = model.explain ? [model.explain(row).leaf].flat() : [];
  return [[typeof prediction, String(prediction)], probabilities, leaves];
}

const { columns, count } = JSON.parse(readFileSync(0, "utf8"));
for (let position = 0; position < count; position++) {
  const row = Object.fromEntries(columns.map(([name, cells]) => [name, revived(cells[position])]));
  let result;
  try {
    result = answer(row);
  } catch (error) {
    result = String(error);
  }
  console.log(JSON.stringify(result));
}
