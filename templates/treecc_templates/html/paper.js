// The tree away from the screen: saved as a picture, and printed.

import { drawBranches, drawLines, drawNode, drawRectangle } from "./drawing.js";
import { footnotesOf, state } from "./explorer.js";
import { byId, counted, data, element, meter } from "./page.js";
import { layOut, openWithin } from "./tree.js";

const BORDER = 20;
const MIN_WIDTH = 560;
const CAPTION_FONT = "12px DejaVu Sans, Verdana, sans-serif"; // as wide as any fallback
const PRINTED_SIZE = [1080, 1250]; // scaled to A4, its text is still legible
const MAX_INDENT = 28;
// What every browser's canvas can hold.
const MAX_PNG_SIDE = 16_000;
const MAX_PNG_PIXELS = 16_000_000;
const MIN_PNG_SCALE = 0.75; // at which the smallest text is 9 pixels high

const textMeasurer = document.createElement("canvas").getContext("2d");
textMeasurer.font = CAPTION_FONT;

/** Wraps text into caption lines that are at most `width` pixels wide. */
function captionLines(text, width) {
  const lines = [""];
  for (const { segment } of new Intl.Segmenter("en", { granularity: "word" }).segment(text)) {
    const isFull = segment.trim() && textMeasurer.measureText(lines.at(-1) + segment).width > width;
    if (isFull) lines.push("");
    lines[lines.length - 1] += segment;
  }
  return lines.map((line) => ["caption", line]);
}

/** Draws the legend from `top`, wrapping at `width`, and returns the y at which it ends. */
function drawLegend(group, top, width) {
  let [x, y] = [0, top];
  for (const [colour, text] of state.tree.legend) {
    const needed = 30 + textMeasurer.measureText(text).width;
    if (x && x + needed > width) [x, y] = [0, y + 18];
    const entry = group.append("g").attr("transform", `translate(${x + 17} ${y})`);
    drawRectangle(entry, -17, 4, 12, 12, colour).attr("rx", 2);
    drawLines(entry, [["caption", text]], 0);
    x += needed;
  }
  return y + 18;
}

/** Creates an SVG that stands alone: the tree as laid out, with its heading, legend and notes. */
function pictureOf(layout) {
  const { tree } = state;
  const width = Math.max(
    layout.width,
    MIN_WIDTH,
    1.75 * textMeasurer.measureText(tree.heading).width,
  );
  const picture = d3.create("svg").attr("font-family", "Helvetica, Arial, sans-serif");
  drawRectangle(picture, 0, 0, "100%", "100%", "#ffffff");
  const page = picture.append("g").attr("transform", `translate(${BORDER} ${BORDER})`);
  const header = [["heading", tree.heading], ...captionLines(tree.caption, width)];
  const top = drawLegend(page, drawLines(page, header, 0), width) + BORDER / 2;
  const body = page
    .append("g")
    .attr("transform", `translate(${(width - layout.width) / 2} ${top})`);
  drawBranches(body.append("g"), layout.places);
  for (const place of layout.places) drawNode(body.append("g"), place);

  const nHidden = tree.nodes.filter((node) => node.isLeaf && !layout.placeOf.has(node)).length;
  const hidden = `The dashed boxes stand for ${counted(nHidden, "leaf", "leaves")} not drawn here.`;
  const notes = [...(nHidden ? [hidden] : []), ...tree.notes, ...footnotesOf(layout)];
  const lines = notes.flatMap((note) => captionLines(note, width));
  const bottom = drawLines(page, lines, top + layout.height);
  const size = [width, bottom].map((pixels) => Math.ceil(pixels) + 2 * BORDER);
  picture
    .attr("viewBox", `0 0 ${size.join(" ")}`)
    .attr("width", size[0])
    .attr("height", size[1]);
  return picture.node();
}

function download(blob, suffix) {
  const link = element("a");
  link.href = URL.createObjectURL(blob);
  link.download = `tree.${suffix}`;
  link.click();
}

const textOf = (picture) => new XMLSerializer().serializeToString(picture);

function saveSvg() {
  byId("not-saved").hidden = true;
  download(new Blob([textOf(pictureOf(state.layout))], { type: "image/svg+xml" }), "svg");
}

/** Saves the tree as a PNG, or points to SVG if it would have to shrink too far to be read. */
async function savePng() {
  const picture = pictureOf(state.layout);
  const [width, height] = [picture.width.baseVal.value, picture.height.baseVal.value];
  const scale = Math.min(
    2,
    MAX_PNG_SIDE / Math.max(width, height),
    Math.sqrt(MAX_PNG_PIXELS / (width * height)),
  );
  byId("not-saved").hidden = scale >= MIN_PNG_SCALE;
  if (scale < MIN_PNG_SCALE) return;
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(textOf(picture))}`;
  await image.decode();
  const canvas = element("canvas");
  Object.assign(canvas, { width: Math.ceil(width * scale), height: Math.ceil(height * scale) });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((blob) => download(blob, "png"));
}

/** Creates a table with an indented line for each node, which is legible at any tree size. */
function listing() {
  const table = element("table", "listing");
  for (const node of state.tree.nodes) {
    const test = node.parent
      ? [element("b", "", node.parent.title), ` ${node.edge}`]
      : ["all rows"];
    const answer =
      node.isLeaf && element("span", "outcome", node.answer, node.mark && ` (${node.mark})`);
    if (answer) Object.assign(answer.style, { background: node.fill, borderColor: node.colour });
    const branch = element("th", "", ...test, answer, node.cut && ` (${node.cut})`);
    branch.style.setProperty("--depth", Math.min(node.depth, MAX_INDENT));
    const rows = node.rows === null ? "" : counted(node.rows, "row");
    const cells = [node.name, rows, data.labels.length > 0 && meter(node.bar), node.mix];
    table.append(element("tr", "", branch, ...cells.map((cell) => element("td", "", cell))));
  }
  return table;
}

/** Prepares the tree for printing: a picture, and a listing if the picture is not whole. */
function layOutPaper() {
  const { root, nodes } = state.tree;
  const layout = layOut(root, openWithin(root, ...PRINTED_SIZE));
  const isLegible = layout.width <= 2 * PRINTED_SIZE[0];
  const isWhole = layout.places.length === nodes.length && layout.width <= PRINTED_SIZE[0];
  byId("paper").replaceChildren(...(isLegible ? [pictureOf(layout)] : []));
  if (!isWhole) byId("paper").append(element("h3", "", "Every branch"), listing());
}

export function setUpPaper() {
  byId("save-svg").addEventListener("click", saveSvg);
  byId("save-png").addEventListener("click", savePng);
  byId("print").addEventListener("click", () => print());
  addEventListener("beforeprint", layOutPaper);
}
