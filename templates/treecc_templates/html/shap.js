// Exact SHAP values of one record, by the method that treecc's runtime/shap.py describes.
//
// A leaf is the list of what it adds to the scores. A split has its column `c`, the positions of
// its children `to`, their shares `p` of its training rows, and the routes that `branchOf` reads.

import { data } from "./page.js";

/** Returns the number of the branch that a cell takes: a number, a category's code, or null. */
function branchOf(split, cell) {
  if (cell === null) return split.missing;
  if (split.codes) return split.codes[cell] ?? split.other;
  return split.upTo.find(([threshold]) => cell <= threshold)?.[1] ?? split.other;
}

/**
 * Adds a leaf's part to the SHAP values. For each column on the way to the leaf, `path` has the
 * share of the training rows that pass its tests, and 1 or 0 for whether the record does.
 */
function addLeaf(shapValues, leafValue, path) {
  const factor = ({ share, follows }, t) => (1 - t) * share + t * follows;
  for (const [t, weight] of data.shap.quadrature) {
    let product = leafValue * weight;
    for (const step of path.values()) product *= factor(step, t);
    if (!product) continue;
    for (const [column, step] of path) {
      shapValues[column] += ((step.follows - step.share) * product) / factor(step, t);
    }
  }
}

/** Returns how far each field's cell moved the score of a label, or the predicted number. */
export function shapValuesOf(cells, label) {
  const { hasOneScore, trees } = data.shap;
  const score = hasOneScore ? 0 : label;
  // With two labels, a single score is the log-odds of the second.
  const sign = hasOneScore && data.labels.length === 2 && label === 0 ? -1 : 1;
  const shapValues = cells.map(() => 0);
  for (const tree of trees.filter((each) => (each.score ?? score) === score)) {
    const stack = [[tree.nodes[0], new Map()]];
    while (stack.length) {
      const [node, path] = stack.pop();
      if (Array.isArray(node)) {
        addLeaf(shapValues, sign * node[tree.score === null ? score : 0], path);
        continue;
      }
      const taken = branchOf(node, cells[node.c]);
      const { share, follows } = path.get(node.c) ?? { share: 1, follows: 1 };
      node.to.forEach((child, branch) => {
        const step = { share: share * node.p[branch], follows: branch === taken ? follows : 0 };
        stack.push([tree.nodes[child], new Map(path).set(node.c, step)]);
      });
    }
  }
  return shapValues;
}
