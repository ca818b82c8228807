// One graph as a tree of items: scopes, which have `children`, and nodes.

const MOST_SHOWN_AT_FIRST = 24;

const namesOf = (weight) => [weight.name, ...(weight.variables ?? [])];

// The ops of one layer may all have its name, and are then labelled by their kinds.
const hasLayersName = (node) => !node.name.endsWith(node.label);

function buildTree(graph) {
  const scopes = graph.scopes.map((scope) => ({
    ...scope,
    children: [],
    nodes: [],
    edges: new Map(),
    backEdges: new Map(),
    // Where edges cross its border.
    entry: {},
    exit: {},
  }));
  const nodes = graph.nodes.map((node, index) => ({ ...node, index, uses: [], twins: [] }));
  for (const scope of scopes) scope.parent = scopes[scope.parent];
  for (const node of nodes) {
    Object.assign(node, { nodes: [node], parent: scopes[node.scope] });
    node.operands = node.operands.map((operand, index) => ({
      ...operand,
      index,
      user: node,
      source: nodes[operand.node],
      weight: graph.weights[operand.weight],
    }));
    node.weights = node.operands.map((operand) => operand.weight).filter(Boolean);
    const names = node.weights.flatMap((weight) => [...namesOf(weight), ...weight.reads]);
    node.sought = [node.name, node.op, ...names].join("\n").toLowerCase();
    for (let item = node; item.parent; item = item.parent) {
      if (item.nodes.length === 1) item.parent.children.push(item);
      item.parent.nodes.push(node);
    }
  }
  for (const operand of nodes.flatMap((node) => node.operands))
    if (operand.source) connect(operand);
  const root = scopes[0];
  root.isOpen = true;
  return { root, scopes, nodes };
}

// A node's twins are what it became, or what it came from.
function linkTrees(source, result) {
  for (const node of result.nodes) {
    node.twins = (node.sources ?? []).map((index) => source.nodes[index]);
    for (const twin of node.twins) twin.twins.push(node);
  }
}

function pathTo(item) {
  return item ? [...pathTo(item.parent), item] : [];
}

// The item itself, or the closed scope that hides it.
const shownFor = (item) => pathTo(item).find((step) => !step.isOpen) ?? item;

function shownItems(scope) {
  return scope.children.flatMap((child) => [child, ...(child.isOpen ? shownItems(child) : [])]);
}

// An edge joins two children of the innermost scope that holds both its ends. In each scope below
// that, it goes on from the entry, or to the exit.
function connect(operand) {
  operand.source.uses.push(operand);
  const [from, to] = [pathTo(operand.source), pathTo(operand.user)];
  const depth = from.findIndex((item, index) => item !== to[index]);
  const join = (edges, start, end) => {
    if (!edges.has(start)) edges.set(start, new Map());
    if (!edges.get(start).has(end)) edges.get(start).set(end, []);
    edges.get(start).get(end).push(operand);
  };
  join(from[depth - 1][operand.is_back ? "backEdges" : "edges"], from[depth], to[depth]);
  if (operand.is_back) return;
  for (const item of from.slice(depth + 1)) join(item.parent.edges, item, item.parent.exit);
  for (const item of to.slice(depth + 1)) join(item.parent.edges, item.parent.entry, item);
}

const total = (item, field) => item.nodes.reduce((sum, node) => sum + (node[field] ?? 0), 0);

// Level by level, while the picture stays small.
function openFirstScopes(root) {
  for (let level = [root], shown = root.children.length; level.length;) {
    level = level.flatMap((scope) => scope.children.filter((child) => child.children));
    shown += level.reduce((sum, scope) => sum + scope.children.length - 1, 0);
    if (shown > MOST_SHOWN_AT_FIRST && level.length > 1) return;
    for (const scope of level) setOpen(scope, true);
  }
}

function setOpen(scope, isOpen) {
  if (!scope.parent || Boolean(scope.isOpen) === isOpen) return;
  scope.isOpen = isOpen;
  for (const item of pathTo(scope)) item.layout = null;
}

function search(tree, query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return [];
  const found = tree.nodes.filter((node) => words.every((word) => node.sought.includes(word)));
  return found.sort((a, b) => (b.name === query) - (a.name === query));
}
