// What the side panel says of the model, a scope or a search. `go` shows a node.

const MOST_LISTED = 100;
const MOST_RANKED = 6;

const note = (text, kind = "") => text && html("p", { class: kind }, text);
const breakable = (name) => name.split(/(?<=\/)/).flatMap((part) => [part, html("wbr", {})]);
const cells = (left, right, place) => [
  place && html("span", { class: "place" }, place),
  html("span", { class: "name" }, breakable(left)),
  html("span", {}, right),
];
const row = (left, right, place) => html("div", { class: "row" }, cells(left, right, place));
const tensorText = (tensor) => `${tensor.dtype} ${shapeText(tensor)}`;

function section(title, ...rows) {
  const present = rows.flat().filter(Boolean);
  return present.length ? [html("section", {}, html("h3", {}, title), present)] : [];
}

function abridged(items, rowsOf) {
  const more = items.length - MOST_LISTED;
  return [...items.slice(0, MOST_LISTED).flatMap(rowsOf), note(more > 0 && `and ${more} more`)];
}

function link(target, left, right, go, place) {
  const content = cells(shortened(left, 72), right, place);
  const button = html("button", { class: "row", title: left }, content);
  button.addEventListener("click", () => go(target));
  return button;
}

function links(nodes, go, detail = (node) => node.op) {
  return abridged(nodes, (node) => link(node, node.name, detail(node), go));
}

function ranked(nodes, measure, detail, go) {
  const first = nodes.filter(measure).sort((a, b) => measure(b) - measure(a));
  const nameOf = (node) => (hasLayersName(node) ? `${node.name} (${node.op})` : node.name);
  return first.slice(0, MOST_RANKED).map((node) => link(node, nameOf(node), detail(node), go));
}

function totalRows(scope) {
  return [
    row("Nodes", scope.nodes.length.toLocaleString("en")),
    row("Weights", bytesText(total(scope, "bytes"))),
    row("Arithmetic", flopsText(total(scope, "flops"))),
  ];
}

function rankings({ nodes }, go) {
  const mainNoise = (node) => node.quantization?.is_main && ownNoise(node);
  const ratios = ({ quantization: { own_snr_db: own, snr_db: all } }) =>
    `${decibelsText(own)} own, ${all} so far`;
  const byAmount = (field, text) =>
    ranked(
      nodes,
      (x) => x[field],
      (x) => text(x[field]),
      go,
    );
  const kept = nodes.filter((node) => node.quantization?.is_main && node.quantization.is_kept);
  const precision = (node) => node.quantization.precision;
  return [
    ...section("Kept precise, since they lose too much", links(kept, go, precision)),
    ...section("Layers that add most noise", ranked(nodes, mainNoise, ratios, go)),
    ...section("Most arithmetic", byAmount("flops", flopsText)),
    ...section("Largest weights", byAmount("bytes", bytesText)),
  ];
}

const problemNotes = ({ message, hint }) => [
  note(message, "problem"),
  note(hint && `Hint: ${hint}`),
];

// Those of every signature. A link leads to the node, whichever signature it is in.
function problemRows(viewer) {
  const { problems, graphs } = viewer.model;
  const places = graphs.flatMap((graph) =>
    graph.nodes.flatMap((node, index) =>
      (node.problems ?? []).map((problem) => ({ graph, node, index, problem: problems[problem] })),
    ),
  );
  const go = ({ graph, index }) => {
    if (graph !== viewer.graph) viewer.switchTo(graph);
    viewer.go(viewer.panes[0].tree.nodes[index]);
  };
  const detail = ({ graph, node }) => (graphs.length > 1 ? `in ${graph.signature}` : node.op);
  return abridged(problems, (problem) => {
    const own = places.filter((place) => place.problem === problem);
    return [
      ...own.map((place) => link(place, place.node.name, detail(place), go)),
      !own.length && problem.node && row(problem.node, problem.signature),
      ...problemNotes(problem),
    ];
  });
}

function modelPanel(viewer) {
  const { model, graph, go } = viewer;
  const { converts, verification, quantization } = model;
  const [source, result] = viewer.panes.map((pane) => pane.tree);
  const ends = (op) => source.nodes.filter((node) => node.family === "end" && node.op === op);
  const typeOf = (node) => node.results.map(tensorText).join(", ");
  return [
    html("h2", {}, "Model"),
    ...totalRows(source.root),
    converts !== null && row("Converts to TFLite", converts ? "yes" : "no"),
    verification?.status === "verified" &&
      row(
        quantization ? "Verified error in float" : "Verified error",
        errorText(verification.error),
      ),
    note(verification?.status === "skipped" && `Not verified: ${verification.reason}`),
    quantization?.calls > 0 && row(`Error as ${quantization.mode}`, errorText(quantization.error)),
    ...section("Does not convert", problemRows(viewer)),
    ...section("Inputs", links(ends("Input"), go, typeOf)),
    ...section("Outputs", links(ends("Output"), go, typeOf)),
    ...rankings(source.root, go),
    ...section("As TFLite", result ? totalRows(result.root) : []),
    ...section(
      "Notes",
      note(graph.no_clusters && `No clusters: ${graph.no_clusters}`),
      note("FLOPs take an unknown size for 1, and a loop of unknown length for one step."),
      note("Click a scope to open it. Drag or scroll to move, and scroll with Ctrl to zoom."),
      note("In a graph, the arrow keys move and Enter selects."),
    ),
  ];
}

function scopePanel(scope, go) {
  const { nodes } = scope;
  return [
    html("h2", {}, scope.label),
    note(scope.kind === "part" ? `From ${nodes[0].name} to ${nodes.at(-1).name}` : scope.name),
    ...section("Scope", totalRows(scope)),
    ...section(
      "Does not convert",
      links(
        nodes.filter((node) => node.problems),
        go,
      ),
    ),
    ...rankings(scope, go),
  ];
}

function searchPanel(found, query, go) {
  const sought = query.trim().toLowerCase();
  const weightOf = (node) =>
    !node.name.toLowerCase().includes(sought) &&
    node.weights.flatMap(namesOf).find((name) => name.toLowerCase().includes(sought));
  return [
    html("h2", {}, `${counted(found.length, "node")} found`),
    note(found.length && "Enter goes to the next."),
    ...links(found, go, (node) => weightOf(node) || node.op),
  ];
}
