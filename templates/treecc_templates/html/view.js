// Draws the picture. In a large one, only the nodes inside the window get an element.

const LEAST_SCALE = 0.15, MOST_SCALE = 3, MARGIN = 20;

const viewport = byId("viewport"), world = byId("world");
const camera = { x: 0, y: 0, scale: 1 };
const elements = new Map();
let picture, selected = root, highlighted = new Set(), matches = new Set();

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const edgeText = (node) => [node.edge, node.note].filter(Boolean).join(" ");

function nodeElement(node) {
  const bar = element("div", "bar");
  for (const [colour, share] of node.bar) {
    bar.appendChild(element("i")).style.cssText = `width: ${100 * share}%; background: ${colour}`;
  }
  const card = element("div", "card", element("b", "", node.title), element("span", "", node.detail));
  if (node.bar.length) card.append(bar);
  card.append(element("span", "", node.mix));
  if (!node.isLeaf) card.append(element("div", "more"));
  card.title = [node.title, node.mix].filter(Boolean).join("\n");
  card.style.cssText = `width: ${CARD_WIDTH}px; background: ${node.fill}`;
  if (node.isLeaf) card.style.borderColor = node.colour;
  const label = element("span", "", element("span", "", node.shortEdge), element("em", "", node.note));
  label.title = edgeText(node);
  const kind = node.isLeaf ? "leaf" : node.cut ? "split cut" : "split";
  const item = element("div", `node ${kind}`, card);
  if (node.parent) item.prepend(element("div", "edge", label));
  item.id = `node-${node.id}`;
  item.dataset.node = node.id;
  item.setAttribute("role", "treeitem");
  item.setAttribute("aria-level", node.depth + 1);
  return world.appendChild(item);
}

function update(item, node) {
  item.style.cssText = `left: ${node.left}px; top: ${node.y - CARD_HEIGHT / 2}px;
    width: ${node.x - node.left + CARD_WIDTH}px; height: ${CARD_HEIGHT}px`;
  item.classList.toggle("on-path", highlighted.has(node));
  item.classList.toggle("match", matches.has(node));
  item.setAttribute("aria-selected", node === selected);
  if (node.children.length) item.setAttribute("aria-expanded", node.isOpen);
  if (!node.isLeaf) item.querySelector(".more").textContent = node.cut || (node.isOpen ? "−" : "+");
}

function draw() {
  const { x, y, scale } = camera;
  const left = -x / scale, right = left + viewport.clientWidth / scale;
  const top = -y / scale - ROW_HEIGHT, bottom = (viewport.clientHeight - y) / scale + ROW_HEIGHT;
  const whole = !picture.isLarge;
  const drawn = new Set(), links = [], route = [];
  for (const node of picture.placed) {
    if (!whole && node !== selected && (node.x + 2 * CARD_WIDTH < left || node.left > right)) continue;
    if (showsChildren(node)) {
      const first = node.children[0], last = node.children.at(-1);
      if (whole || (first.y < bottom && last.y > top)) {
        links.push(`M${node.x} ${node.y}H${first.left}M${first.left} ${first.y}V${last.y}`);
      }
    }
    if (node.parent && highlighted.has(node)) {
      route.push(`M${node.parent.x} ${node.parent.y}H${node.left}V${node.y}H${node.x}`);
    }
    if (whole || node === selected || (node.y > top && node.y < bottom)) {
      drawn.add(node);
      links.push(`M${node.left} ${node.y}H${node.x}`);
    }
  }
  for (const [node, item] of elements) {
    if (!drawn.has(node)) item.remove(), elements.delete(node);
  }
  for (const node of drawn) {
    if (!elements.has(node)) elements.set(node, nodeElement(node));
    update(elements.get(node), node);
  }
  byId("links").setAttribute("d", links.join(""));
  byId("route").setAttribute("d", route.join(""));
  world.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
}

/** Lays the tree out again, keeping `anchor` where it is on the screen. */
function rearrange(anchor = root) {
  const { x = 0, y = 0 } = anchor;
  picture = layOut();
  camera.x += (x - anchor.x) * camera.scale;
  camera.y += (y - anchor.y) * camera.scale;
}

function pan(dx, dy) {
  camera.x += dx;
  camera.y += dy;
  draw();
}

function zoom(factor, x = viewport.clientWidth / 2, y = viewport.clientHeight / 2) {
  const scale = Math.min(MOST_SCALE, Math.max(LEAST_SCALE, camera.scale * factor));
  const growth = scale / camera.scale - 1;
  camera.scale = scale;
  pan((camera.x - x) * growth, (camera.y - y) * growth);
}

/** Shows the whole picture or, if that would be smaller than `leastScale`, its root. */
function fit(leastScale = LEAST_SCALE) {
  const width = viewport.clientWidth - 2 * MARGIN, height = viewport.clientHeight - 2 * MARGIN;
  const fitting = Math.min(1.2, width / picture.width, height / picture.height);
  const scale = (camera.scale = Math.max(fitting, leastScale));
  const middle = picture.height * scale > height + 1 ? root.y : picture.height / 2;
  camera.x = MARGIN + Math.max(0, width - picture.width * scale) / 2;
  camera.y = viewport.clientHeight / 2 - middle * scale;
  if (picture.isLarge) camera.y = MARGIN;
  draw();
}

function scrollTo(node) {
  const shift = (start, end, size) =>
    start < MARGIN ? MARGIN - start : Math.min(0, size - MARGIN - end);
  const screenX = (x) => camera.x + x * camera.scale, screenY = (y) => camera.y + y * camera.scale;
  pan(
    shift(screenX(node.left), screenX(node.x + CARD_WIDTH), viewport.clientWidth),
    shift(screenY(node.y - ROW_HEIGHT), screenY(node.y + ROW_HEIGHT), viewport.clientHeight),
  );
}

/** Makes `node` the current one, and lists the tests that lead to it. */
function select(node) {
  const path = pathTo(node);
  selected = node;
  highlighted = new Set(node === root ? [] : path);
  viewport.setAttribute("aria-activedescendant", `node-${node.id}`);
  byId("selected").textContent = `Path to ${node.detail}`;
  byId("selected").parentElement.hidden = node === root;
  byId("path").replaceChildren(
    ...path.slice(1).map((step) => element("li", "", element("b", "", step.parent.title), " is ", edgeText(step))),
  );
}

function reveal(node) {
  for (const step of pathTo(node.parent)) step.isOpen = true;
  rearrange();
  select(node);
  scrollTo(node);
}
