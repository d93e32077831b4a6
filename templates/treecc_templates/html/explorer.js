// What the reader is looking at: which tree, which splits are open, and what is marked.

import { showDetails } from "./details.js";
import { byId, data, element, swatch } from "./page.js";
import { layOut, openWithin, pathTo, readTree } from "./tree.js";
import { fit, fitPath, READABLE_SCALE, room, scrollTo, show, viewport } from "./viewport.js";

const FOOTNOTES_SHOWN = 12;

/**
 * The shown `tree` and its `layout`, the `open` splits, the `selected` node, the `path` of the
 * form's record, and the search's `matches`.
 */
export const state = {};

/** Shows the tree with this number, opened as far as stays readable. */
export function showTree(number) {
  const tree = readTree(data.trees.find((stored) => stored.number === number));
  const [width, height] = room().map((pixels) => pixels / READABLE_SCALE);
  const open = openWithin(tree.root, width, height);
  Object.assign(state, { tree, open, selected: tree.root, path: new Set(), matches: new Set() });
  const entries = tree.legend.map(([colour, text]) => element("li", "", swatch(colour), text));
  byId("legend").replaceChildren(...entries);
  rearrange();
  select(tree.root);
  fitPath([tree.root]);
}

/** Lays the tree out again, keeping `anchor` where it is on the screen. */
function rearrange(anchor) {
  const { tree } = state;
  state.layout = layOut(tree.root, state.open);
  show(state.layout, state, anchor);
  const footnotes = footnotesOf(state.layout).slice(0, FOOTNOTES_SHOWN);
  const notes = [`${tree.heading}: ${tree.caption}.`, ...tree.notes, ...footnotes];
  byId("notes").replaceChildren(...notes.map((note) => element("p", "", note)));
}

/** Returns the footnotes of the nodes that are visible in a layout. */
export function footnotesOf(layout) {
  const shown = state.tree.nodes.filter((node) => node.footnote && layout.placeOf.has(node));
  return shown.map((node) => node.footnote);
}

/** Sets any of `selected`, `path` and `matches`, and redraws. */
export function mark(marks) {
  Object.assign(state, marks);
  show(state.layout, state);
}

/** Selects a node, and shows its details. */
export function select(node) {
  mark({ selected: node });
  viewport.setAttribute("aria-activedescendant", `node-${node.id}`);
  showDetails(node);
}

/** Opens the splits above `node`, so that it is visible. */
export function reveal(node) {
  if (state.layout.placeOf.has(node)) return;
  for (const split of pathTo(node.parent)) state.open.add(split);
  rearrange(state.selected);
}

/** Selects a node, and opens or closes it if it is a split. */
export function toggle(node) {
  select(node);
  if (!node.children.length) return;
  const opens = !state.open.delete(node);
  if (opens) state.open.add(node);
  rearrange(node);
  if (opens) scrollTo(node.children[Math.floor(node.children.length / 2)]);
  scrollTo(node);
}

export function expandAll() {
  state.open = new Set(state.tree.nodes);
  rearrange();
  fit();
}

export function collapseAll() {
  select(state.tree.root);
  state.open = new Set();
  rearrange();
  fit();
}
