// What the side panel says: of the model, a scope, a node or a search. `go` shows a node.

const MOST_LISTED = 100;
const MOST_RANKED = 6;

const note = (text, kind = "") => text && html("p", { class: kind }, text);
const breakable = (name) => name.split(/(?<=\/)/).flatMap((part) => [part, html("wbr", {})]);
const cells = (left, right) => [html("span", {}, breakable(left)), html("span", {}, right)];
const row = (left, right) => html("div", { class: "row" }, cells(left, right));

function section(title, ...rows) {
  const present = rows.flat().filter(Boolean);
  return present.length ? [html("h3", {}, title), ...present] : [];
}

function links(nodes, go, detail = (node) => node.op) {
  const rows = nodes.slice(0, MOST_LISTED).map((node) => {
    const link = html(
      "button",
      { class: "row", title: node.name },
      cells(shortened(node.name, 56), detail(node)),
    );
    link.addEventListener("click", () => go(node));
    return link;
  });
  return nodes.length > MOST_LISTED
    ? [...rows, note(`and ${nodes.length - MOST_LISTED} more`)]
    : rows;
}

function ranked(nodes, measure, text, go) {
  const first = nodes
    .filter(measure)
    .sort((a, b) => measure(b) - measure(a))
    .slice(0, MOST_RANKED);
  return links(first, go, (node) => text(measure(node)));
}

const tensorText = (tensor) => `${tensor.dtype} ${shapeText(tensor)}`;

function totalRows(scope) {
  return [
    row("Nodes", scope.nodes.length.toLocaleString("en")),
    row("Weights", bytesText(total(scope, "bytes"))),
    row("Arithmetic", flopsText(total(scope, "flops"))),
  ];
}

const ownError = ({ quantization }) => quantization?.is_result && (quantization.error ?? Infinity);

function rankings(scope, go) {
  return [
    ...section(
      "Does not convert",
      links(
        scope.nodes.filter((node) => node.problem),
        go,
      ),
    ),
    ...section("Largest quantization errors", ranked(scope.nodes, ownError, errorText, go)),
    ...section(
      "Most arithmetic",
      ranked(scope.nodes, (node) => node.flops, flopsText, go),
    ),
    ...section(
      "Largest weights",
      ranked(scope.nodes, (node) => node.bytes, bytesText, go),
    ),
  ];
}

function modelPanel(model, tree, go) {
  const ends = (op) => tree.nodes.filter((node) => node.family === "end" && node.op === op);
  const typeOf = (node) => node.results.map(tensorText).join(", ");
  const { problems, quantization } = model;
  return [
    html("h2", {}, "Model"),
    ...totalRows(tree.root),
    problems && row("Converts to TFLite", problems.length ? "no" : "yes"),
    quantization?.calls > 0 && row(`Error as ${quantization.mode}`, errorText(quantization.error)),
    ...(problems ?? []).slice(0, MOST_RANKED).map((problem) => note(problem, "problem")),
    note(tree.noClusters && `No clusters: ${tree.noClusters}`),
    ...section("Inputs", links(ends("Input"), go, typeOf)),
    ...section("Outputs", links(ends("Output"), go, typeOf)),
    ...rankings(tree.root, go),
    ...section(
      "Notes",
      note("FLOPs take an unknown size for 1, and a loop for one step."),
      note("Click a scope to open it. Drag or scroll to move, and scroll with Ctrl to zoom."),
    ),
  ];
}

function scopePanel(scope, go) {
  return [
    html("h2", {}, scope.label),
    note(scope.name),
    ...section("Scope", totalRows(scope)),
    ...rankings(scope, go),
  ];
}

function quantizationRows({ node, op, precision, error, snr_db: ratio }) {
  return [
    row("Builtin", op),
    row("Precision", precision),
    row("Error so far", errorText(error)),
    ratio !== null && row("Signal to noise", `${ratio} dB`),
    note(`Measured after ${node}`),
  ];
}

function nodePanel(node, go) {
  const weight = (x) => [row(x.name || "constant", tensorText(x)), note(x.values), note(x.note)];
  return [
    html("h2", {}, node.op),
    note(node.name),
    ...section(
      "Does not convert",
      note(node.problem?.message, "problem"),
      note(node.problem?.hint),
    ),
    ...section(
      "Results",
      node.results.flatMap((x) => [row(x.dtype, shapeText(x)), note(x.note)]),
    ),
    ...section("Weights", node.weights.flatMap(weight)),
    ...section(
      "Cost",
      node.flops > 0 && row("Arithmetic", flopsText(node.flops)),
      node.bytes > 0 && row("Weights", bytesText(node.bytes)),
    ),
    ...section("Quantization", node.quantization ? quantizationRows(node.quantization) : []),
    ...section(
      "Placement",
      node.device && row("Device", node.device),
      node.cluster && row("XLA cluster", node.cluster),
      note(node.unclustered && `In no XLA cluster: ${node.unclustered}`),
    ),
    ...section("Takes from", links(node.inputs, go)),
    ...section("Gives to", links(node.users, go)),
    ...section(
      "Attributes",
      Object.entries(node.attributes ?? {}).map(([name, value]) => row(name, value)),
    ),
  ];
}

function searchPanel(found, go) {
  return [
    html("h2", {}, `${counted(found.length, "node")} found`),
    note(found.length && "Enter goes to the next."),
    ...links(found, go),
  ];
}
