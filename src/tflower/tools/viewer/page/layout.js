// Places the children of each open scope with dagre. A closed scope costs nothing.

const CARD = { width: 272, height: 48 };
const PADDING = 16;
const TITLE_HEIGHT = 34;
const BACK_EDGE_ROOM = 48;
// dagre adds a node for each rank that an edge crosses, so it is not given the longest edges.
const MOST_RANKS_CROSSED = 8;
const MOST_EDGES = 400;

function sizeOf(item) {
  return item.isOpen ? layoutOf(item) : CARD;
}

function layoutOf(scope) {
  if (scope.layout) return scope.layout;
  const graph = new dagre.graphlib.Graph().setGraph({ nodesep: 24, edgesep: 14, ranksep: 30 });
  const ids = new Map(scope.children.map((child, index) => [child, String(index)]));
  for (const [child, id] of ids) {
    const { width, height } = sizeOf(child);
    graph.setNode(id, { width, height });
  }
  const edges = edgesOf(scope);
  for (const edge of edges)
    if (!edge.isFar) graph.setEdge(ids.get(edge.from), ids.get(edge.to), {});
  if (ids.size) dagre.layout(graph);

  const moved = ({ x, y }) => ({ x: x + PADDING, y: y + TITLE_HEIGHT });
  for (const [child, id] of ids) {
    const { x, y, width, height } = graph.node(id);
    child.box = { ...moved({ x: x - width / 2, y: y - height / 2 }), width, height };
  }
  for (const edge of edges) {
    const route = edge.isFar ? [] : graph.edge(ids.get(edge.from), ids.get(edge.to)).points;
    edge.points = route.map(moved);
  }
  const { width = 0, height = 0 } = graph.graph();
  const backEdges = listed(scope.backEdges).map((edge) => ({ ...edge, isBack: true }));
  scope.layout = {
    width: width + 2 * PADDING + (backEdges.length ? BACK_EDGE_ROOM : 0),
    height: height + TITLE_HEIGHT + PADDING,
    edges: [...edges, ...backEdges],
  };
  return scope.layout;
}

function listed(edges) {
  return [...edges].flatMap(([from, targets]) =>
    [...targets].map(([to, operands]) => ({ from, to, operands })),
  );
}

// Each item keeps its shortest edge out, and those that set its rank, so that it stays in place.
function edgesOf(scope) {
  const ranks = new Map(scope.children.map((child) => [child, 0]));
  for (const from of scope.children) {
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
  const [width, height] = [least((box) => x - box.x - box.width), least((box) => y - box.y - box.height)];
  return { x, y, width: PADDING - width, height: PADDING - height };
}
