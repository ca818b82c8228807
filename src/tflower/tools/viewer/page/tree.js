// One signature as a tree of items: scopes, which have `children`, and nodes.

const MOST_SHOWN_AT_FIRST = 24;

function buildTree(graph) {
  const scopes = graph.scopes.map((scope) => ({
    ...scope,
    children: [],
    nodes: [],
    edges: new Map(),
  }));
  const nodes = graph.nodes.map((node) => ({ ...node, parent: scopes[node.scope], users: [] }));
  for (const scope of scopes) scope.parent = scopes[scope.parent];
  for (const node of nodes) {
    node.nodes = [node];
    node.inputs = node.inputs.map((index) => nodes[index]);
    node.sought = [node.name, node.op, ...node.weights.map((x) => x.name)].join("\n").toLowerCase();
    for (let item = node; item.parent; item = item.parent) {
      if (item.nodes.length === 1) item.parent.children.push(item);
      item.parent.nodes.push(node);
    }
    for (const input of node.inputs) connect(input, node);
  }
  const root = scopes[0];
  root.isOpen = true;
  return { root, scopes, nodes, noClusters: graph.no_clusters };
}

function pathTo(item) {
  return item ? [...pathTo(item.parent), item] : [];
}

// An edge belongs to the innermost scope that holds both ends, and joins two of its children.
function connect(source, target) {
  source.users.push(target);
  const [from, to] = [pathTo(source), pathTo(target)];
  const depth = from.findIndex((item, index) => item !== to[index]);
  const edges = from[depth - 1].edges;
  if (!edges.has(from[depth])) edges.set(from[depth], new Set());
  edges.get(from[depth]).add(to[depth]);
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
