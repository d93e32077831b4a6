// The functions that walk, add up and explain trees in JavaScript.
// TypeScript keeps the types that are written in comments here, and JavaScript drops them.

// Each program defines these for itself, or takes them from readers.js.
let BASE_SCORES, COSTS, CUTOFFS, DIVISOR, LABELS, SLOTS;
let CHILDREN, CODES, CUTS, MISSING_CHILDREN, SPLIT_IDS, SPLIT_INPUTS, STARTS;
let COLUMN_NAMES, LEAF_IDS, LEAF_OUTCOMES, OUTCOMES, THRESHOLD_TEXTS;
let NODES, isMissing, read, trees;

// -----------------------------------------------------------------------------------------------

// Returns what `trees` does, unless a row's path tests a bad or an absent cell.
function leavesDespiteBadCells(row /*: Cells */) /*: Leaf[] */ {
  const readable = COLUMN_NAMES.map((name) => {
    try {
      read(row, name);
      return [name, row[name]];
    } catch {
      return [name, null];
    }
  });
  const leaves = trees(Object.fromEntries(readable));
  leaves.forEach(([, leaf], position) => {
    for (const node of retrace(leaf, NODES[position]).path.slice(1)) {
      const [, , name] = NODES[position].get(node)/*:: ! */;
      read(row, name); // which throws the error, if this is such a cell
    }
  });
  return leaves;
}

// Follows the tables from a root, and returns the outcome and the id of the leaf.
// `values` keeps the cells that have been read, and `splits` collects the splits passed.
function walk(node /*: number */, row /*: Cells */, values /*: Value[] */, splits /*:: ?: number[] */) /*: Leaf */ {
  // A negative node is the leaf at position ~node.
  while (node >= 0) {
    splits?.push(node);
    const input = SPLIT_INPUTS[node];
    const name = COLUMN_NAMES[input];
    if (values[input] === undefined) values[input] = read(row, name);
    let value = values[input];
    if (isMissing(value)) {
      node = MISSING_CHILDREN[node];
      continue;
    }
    const codes = CODES.get(name);
    if (codes) value = codes.get(value) ?? -1;
    // A binary search for the first cut that the value does not exceed.
    let first = STARTS[node];
    let last = STARTS[node + 1] - 1;
    while (first < last) {
      const middle = (first + last) >> 1;
      if (value <= CUTS[middle]) last = middle;
      else first = middle + 1;
    }
    node = CHILDREN[first];
  }
  return [OUTCOMES[LEAF_OUTCOMES[~node]], LEAF_IDS[~node]];
}

// Returns each category's position.
function numbered(categories /*: Value[] */) /*: Map<Value, number> */ {
  return new Map(categories.map((value, code) => [value, code]));
}

// Returns the scores. Each tree adds its leaf's value to one of them.
function addUp(leaves /*: Leaf[] */) /*: number[] */ {
  const scores = [...BASE_SCORES];
  leaves.forEach(([value], position) => {
    scores[SLOTS[position % SLOTS.length]] += value;
  });
  return scores.map((score) => score / DIVISOR);
}

// Returns the scores. Each leaf has a value to add to every one of them.
function addUp__every_score(leaves /*: Leaf[] */) /*: number[] */ {
  return BASE_SCORES.map((base, slot) => {
    return leaves.reduce((sum, [values]) => sum + values[slot], base) / DIVISOR;
  });
}

// Returns probabilities. For the scores 0 and s, this is the logistic function.
function softmax(scores /*: number[] */) /*: number[] */ {
  const highest = Math.max(...scores);
  return shares(scores.map((score) => Math.exp(score - highest)));
}

// Returns each amount divided by the total.
function shares(amounts /*: number[] */) /*: number[] */ {
  const total = amounts.reduce((sum, amount) => sum + amount);
  return amounts.map((amount) => amount / total);
}

// Returns the expected cost of missing each label.
function applyCosts(probabilities /*: number[] */) /*: number[] */ {
  return probabilities.map((share, label) => share * COSTS[label]);
}

// Ranks the labels. The first to reach its cut-off wins, and one that is short of it loses.
function applyCutoffs(probabilities /*: number[] */) /*: number[] */ {
  const ranks = [...probabilities];
  for (let label = 0; label < ranks.length; label++) {
    const cutoff = CUTOFFS[label];
    if (cutoff === null) continue;
    if (ranks[label] >= cutoff) {
      ranks[label] = Infinity;
      break;
    }
    ranks[label] = -1;
  }
  return ranks;
}

// Returns the position of the highest score. A tie goes to the first.
function firstHighest(scores /*: number[] */) /*: number */ {
  return scores.indexOf(Math.max(...scores));
}

// Returns the position of the highest score. A tie goes to the last.
function lastHighest(scores /*: number[] */) /*: number */ {
  return scores.lastIndexOf(Math.max(...scores));
}

// Returns the score that is the prediction.
function lastScore(scores /*: number[] */) /*: number */ {
  return scores[scores.length - 1];
}

// Returns the prediction of a model whose score is log(prediction).
function expScore(scores /*: number[] */) /*: number */ {
  return Math.exp(scores[0]);
}

// Returns the prediction of a model whose score is log(1 + prediction).
function expm1Score(scores /*: number[] */) /*: number */ {
  return Math.expm1(scores[0]);
}

// Returns an object from each label to its probability.
function byLabel(probabilities /*: number[] */) /*: Probabilities */ {
  const entries = LABELS.map((label, position) => [label, probabilities[position]]);
  return Object.fromEntries(entries);
}

// Returns the ids of the nodes from the root to a leaf, and the tests between them.
function retrace(leaf /*: number */, nodes /*: Nodes */) {
  const path = [leaf];
  const tests /*: string[] */ = [];
  for (let node = nodes.get(leaf); node; node = nodes.get(node[0])) {
    const [parent, condition] = node;
    path.push(parent);
    tests.push(condition);
  }
  return { leaf, path: path.reverse(), tests: tests.reverse() };
}

// Returns the ids of the nodes from a root to the row's leaf, and the tests between them.
function retraceWalk(root /*: number */, row /*: Cells */, values /*: Value[] */) {
  const splits /*: number[] */ = [];
  const [, leaf] = walk(root, row, values, splits);
  const tests = splits.map((split) => {
    const input = SPLIT_INPUTS[split];
    const thresholds = CUTS.slice(STARTS[split], STARTS[split + 1] - 1);
    return describe(COLUMN_NAMES[input], values[input], thresholds);
  });
  return { leaf, path: [...splits.map((split) => SPLIT_IDS[split]), leaf], tests };
}

// Returns, as text, the test that a value passes at a split.
function describe(name /*: string */, value /*: Value */, thresholds /*: number[] */) /*: string */ {
  if (isMissing(value)) return `${name} is missing`;
  const codes = CODES.get(name);
  if (codes) return codes.has(value) ? `${name} = ${value}` : `${name} is unseen`;
  const text = (cut /*: number */) => THRESHOLD_TEXTS.get(name)?.get(cut) ?? cut;
  const low = thresholds.filter((cut) => value > cut).pop();
  const high = thresholds.find((cut) => value <= cut);
  if (low !== undefined && high !== undefined) return `${text(low)} < ${name} <= ${text(high)}`;
  if (low !== undefined) return `${name} > ${text(low)}`;
  return high !== undefined ? `${name} <= ${text(high)}` : `${name} is not missing`;
}
