// Draws a laid-out tree as SVG. Looks are attributes, so that a saved picture needs no style sheet.

import { data } from "./page.js";

const BRANCH_COLOUR = "#b4bac2";
const SPLIT_COLOUR = "#59626d";

/** Returns the SVG path from the bottom of a node's parent to the top of the node's label. */
export function branchPath(place) {
  const { parent, x, levelTop } = place;
  const start = `M${parent.x} ${parent.y + parent.data.height}`;
  const curve = `C${parent.x} ${levelTop - 16} ${x} ${levelTop - 24} ${x} ${levelTop}`;
  return `${start}${curve}V${place.y - place.data.labelHeight}`;
}

/** Draws the branch that leads to each place, as wide as its share of the rows. */
export function drawBranches(group, places) {
  return group
    .attr("fill", "none")
    .attr("stroke", BRANCH_COLOUR)
    .selectAll("path")
    .data(places.filter((place) => place.parent))
    .join("path")
    .attr("d", branchPath)
    .attr("stroke-width", (place) => place.data.branchWidth);
}

/** Draws styled lines downwards from `top`, and returns the y at which they end. */
export function drawLines(group, lines, top, drawBar) {
  let y = top;
  for (const [name, text] of lines) {
    const style = data.styles[name];
    y += style.height;
    if (name === "bar") {
      drawBar(y - 8);
      continue;
    }
    group
      .append("text")
      .attr("class", name)
      .attr("y", y - 4)
      .attr("fill", style.fill)
      .attr("font-size", style.size)
      .attr("font-weight", style.weight)
      .attr("font-style", style.slant)
      .attr("xml:space", "preserve")
      .text(text);
  }
  return y;
}

export function drawRectangle(group, x, y, width, height, fill) {
  const shape = group.append("rect").attr("x", x).attr("y", y);
  return shape.attr("width", width).attr("height", height).attr("fill", fill);
}

/** Draws a node's box, and above it the label of the branch that leads to it. */
export function drawNode(group, place) {
  const { data: node } = place;
  const isClosed = !node.isLeaf && !place.children;
  group
    .attr("class", `node ${node.isLeaf ? "leaf" : "split"}`)
    .attr("data-node", node.id)
    .attr("text-anchor", "middle")
    .attr("transform", `translate(${place.x} ${place.y})`);
  if (place.parent) {
    const label = group.append("g").attr("class", "label");
    label.append("title").text(node.edge);
    drawLines(label, node.label, 2 - node.labelHeight);
  }
  const box = group.append("g").attr("class", "box");
  box.append("title").text(node.title);
  drawRectangle(box, -node.width / 2, 0, node.width, node.height, fillOf(place))
    .attr("class", "frame")
    .attr("rx", node.isLeaf ? 10 : 2)
    .attr("stroke", strokeOf(place))
    .attr("stroke-width", node.mark ? 3.5 : 1.4)
    .attr("stroke-dasharray", isClosed || node.cut ? "5 3" : null);
  drawLines(box, node.lines, data.padding, (y) => {
    const whole = node.width - 2 * data.padding;
    let x = -whole / 2;
    for (const [colour, share] of node.bar) {
      drawRectangle(box, x, y, share * whole, 6, colour);
      x += share * whole;
    }
  });
}

/** Draws the + or − under a split, which opens or closes it. */
export function drawToggle(group, place) {
  if (!place.data.children.length) return;
  const toggle = group.append("g").attr("class", "toggle");
  toggle.attr("transform", `translate(0 ${place.data.height + 4})`);
  toggle.append("circle").attr("r", 18).attr("fill", "transparent");
  toggle.append("circle").attr("r", 8).attr("fill", "#fff").attr("stroke", SPLIT_COLOUR);
  const sign = place.children ? "M-4 0h8" : "M-4 0h8M0 -4v8";
  toggle.append("path").attr("d", sign).attr("stroke", "#1b1f24").attr("stroke-width", 1.5);
}

/** Draws the whole tree without text, in a few elements however large the tree is. */
export function drawSketch(group, { places }, { selected, path, matches }) {
  const trace = (className, some, shape) =>
    group
      .append("path")
      .attr("class", className)
      .attr("vector-effect", "non-scaling-stroke")
      .attr("d", some.map(shape).join(""));
  const box = ({ x, y, data: { width, height } }) =>
    `M${x - width / 2} ${y}h${width}v${height}h${-width}z`;
  const link = (place) => `${branchPath(place)}V${place.y}`;
  const among = (nodes) => places.filter((place) => nodes.has(place.data));
  trace("links", places.slice(1), link);
  const byLook = Map.groupBy(places, (place) => `${fillOf(place)} ${strokeOf(place)}`);
  for (const alike of byLook.values()) {
    const [first] = alike;
    trace("boxes", alike, box).attr("fill", fillOf(first)).attr("stroke", strokeOf(first));
  }
  trace("matches", among(matches), box);
  trace("route", among(path).slice(1), link);
  trace("selection", among(new Set([selected])), box);
}

const fillOf = (place) => (place.children ? "#ffffff" : place.data.fill);

const strokeOf = (place) => (place.data.isLeaf ? place.data.colour : SPLIT_COLOUR);
