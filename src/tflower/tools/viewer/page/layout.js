// Places the children of each open scope with dagre. A closed scope costs nothing.

const CARD = { width: 272, height: 48 };
const PADDING = 16;
const TITLE_HEIGHT = 34;
const RANK_GAP = 30;
const BACK_EDGE_ROOM = 48;
// dagre adds a node for each rank that an edge crosses, so it is not given the longest edges.
const MOST_RANKS_CROSSED = 8;
const MOST_EDGES = 400;

function sizeOf(item) {
  return item.isOpen ? layoutOf(item) : item.nodes ? CARD : { width: 1, height: 1 };
}

function layoutOf(scope) {
  if (scope.layout) return scope.layout;
  const items = [scope.entry, ...scope.children, scope.exit];
  const edges = edgesOf(scope, items);
  const routed = edges.filter((edge) => !edge.isFar);
  const ids = new Map(items.map((item, index) => [item, String(index)]));
  const graph = new dagre.graphlib.Graph().setGraph({
    nodesep: 24,
    edgesep: 14,
    ranksep: RANK_GAP,
  });
  for (const [item, id] of ids) {
    const { width, height } = sizeOf(item);
    graph.setNode(id, { width, height });
  }
  for (const { from, to } of [...routed, ...struts(scope, routed)])
    graph.setEdge(ids.get(from), ids.get(to), {});
  dagre.layout(graph);

  const moved = ({ x, y }) => ({ x: x + PADDING, y: y + TITLE_HEIGHT - RANK_GAP });
  for (const [item, id] of ids) {
    const { x, y, width, height } = graph.node(id);
    item.box = { ...moved({ x: x - width / 2, y: y - height / 2 }), width, height };
  }
  for (const edge of routed) {
    const { from, to } = edge;
    const bends = graph.edge(ids.get(from), ids.get(to)).points.slice(1, -1).map(moved);
    edge.points = [endOn(from, "exit", bends[0]), ...bends, endOn(to, "entry", bends.at(-1))];
  }
  const backEdges = listed(scope.backEdges).map((edge) => ({ ...edge, isBack: true }));
  scope.layout = {
    width: graph.graph().width + 2 * PADDING + (backEdges.length ? BACK_EDGE_ROOM : 0),
    height: graph.graph().height + TITLE_HEIGHT - RANK_GAP,
    edges: [...edges, ...backEdges],
  };
  return scope.layout;
}

// Edges leave a card's bottom and enter its top, spread out by where they lead.
function endOn(item, side, towards) {
  const { x, y, width, height } = item.box;
  if (item.isOpen) return { x: x + item[side].box.x, y: y + item[side].box.y };
  const [half, offset] = [width / 2, towards.x - x - width / 2];
  const spread = (half * offset) / (Math.abs(offset) + half);
  return { x: x + half + spread, y: side === "exit" ? y + height : y };
}

// Edges that are not drawn, but keep the entry above every child, and the exit below.
function struts({ entry, children, exit }, edges) {
  const [fed, used] = ["to", "from"].map((end) => new Set(edges.map((edge) => edge[end])));
  return [
    ...children.filter((child) => !fed.has(child)).map((to) => ({ from: entry, to })),
    ...children.filter((child) => !used.has(child)).map((from) => ({ from, to: exit })),
  ];
}

function listed(edges) {
  return [...edges].flatMap(([from, targets]) =>
    [...targets].map(([to, operands]) => ({ from, to, operands })),
  );
}

// Each item keeps its shortest edge out, and those that set its rank, so that it stays in place.
function edgesOf(scope, items) {
  const ranks = new Map(items.map((item) => [item, 0]));
  for (const from of items) {
    for (const to of scope.edges.get(from)?.keys() ?? []) {
      ranks.set(to, Math.max(ranks.get(to), ranks.get(from) + 1));
    }
  }
  const edges = [...scope.edges].flatMap(([from, targets]) => {
    const own = [...targets].map(([to, operands]) => ({
      from,
      to,
      operands,
      span: Math.abs(ranks.get(to) - ranks.get(from)),
    }));
    own.sort((a, b) => a.span - b.span)[0].span = 1;
    return own;
  });
  edges.sort((a, b) => a.span - b.span);
  return edges.map((edge, index) => ({
    ...edge,
    isFar: edge.span > MOST_RANKS_CROSSED || index >= MOST_EDGES,
  }));
}

// In the coordinates of the whole picture.
function boxOf(item) {
  layoutOf(pathTo(item)[0]);
  const box = { ...sizeOf(item), x: 0, y: 0 };
  for (const { box: own } of pathTo(item).slice(1)) {
    box.x += own.x;
    box.y += own.y;
  }
  return box;
}

function boxAround(boxes) {
  const least = (measure) => boxes.reduce((x, box) => Math.min(x, measure(box)), Infinity);
  const [x, y] = [least((box) => box.x) - PADDING, least((box) => box.y) - PADDING];
  const [width, height] = [
    least((box) => x - box.x - box.width),
    least((box) => y - box.y - box.height),
  ];
  return { x, y, width: PADDING - width, height: PADDING - height };
}
