// A tree's nodes, and where the visible ones go.

import { data, sum } from "./page.js";

const GAP = 14;
const BRANCH_HEIGHT = 40;
const TOGGLE_HEIGHT = 12;

export const textHeight = (lines) => sum(lines.map(([style]) => data.styles[style].height));

/** Turns the list that treecc wrote for a node into an object with named fields. */
function readNode(row) {
  const [id, depth, isLeaf, rows, title, answer, tally, edge, term, footnote, ...look] = row;
  const [lines, label, width, labelWidth, colour, fill, branchWidth, bar] = look;
  const textsOf = (style) => lines.filter((line) => line[0] === style).map((line) => line[1]);
  return {
    ...{ id, depth, isLeaf, rows, title, answer, tally, edge, term, footnote },
    ...{ lines, label, width, labelWidth, colour, fill, branchWidth, bar },
    name: `${isLeaf ? "leaf" : "node"} ${id}`,
    mix: textsOf("mix").join(" · "),
    mark: textsOf("mark").join(),
    cut: textsOf("cut").join(),
    height: textHeight(lines) + 2 * data.padding,
    labelHeight: textHeight(label) + 4,
    children: [],
  };
}

/** Links the nodes of a stored tree, which lists them in preorder, to their parents. */
export function readTree(stored) {
  const nodes = stored.nodes.map(readNode);
  const latestAtDepth = [];
  for (const node of nodes) {
    Object.assign(node, stored.splits[node.id]);
    node.parent = latestAtDepth[node.depth - 1];
    node.parent?.children.push(node);
    latestAtDepth[node.depth] = node;
  }
  const nodeWithId = new Map(nodes.map((node) => [node.id, node]));
  return { ...stored, nodes, nodeWithId, root: nodes[0] };
}

/** Returns the nodes from the root down to `node`. */
export function pathTo(node) {
  const path = [];
  for (let step = node; step; step = step.parent) path.push(step);
  return path.reverse();
}

/**
 * Returns the last branch on each column on the way to `node`. Its term covers the earlier ones.
 */
export function ruleOf(node) {
  const branches = pathTo(node).slice(1);
  return [...new Map(branches.map((branch) => [branch.parent.title, branch])).values()];
}

/** Lays out the nodes under the `open` splits. A place has a node's centre x and its top y. */
export function layOut(root, open) {
  const room = (place) => Math.max(place.data.width, place.data.labelWidth);
  const tidy = d3
    .tree()
    .nodeSize([1, 1])
    .separation((left, right) => (room(left) + room(right)) / 2 + GAP);
  const hierarchy = d3.hierarchy(root, (node) => (open.has(node) ? node.children : null));
  const places = tidy(hierarchy).descendants();
  const levels = [];
  let left = 0;
  let right = 0;
  for (const place of places) {
    levels[place.depth] ??= { label: 0, box: 0 };
    const level = levels[place.depth];
    level.label = Math.max(level.label, place.data.labelHeight);
    level.box = Math.max(level.box, place.data.height);
    left = Math.min(left, place.x - room(place) / 2);
    right = Math.max(right, place.x + room(place) / 2);
  }
  let bottom = -BRANCH_HEIGHT;
  for (const level of levels) {
    level.top = bottom + BRANCH_HEIGHT;
    bottom = level.top + level.label + level.box;
  }
  for (const place of places) {
    const { top, label } = levels[place.depth];
    Object.assign(place, { x: place.x - left, y: top + label, levelTop: top });
  }
  const placeOf = new Map(places.map((place) => [place.data, place]));
  return { places, placeOf, width: right - left, height: bottom + TOGGLE_HEIGHT };
}

/** Returns the splits to open, most rows first, so that the picture stays within this size. */
export function openWithin(root, width, height) {
  const open = new Set([root]);
  const waiting = [...root.children];
  const fits = () => {
    const layout = layOut(root, open);
    return layout.width <= width && layout.height <= height;
  };
  if (!fits()) return open;
  while (waiting.length) {
    const node = waiting.sort((a, b) => b.rows - a.rows).shift();
    if (!node.children.length) continue;
    open.add(node);
    if (fits()) waiting.push(...node.children);
    else open.delete(node);
  }
  return open;
}
