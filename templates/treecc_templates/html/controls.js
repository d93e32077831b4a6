// Clicks, keys, buttons, the search box and the links from the segments.

import { collapseAll, expandAll, mark, reveal, select, state, toggle } from "./explorer.js";
import { byId } from "./page.js";
import { centre, fit, nodeAt, pan, scrollTo, viewport, zoomBy } from "./viewport.js";

const ZOOM_STEP = 1.3;
const PAN_STEP = 80;

/** Selects a node, and pans only as far as it takes to see it. */
function stepTo(node) {
  if (!node) return;
  reveal(node);
  select(node);
  scrollTo(node);
}

/** Selects a node, and puts it in the middle of the window. */
export function jumpTo(node) {
  reveal(node);
  select(node);
  centre(node);
}

/** Selects the node `step` places to the right of the selected one, at the same depth. */
function stepAlongLevel(step) {
  const level = state.layout.places.filter((place) => place.depth === state.selected.depth);
  stepTo(level[level.findIndex((place) => place.data === state.selected) + step]?.data);
}

const KEYS = {
  ArrowUp: () => stepTo(state.selected.parent),
  ArrowDown: () => stepTo(state.selected.children[0]),
  ArrowLeft: () => stepAlongLevel(-1),
  ArrowRight: () => stepAlongLevel(1),
  Home: () => stepTo(state.tree.root),
  Enter: () => toggle(state.selected),
  " ": () => toggle(state.selected),
  "+": () => zoomBy(ZOOM_STEP),
  "=": () => zoomBy(ZOOM_STEP),
  "-": () => zoomBy(1 / ZOOM_STEP),
  0: fit,
  "/": () => byId("search").focus(),
};
const SHIFTED_KEYS = {
  ArrowLeft: () => pan(PAN_STEP, 0),
  ArrowRight: () => pan(-PAN_STEP, 0),
  ArrowUp: () => pan(0, PAN_STEP),
  ArrowDown: () => pan(0, -PAN_STEP),
};
const BUTTONS = {
  expand: expandAll,
  collapse: collapseAll,
  "zoom-in": () => zoomBy(ZOOM_STEP),
  "zoom-out": () => zoomBy(1 / ZOOM_STEP),
  fit,
};

function onKey(event) {
  const action = (event.shiftKey && SHIFTED_KEYS[event.key]) || KEYS[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

/** Selects or opens the clicked node. Only a click on the sign under a box closes it. */
function onClick(event) {
  const node = nodeAt(event);
  if (!node) return;
  const isClosed = node.children.length > 0 && !state.open.has(node);
  if (isClosed || event.target.closest(".toggle")) toggle(node);
  else stepTo(node);
}

/** Returns the nodes that match a search: the one with that id, then others from the top down. */
function find(text) {
  const query = text.trim().toLowerCase();
  const id = /^(?:leaf|node|#)? *(\d+)$/.exec(query)?.[1];
  const numbered = id && state.tree.nodeWithId.get(Number(id));
  const has = (words) => words.toLowerCase().includes(query);
  const worded = state.tree.nodes.filter((node) => query && (has(node.title) || has(node.edge)));
  return new Set([numbered, ...worded.sort((a, b) => a.depth - b.depth)].filter(Boolean));
}

/** Jumps to the match at `position`, wrapping around, and shows its number. */
function showMatch(position) {
  const found = [...state.matches];
  const index = (position + found.length) % found.length;
  if (found.length) jumpTo(found[index]);
  const none = byId("search").value.trim() ? "no match" : "";
  byId("matches").textContent = found.length ? `${index + 1} of ${found.length}` : none;
}

/** Marks the nodes that match the search box, and jumps to the first. */
export function search() {
  mark({ matches: find(byId("search").value) });
  showMatch(0);
}

function onSearchKey(event) {
  if (event.key === "Escape") viewport.focus();
  if (event.key !== "Enter") return;
  const position = [...state.matches].indexOf(state.selected);
  showMatch(position < 0 ? 0 : position + (event.shiftKey ? -1 : 1));
}

/** Shows a segment's leaf, and gives the tree the focus so that the keys work on it. */
function followLink(event, leaf) {
  event.preventDefault(); // following the link itself would take the focus away again
  byId("explorer").scrollIntoView();
  jumpTo(leaf);
  viewport.focus({ preventScroll: true });
}

/** Makes each segment's link jump to its leaf, and the button show the hidden segments. */
function setUpSegments() {
  for (const link of document.querySelectorAll("a[data-leaf]")) {
    const leaf = state.tree.nodeWithId.get(Number(link.dataset.leaf));
    if (leaf) link.addEventListener("click", (event) => followLink(event, leaf));
    else link.removeAttribute("href");
  }
  byId("more-segments")?.addEventListener("click", ({ currentTarget }) => {
    for (const row of document.querySelectorAll(".segment")) row.hidden = false;
    currentTarget.remove();
  });
}

export function setUpControls() {
  viewport.addEventListener("keydown", onKey);
  viewport.addEventListener("click", onClick);
  for (const [id, action] of Object.entries(BUTTONS)) byId(id).addEventListener("click", action);
  byId("search").addEventListener("input", search);
  byId("search").addEventListener("keydown", onSearchKey);
  setUpSegments();
}
