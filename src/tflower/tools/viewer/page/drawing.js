// Draws a pane's open scopes.

const INSET = 12;

const classes = (...names) => names.filter(Boolean).join(" ");

function drawContents(scope, pane) {
  const { edges } = layoutOf(scope);
  const { selected } = pane.viewer;
  const selection = new Set(selected && !selected.isOpen ? selected.nodes : []);
  const isSelected = (edge) =>
    edge.operands.some(({ source, user }) => selection.has(source) !== selection.has(user));
  return svg(
    "g",
    {},
    edges.map((edge) => drawEdge(edge, isSelected(edge))),
    scope.children.map((child) => drawItem(child, pane)),
    edges.flatMap(edgeLabels),
  );
}

function drawEdge(edge, isSelected) {
  const { isFar, isBack, to } = edge;
  const goesOn = !to.nodes || (to.isOpen && edge.points);
  return svg("path", {
    class: classes(
      "edge",
      isFar && "far",
      isBack && "back",
      isSelected && "selected",
      !goesOn && "arrow",
    ),
    d: isBack ? arc(edge, BACK_EDGE_ROOM) : isFar ? arc(edge, 160) : curve(edge.points),
  });
}

// Which result an edge leaves from, and which operand it is, unless that is plain.
function edgeLabels({ from, to, operands, points }) {
  if (!points) return [];
  const label = (kind, { x, y }, dy, numbers) => {
    const text = shortened([...new Set(numbers)].join(","), 9);
    return svg("text", { class: kind, x: x + 6, y: y + dy }, text);
  };
  const isOneOfSeveral = ({ index, role }) =>
    !role && (index > 0 || to.operands.filter((operand) => operand.source).length > 1);
  return [
    from.results?.length > 1 && label("port", points[1], -2, operands.map(portOf)),
    to.operands &&
      operands.some(isOneOfSeveral) &&
      label(
        "operand",
        points.at(-1),
        -4,
        operands.map(({ index }) => index),
      ),
  ];
}

function curve([first, ...rest]) {
  const bends = rest.slice(0, -1).map((point, index) => {
    const next = rest[index + 1];
    return `Q${point.x} ${point.y} ${(point.x + next.x) / 2} ${(point.y + next.y) / 2}`;
  });
  return `M${first.x} ${first.y}${bends.join("")}L${rest.at(-1).x} ${rest.at(-1).y}`;
}

// Round the right side, for an edge that dagre did not route.
function arc({ from, to }, most) {
  const [a, b] = [from, to].map(({ box }) => ({ x: box.x + box.width, y: box.y + box.height / 2 }));
  const x = Math.max(a.x, b.x) + Math.min(most, 30 + Math.abs(b.y - a.y) / 20);
  return `M${a.x} ${a.y}C${x} ${a.y} ${x} ${b.y} ${b.x} ${b.y}`;
}

function drawItem(item, pane) {
  const { x, y, width, height } = item.box;
  const { selected, found, twins, colouring } = pane.viewer;
  const element = svg(
    "g",
    {
      class: classes(
        item.children ? "item scope" : "item node",
        item.isOpen && "open",
        item === selected && "selected",
        !item.isOpen && found.has(item) && "found",
        !item.isOpen && twins.has(item) && "twin",
      ),
      tabindex: item === pane.current ? 0 : -1,
      role: "button",
      ...(item.children && { "aria-expanded": Boolean(item.isOpen) }),
    },
    svg("title", {}, item.name || item.label),
    item.isOpen ? openScopeFace(item) : (item.children ? scopeFace : nodeFace)(item, colouring),
  );
  item.element = element;
  element.addEventListener("click", () => pane.press(item));
  element.addEventListener("keydown", (event) => onItemKey(event, item, pane));
  if (!item.children) toned(element, colouring.tone(item));
  // Only its title closes an open scope. The rest of it is background, like the canvas.
  const frame = item.isOpen && svg("rect", { class: `frame ${item.kind}`, width, height, rx: 8 });
  return svg(
    "g",
    { transform: `translate(${x} ${y})` },
    frame,
    element,
    item.isOpen && drawContents(item, pane),
  );
}

// The right text has up to half of the line, and the left has the room that remains.
function line(y, left, right, kind) {
  const room = CARD.width - 2 * INSET;
  const end = fitted(right, Math.max(room / 2, room - widthOf(left, kind) - 10), "minor");
  return [
    svg(
      "text",
      { x: INSET, y, class: kind },
      fitted(left, room - widthOf(end, "minor") - 10, kind),
    ),
    svg("text", { x: CARD.width - INSET, y, class: "minor right" }, end),
  ];
}

function nodeFace(node, colouring) {
  const shape = node.results.length ? shapeText(node.results[0]) : "";
  const cost = node.family === "layer" && node.flops ? flopsText(node.flops) : "";
  const amount = Number.isInteger(node.steps) ? counted(node.steps, "step") : cost;
  return [
    svg("rect", { class: "card", ...CARD, rx: node.family === "end" ? 18 : 8 }),
    ...line(20, node.op, shape, "major"),
    ...line(
      37,
      hasLayersName(node) ? node.name : node.label,
      colouring.tag?.(node) || amount,
      "minor",
    ),
  ];
}

function amountsText(scope) {
  const [bytes, flops] = [total(scope, "bytes"), total(scope, "flops")];
  return [bytes && bytesText(bytes), flops && flopsText(flops)].filter(Boolean).join(" · ");
}

function scopeFace(scope, colouring) {
  const [result] = scope.nodes.at(-1).results;
  const shape = result && scope.kind === "scope" ? shapeText(result) : "";
  // Of scopes that were merged, the outermost says most. A whole name says more than a shape.
  const fits = (...texts) => widthOf(texts.join("   "), "major") < CARD.width - 2 * INSET;
  const whole = `▸ ${scope.label}`;
  const title = fits(whole, shape) ? whole : whole.split(/\/(?![^(]*\))/)[0];
  return [
    svg("rect", { class: "behind", x: 4, y: 4, ...CARD, rx: 8 }),
    svg("rect", { class: "card", ...CARD, rx: 8 }),
    ...line(18, title, fits(title, shape) ? shape : "", "major"),
    ...line(33, counted(scope.nodes.length, "node"), amountsText(scope), "minor"),
    ...shares(scope, colouring),
  ];
}

function openScopeFace({ box: { width }, label }) {
  return [
    svg("rect", { class: "card", width, height: TITLE_HEIGHT - 6, rx: 8 }),
    svg("text", { x: INSET, y: 19 }, fitted(`▾ ${label}`, width - 2 * INSET, "major")),
  ];
}

// A bar of the colours inside a closed scope, in which even one node in thousands shows.
function shares(scope, colouring) {
  const counts = new Map();
  for (const tone of scope.nodes.map(colouring.tone).filter(Boolean))
    counts.set(tone, (counts.get(tone) ?? 0) + 1);
  const least = Math.min(8, (CARD.width - 2 * INSET) / counts.size);
  const spare = CARD.width - 2 * INSET - least * counts.size;
  let x = INSET;
  return [...counts].map(([tone, count]) => {
    const width = least + (spare * count) / scope.nodes.length;
    x += width;
    return toned(
      svg("rect", {
        class: "share",
        x: x - width,
        y: 39,
        width: Math.max(1, width - 1),
        height: 4,
        rx: 2,
      }),
      tone,
    );
  });
}
