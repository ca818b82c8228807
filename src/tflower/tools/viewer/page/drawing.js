// Draws the open scopes. `view` has the colouring, the selection, what was found, and the handlers.

const INSET = 12;

function drawContents(scope, view) {
  const { edges } = layoutOf(scope);
  const selection = new Set(pathTo(view.selected));
  const isSelected = (edge) =>
    [edge.from, edge.to].some((end) => selection.has(end) && !end.isOpen);
  return svg(
    "g",
    {},
    edges.map((edge) => drawEdge(edge, isSelected(edge))),
    scope.children.map((child) => drawItem(child, view)),
  );
}

function drawEdge(edge, isSelected) {
  const classes = ["edge", edge.isFar && "far", isSelected && "selected"].filter(Boolean);
  return svg("path", { class: classes.join(" "), d: edge.isFar ? arc(edge) : curve(edge.points) });
}

function curve([first, ...rest]) {
  const bends = rest.slice(0, -1).map((point, index) => {
    const next = rest[index + 1];
    return `Q${point.x} ${point.y} ${(point.x + next.x) / 2} ${(point.y + next.y) / 2}`;
  });
  return `M${first.x} ${first.y}${bends.join("")}L${rest.at(-1).x} ${rest.at(-1).y}`;
}

// Round the right side, for an edge that dagre did not route.
function arc({ from, to }) {
  const [a, b] = [from, to].map(({ box }) => ({ x: box.x + box.width, y: box.y + box.height / 2 }));
  const x = Math.max(a.x, b.x) + Math.min(160, 30 + Math.abs(b.y - a.y) / 20);
  return `M${a.x} ${a.y}C${x} ${a.y} ${x} ${b.y} ${b.x} ${b.y}`;
}

function drawItem(item, view) {
  const { x, y, width, height } = item.box;
  const classes = [
    item.children ? "item scope" : "item node",
    item.isOpen && "open",
    item === view.selected && "selected",
    !item.isOpen && view.found.has(item) && "found",
  ];
  const element = svg(
    "g",
    { class: classes.filter(Boolean).join(" "), tabindex: 0, role: "button" },
    svg("title", {}, item.name || item.label),
    item.children &&
      !item.isOpen &&
      svg("rect", { class: "behind", x: 4, y: 4, width, height, rx: 8 }),
    svg("rect", { class: "card", width, height, rx: item.family === "end" ? 18 : 8 }),
    item.isOpen ? openScopeFace(item) : item.children ? scopeFace(item, view) : nodeFace(item),
  );
  item.element = element;
  element.addEventListener("click", () => view.press(item));
  element.addEventListener("keydown", (event) => event.key === "Enter" && view.press(item));
  if (!item.children) toned(element, view.colouring.tone(item));
  return svg(
    "g",
    { transform: `translate(${x} ${y})` },
    element,
    item.isOpen && drawContents(item, view),
  );
}

// The right text is whole, and the left has the room that remains.
function line(y, left, right, isMinor) {
  const room = Math.floor((CARD.width - 2 * INSET - 6.2 * right.length - 8) / (isMinor ? 6 : 7.4));
  return [
    svg("text", { x: INSET, y, class: isMinor ? "minor" : "" }, shortened(left, room)),
    svg("text", { x: CARD.width - INSET, y, class: "minor right" }, right),
  ];
}

function nodeFace(node) {
  const shape = node.results.length ? shapeText(node.results[0]) : "";
  const amount = node.family === "layer" && node.flops ? flopsText(node.flops) : "";
  return [...line(20, node.op, shortened(shape, 16), false), ...line(37, node.label, amount, true)];
}

function amountsText(scope) {
  const [bytes, flops] = [total(scope, "bytes"), total(scope, "flops")];
  return [bytes && bytesText(bytes), flops && flopsText(flops)].filter(Boolean).join(" · ");
}

function scopeFace(scope, view) {
  // Of scopes that were merged, the outermost says most.
  const label = scope.name && scope.label.length > 20 ? scope.label.split("/")[0] : scope.label;
  const [result] = scope.nodes.at(-1).results;
  const shape = result && scope.name ? shortened(shapeText(result), 14) : "";
  return [
    ...line(18, `▸ ${label}`, shape, false),
    ...line(33, counted(scope.nodes.length, "node"), amountsText(scope), true),
    ...shares(scope, view.colouring),
  ];
}

function openScopeFace(scope) {
  const room = Math.floor((scope.box.width - 2 * INSET) / 7.4);
  return [svg("text", { x: INSET, y: 21 }, shortened(`▾ ${scope.label}`, room))];
}

// A bar of the colours inside a closed scope, in which even one node in thousands shows.
function shares(scope, colouring) {
  const counts = new Map();
  for (const tone of scope.nodes.map(colouring.tone).filter(Boolean))
    counts.set(tone, (counts.get(tone) ?? 0) + 1);
  const least = 8;
  const spare = CARD.width - 2 * INSET - least * counts.size;
  let x = INSET;
  return [...counts].map(([tone, count]) => {
    const width = least + (spare * count) / scope.nodes.length;
    x += width;
    return toned(
      svg("rect", { class: "share", x: x - width, y: 39, width: width - 1, height: 4, rx: 2 }),
      tone,
    );
  });
}
