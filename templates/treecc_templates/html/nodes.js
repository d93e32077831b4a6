// The tree: which nodes are open, and where the visible ones go.

const CARD_WIDTH = 170, CARD_HEIGHT = 62, ROW_HEIGHT = 70, STEM = 20;
const WIDEST_LABEL = 220, LARGE_PICTURE = 300;

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const nodes = readNodes(data.nodes);
const root = nodes[0];
const nodeWithId = new Map(nodes.map((node) => [node.id, node]));
for (const [leaf, box] of data.cutLeaves) nodeWithId.set(leaf, nodeWithId.get(box));

function readNodes(rows) {
  const latestAtDepth = [];
  return rows.map(([id, depth, isLeaf, title, detail, edge, shortEdge, note, mix, cut, colour, fill, bar]) => {
    const parent = latestAtDepth[depth - 1];
    const node = { id, depth, isLeaf, title, detail, edge, note, mix, cut, colour, fill, bar, parent };
    node.shortEdge = shortEdge || edge;
    node.children = [];
    node.isOpen = false;
    parent?.children.push(node);
    return (latestAtDepth[depth] = node);
  });
}

/** The nodes from the root down to `node`. */
function pathTo(node) {
  const path = [];
  for (; node; node = node.parent) path.push(node);
  return path.reverse();
}

/** Opens splits from the top, for as long as the picture stays within this size. */
function openTop(width, height) {
  root.isOpen = true;
  const shown = [...root.children];
  if (shown.length * ROW_HEIGHT > height) return;
  for (const node of shown) {
    if (node.isLeaf) continue;
    node.isOpen = true;
    const picture = layOut();
    node.isOpen = picture.width <= width && picture.height <= height;
    if (node.isOpen) shown.push(...node.children);
  }
}

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `13px ${getComputedStyle(document.body).fontFamily}`;

function labelWidth(node) {
  const lines = [...node.shortEdge.split("\n"), node.note];
  const widths = lines.map((text) => ruler.measureText(text.slice(0, 60)).width);
  return Math.min(WIDEST_LABEL, Math.ceil(Math.max(...widths)));
}

/** Gives each visible node the x of its label, and the x and middle y of its card. */
function layOut() {
  const placed = [], labelWidths = [0], stack = [root];
  while (stack.length) {
    const node = stack.pop();
    placed.push(node);
    if (node.parent) {
      node.labelWidth ??= labelWidth(node) + 26;
      labelWidths[node.depth] = Math.max(labelWidths[node.depth] ?? 0, node.labelWidth);
    }
    if (node.isOpen) for (let i = node.children.length; i--; ) stack.push(node.children[i]);
  }
  const lefts = [0];
  labelWidths.forEach((width, depth) => lefts.push(lefts[depth] + width + CARD_WIDTH + STEM));
  let rows = 0;
  for (const node of placed) {
    node.left = lefts[node.depth];
    node.x = node.left + labelWidths[node.depth];
    if (!showsChildren(node)) node.y = (rows++ + 0.5) * ROW_HEIGHT;
  }
  // In a large picture, a split centred on its children would be screens away from all of them.
  const isLarge = placed.length > LARGE_PICTURE;
  for (const node of placed.filter(showsChildren).reverse()) {
    node.y = (node.children[0].y + node.children.at(isLarge ? 0 : -1).y) / 2;
  }
  return { placed, isLarge, width: lefts.at(-1) + 2 * STEM, height: rows * ROW_HEIGHT };
}

function showsChildren(node) {
  return node.isOpen && node.children.length > 0;
}
