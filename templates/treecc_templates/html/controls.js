// The mouse, the keyboard, the buttons and the search box.

const ZOOM_STEP = 1.25, PAN_STEP = 80, DRAG_DISTANCE = 4, READABLE_SCALE = 0.68;

function toggle(node) {
  node.isOpen = !node.isOpen;
  rearrange(node);
  select(node);
  if (showsChildren(node)) scrollTo(node.children[node.children.length >> 1]);
  scrollTo(node);
}

function openAll(isOpen) {
  for (const node of nodes) node.isOpen = isOpen;
  rearrange();
  if (!isOpen) select(root);
  fit(picture.isLarge ? READABLE_SCALE : LEAST_SCALE);
}

function moveInColumn(step) {
  const column = picture.placed.filter((node) => node.depth === selected.depth);
  reveal(column[column.indexOf(selected) + step] ?? selected);
}

let drag = null, wasDragged = false;
viewport.addEventListener("pointerdown", (event) => {
  drag = event.button === 0 ? event : null;
  wasDragged = false;
});
addEventListener("pointermove", (event) => {
  if (!drag || !event.buttons || event.pointerId !== drag.pointerId) return;
  const dx = event.clientX - drag.clientX, dy = event.clientY - drag.clientY;
  if (!wasDragged && Math.hypot(dx, dy) < DRAG_DISTANCE) return;
  drag = event;
  wasDragged = true;
  pan(dx, dy);
});
addEventListener("pointerup", () => (drag = null));
viewport.addEventListener("click", (event) => {
  const item = event.target.closest(".node");
  if (item && !wasDragged) toggle(nodeWithId.get(Number(item.dataset.node)));
});
viewport.addEventListener("wheel", (event) => {
  event.preventDefault();
  const { left, top } = viewport.getBoundingClientRect();
  zoom(Math.exp(-event.deltaY / 500), event.clientX - left, event.clientY - top);
}, { passive: false });

const KEYS = {
  ArrowLeft: () => reveal(selected.parent ?? root),
  ArrowRight: () => reveal(selected.children[0] ?? selected),
  ArrowUp: () => moveInColumn(-1),
  ArrowDown: () => moveInColumn(1),
  Home: () => reveal(root),
  Enter: () => toggle(selected),
  " ": () => toggle(selected),
  "+": () => zoom(ZOOM_STEP),
  "=": () => zoom(ZOOM_STEP),
  "-": () => zoom(1 / ZOOM_STEP),
  0: () => fit(),
  "/": () => byId("search").focus(),
};
const SHIFTED_KEYS = {
  ArrowLeft: () => pan(PAN_STEP, 0),
  ArrowRight: () => pan(-PAN_STEP, 0),
  ArrowUp: () => pan(0, PAN_STEP),
  ArrowDown: () => pan(0, -PAN_STEP),
};
addEventListener("keydown", (event) => {
  const action = (event.shiftKey && SHIFTED_KEYS[event.key]) || KEYS[event.key];
  const isForTree = event.target === viewport || event.target === document.body;
  if (!action || !isForTree || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});

byId("expand").addEventListener("click", () => openAll(true));
byId("collapse").addEventListener("click", () => openAll(false));
byId("zoom-in").addEventListener("click", () => zoom(ZOOM_STEP));
byId("zoom-out").addEventListener("click", () => zoom(1 / ZOOM_STEP));
byId("fit").addEventListener("click", () => fit());
addEventListener("resize", draw);

let found = [], foundAt = 0;

function search(text) {
  const query = text.trim().toLowerCase();
  const id = /^(?:leaf|node|#) ?(\d+)$/.exec(query)?.[1];
  const has = (words) => words.toLowerCase().includes(query);
  const isMatch = (node) => (id && node.id === Number(id)) || has(node.title) || has(edgeText(node));
  found = query ? nodes.filter(isMatch).sort((a, b) => a.depth - b.depth) : [];
  matches = new Set(found);
  showMatch(0);
}

function showMatch(position) {
  const none = byId("search").value.trim() ? "no match" : "";
  if (found.length) reveal(found[(foundAt = (position + found.length) % found.length)]);
  else draw();
  byId("matches").textContent = found.length ? `${foundAt + 1} of ${found.length}` : none;
}

byId("search").addEventListener("input", (event) => search(event.target.value));
byId("search").addEventListener("keydown", (event) => {
  if (event.key === "Enter") showMatch(foundAt + (event.shiftKey ? -1 : 1));
  if (event.key === "Escape") viewport.focus();
});

openTop(viewport.clientWidth / READABLE_SCALE, viewport.clientHeight / READABLE_SCALE);
rearrange();
select(root);
fit(READABLE_SCALE);
