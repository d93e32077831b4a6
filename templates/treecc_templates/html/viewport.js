// The window onto the tree, and its overview. d3-zoom handles the mouse, the wheel and touch.

import { drawBranches, drawNode, drawSketch, drawToggle } from "./drawing.js";
import { byId, clamp } from "./page.js";

const MARGIN = 18;
const MAX_SCALE = 3;
const MAX_PASSING_BRANCHES = 200;
const FULL_SCALE = 1;
export const READABLE_SCALE = 0.7;
const PATH_SCALE = 0.55;
const TEXT_SCALE = 0.35; // below it, text is noise and the tree is only sketched

export const viewport = byId("viewport");
const world = d3.select("#world");
const overview = d3.select("#overview");
const zoom = d3
  .zoom()
  .touchable(true)
  .clickDistance(4)
  .filter(isForTree)
  .constrain((transform) => centredOn(...transform.invert(middle()), transform.k))
  .on("zoom", draw)
  .on("end", ({ sourceEvent }) => sourceEvent && returnToTree());

let layout;
let marks;
let isSketched;
let lastView;

const middle = () => [viewport.clientWidth / 2, viewport.clientHeight / 2];
const currentScale = () => d3.zoomTransform(viewport).k;
const moveTo = (transform) => zoom.transform(d3.select(viewport), transform);

/** Returns the width and height that the tree may take up in the window. */
export const room = () => [viewport.clientWidth - 2 * MARGIN, viewport.clientHeight - 2 * MARGIN];

/**
 * Returns whether a gesture should pan or zoom the tree. The wheel scrolls the page instead, until
 * the tree has the focus. A pinch on a touchpad sets `ctrlKey`.
 */
function isForTree(event) {
  if (event.type !== "wheel") return !event.button;
  return event.ctrlKey || byId("browser").matches(":focus-within");
}

/** Returns the vertical scale. It is kept larger when a wide tree would become a thin line. */
function heightScale(scale) {
  return Math.max(scale, Math.min(TEXT_SCALE, room()[1] / layout.height));
}

/** Returns the transform that centres the window on a point, kept inside the picture. */
function centredOn(x, y, scale) {
  const centreY = heightScale(scale) > scale ? layout.height / 2 : clamp(y, 0, layout.height);
  return d3.zoomIdentity
    .translate(...middle())
    .scale(scale)
    .translate(-clamp(x, 0, layout.width), -centreY);
}

/** Returns the rectangle of the picture that is in the window, and the two scales. */
function view() {
  const transform = d3.zoomTransform(viewport);
  const [x, y] = transform.invert(middle());
  const [scaleX, scaleY] = [transform.k, heightScale(transform.k)];
  const [width, height] = [viewport.clientWidth / scaleX, viewport.clientHeight / scaleY];
  return { left: x - width / 2, top: y - height / 2, width, height, scaleX, scaleY };
}

/** Returns the smallest rectangle around these places' boxes and labels. */
function bounds(places) {
  const least = (measure) => places.reduce((low, p) => Math.min(low, measure(p)), Infinity);
  const left = least((place) => place.x - place.data.width / 2);
  const top = least((place) => place.y - place.data.labelHeight);
  const right = -least((place) => -place.x - place.data.width / 2);
  const bottom = -least((place) => -place.y - place.data.height);
  return { left, top, width: right - left, height: bottom - top };
}

/** Returns whether two rectangles overlap. */
const overlap = (a, b) =>
  a.left < b.left + b.width &&
  b.left < a.left + a.width &&
  a.top < b.top + b.height &&
  b.top < a.top + a.height;

/** Redraws the window: as a sketch if it is zoomed far out, and otherwise with text. */
function draw() {
  lastView = view();
  const { left, top, width, height, scaleX, scaleY } = lastView;
  world.attr("transform", `scale(${scaleX} ${scaleY}) translate(${-left} ${-top})`);
  const wantsSketch = scaleX < TEXT_SCALE;
  if (wantsSketch !== isSketched) {
    isSketched = wantsSketch;
    world.selectChildren().remove();
    if (isSketched) drawSketch(world.append("g").attr("class", "sketch"), layout, marks);
    else for (const name of ["branches", "nodes"]) world.append("g").attr("class", name);
  }
  if (!isSketched) drawWithin(lastView);
  const frame = overview.select(".window").attr("x", left).attr("y", top);
  frame.attr("width", width).attr("height", height);
}

/** Draws only the nodes and branches in the window, so that a huge tree pans quickly. */
function drawWithin(seen) {
  const isSeen = (place) => place.data === marks.selected || overlap(bounds([place]), seen);
  const places = layout.places.filter(isSeen);
  const isNear = (place) => place.parent && overlap(bounds([place, place.parent]), seen);
  // The branches of a very wide split all pass through the window, and only blacken it.
  const passing = layout.places.filter(isNear).slice(0, MAX_PASSING_BRANCHES);
  const route = [...marks.path].map((node) => layout.placeOf.get(node)).filter(Boolean);
  drawBranches(world.select(".branches"), [...new Set([...passing, ...places, ...route])])
    .classed("route", (place) => marks.path.has(place.data))
    .filter(".route")
    .raise();
  world
    .select(".nodes")
    .selectChildren()
    .data(places, (place) => place.data.id)
    .join((enter) => enter.append("g").each(drawItem))
    .attr("aria-selected", ({ data: node }) => node === marks.selected)
    .classed("on-path", ({ data: node }) => marks.path.has(node))
    .classed("match", ({ data: node }) => marks.matches.has(node));
}

/** Draws one node, with the roles that a screen reader needs. */
function drawItem(place) {
  d3.select(this)
    .call(drawNode, place)
    .call(drawToggle, place)
    .attr("id", `node-${place.data.id}`)
    .attr("role", "treeitem")
    .attr("aria-level", place.depth + 1)
    .attr("aria-expanded", place.data.children.length ? Boolean(place.children) : null);
}

function nearestPlace(x, y) {
  const distance = (place) => Math.hypot(place.x - x, place.y + place.data.height / 2 - y);
  return layout.places.reduce((best, place) => (distance(place) < distance(best) ? place : best));
}

/** Centres the window on the nearest node, if no node is in view. */
function returnToTree() {
  const seen = view();
  if (layout.places.some((place) => overlap(bounds([place]), seen))) return;
  const place = nearestPlace(seen.left + seen.width / 2, seen.top + seen.height / 2);
  moveTo(centredOn(place.x, place.y, currentScale()));
}

/** Shows a layout and its marks. The node `anchor` keeps its position on the screen. */
export function show(newLayout, newMarks, anchor) {
  const [before, after] = [layout?.placeOf.get(anchor), newLayout.placeOf.get(anchor)];
  if (newLayout !== layout || isSketched) isSketched = undefined;
  [layout, marks] = [newLayout, newMarks];
  limitZoom();
  overview.attr("viewBox", `0 0 ${layout.width} ${layout.height}`).selectChildren().remove();
  drawSketch(overview.append("g").attr("class", "sketch"), layout, marks);
  overview.append("rect").attr("class", "window").attr("vector-effect", "non-scaling-stroke");
  const [dx, dy] = before && after ? [before.x - after.x, before.y - after.y] : [0, 0];
  zoom.translateBy(d3.select(viewport), dx, dy);
}

function limitZoom() {
  zoom.scaleExtent([Math.min(scaleToFit(layout), READABLE_SCALE), MAX_SCALE]);
}

function scaleToFit({ width, height }) {
  return Math.min(FULL_SCALE, room()[0] / width, room()[1] / height);
}

/** Zooms so that the whole tree is in the window. */
export function fit() {
  moveTo(centredOn(layout.width / 2, layout.height / 2, scaleToFit(layout)));
}

/** Shows the whole tree if that is readable, or else as much of the end of `path` as is. */
export function fitPath(path) {
  if (scaleToFit(layout) >= READABLE_SCALE) return fit();
  const box = bounds(path.map((node) => layout.placeOf.get(node)));
  const scale = Math.max(scaleToFit(box), PATH_SCALE);
  const y = path.length > 1 ? box.top + box.height / 2 : room()[1] / 2 / scale;
  moveTo(centredOn(box.left + box.width / 2, y, scale));
  scrollTo(path.at(-1));
}

/** Puts a node in the middle of the window, at full size or larger. */
export function centre(node) {
  const place = layout.placeOf.get(node);
  moveTo(centredOn(place.x, place.y + node.height / 2, Math.max(currentScale(), FULL_SCALE)));
}

/** Pans no further than it takes to see all of `node`. */
export function scrollTo(node) {
  if (isSketched) return centre(node);
  const [box, seen] = [bounds([layout.placeOf.get(node)]), view()];
  const margin = MARGIN / seen.scaleX;
  const shift = (start, size) =>
    Math.max(0, seen[start] + margin - box[start]) ||
    Math.min(0, seen[start] + seen[size] - margin - box[start] - box[size]);
  zoom.translateBy(d3.select(viewport), shift("left", "width"), shift("top", "height"));
}

/** Moves the tree by this many pixels on the screen, but never to a blank view. */
export function pan(dx, dy) {
  zoom.translateBy(d3.select(viewport), dx / currentScale(), dy / currentScale());
  returnToTree();
}

/** Zooms around the selected node if it is in view, and otherwise around the middle. */
export function zoomBy(factor) {
  const [place, seen] = [layout.placeOf.get(marks.selected), view()];
  const y = place.y + place.data.height / 2;
  const point = [(place.x - seen.left) * seen.scaleX, (y - seen.top) * seen.scaleY];
  zoom.scaleBy(d3.select(viewport), factor, overlap(bounds([place]), seen) ? point : middle());
  returnToTree();
}

/** Returns the node that was clicked. In a sketch, which has no node elements, the nearest one. */
export function nodeAt(event) {
  if (isSketched) return nearestPlace(...d3.pointer(event, world.node())).data;
  const item = event.target.closest(".node");
  return item && d3.select(item).datum().data;
}

/** Lets one finger that moves vertically scroll the page. d3-zoom would take every touch. */
function leaveScrollingToThePage() {
  let start;
  let isScrolling;
  viewport.addEventListener("touchstart", ({ touches }) => {
    [start, isScrolling] = [touches[0], touches.length > 1 ? false : undefined];
  });
  viewport.addEventListener("touchmove", (event) => {
    const { clientX, clientY } = event.touches[0];
    isScrolling ??= Math.abs(clientY - start.clientY) > Math.abs(clientX - start.clientX);
    if (isScrolling) event.stopImmediatePropagation();
  });
}

/** Keeps the same point in the middle after a resize. While printing, the window has no size. */
function keepCentre() {
  if (!viewport.clientWidth) return;
  const { left, top, width, height, scaleX } = lastView;
  limitZoom();
  moveTo(centredOn(left + width / 2, top + height / 2, scaleX));
}

export function setUpViewport() {
  leaveScrollingToThePage();
  d3.select(viewport).call(zoom).on("dblclick.zoom", null);
  overview.on("click", (event) => {
    const { x, y } = nearestPlace(...d3.pointer(event));
    moveTo(centredOn(x, y, Math.max(currentScale(), READABLE_SCALE)));
  });
  new ResizeObserver(keepCentre).observe(viewport);
}
