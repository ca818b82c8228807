// What the side panel says of one node.

const portOf = ({ source, port }) => (source.results.length > 1 ? `:${port}` : "");

// In the op's own order, with the weights in their places.
function operandRows(node, go) {
  const rows = (operand) => {
    const { source, weight, role, index } = operand;
    const place = role ?? String(index);
    if (source) return [link(source, `${source.name}${portOf(operand)}`, source.op, go, place)];
    if (!weight) return [row("left out", "", place)];
    return [
      row(weight.name || "constant", tensorText(weight), place),
      note(weight.variables && `From some of ${weight.variables.join(", ")}`),
      note(weight.values),
      note(weight.note),
    ];
  };
  return abridged(node.operands, rows);
}

function useRows(node, go) {
  const detail = (use) => [portOf(use) && `result ${use.port}`, use.user.op].filter(Boolean);
  return abridged(node.uses, (use) => link(use.user, use.user.name, detail(use).join(" to "), go));
}

function quantizationRows({ op, precision, error, snr_db: ratio, own_snr_db: own }) {
  return [
    row("Builtin", op),
    row("Precision", precision),
    own !== null && row("Signal to its own noise", decibelsText(own)),
    ratio !== null && row("Signal to all noise so far", decibelsText(ratio)),
    row("Error so far", errorText(error)),
  ];
}

// `builtins` are the node itself, or those that it became.
function conversionRows(node, builtins, go) {
  const rules = (field) => [...new Set(builtins.flatMap((x) => x[field] ?? []))].join(", ");
  const errors = builtins.filter((x) => "error" in x).map((x) => x.error ?? Infinity);
  return [
    note(node.fate),
    ...links(node.twins, go),
    rules("fused_by") && row("Fused by", rules("fused_by")),
    rules("rewritten_by") && row("Rewritten by", rules("rewritten_by")),
    errors.length && row("Verified error", errorText(errors.reduce((a, b) => Math.max(a, b)))),
  ];
}

function nodePanel(node, viewer) {
  const { go, model } = viewer;
  const isSource = viewer.panes[0].holds(node);
  return [
    html("h2", {}, node.op),
    note(node.name),
    note(node.function && `In the function ${node.function}`),
    ...section(
      "Does not convert",
      (node.problems ?? []).flatMap((index) => problemNotes(model.problems[index])),
    ),
    ...section(
      isSource ? "Became" : "Came from",
      conversionRows(node, isSource ? node.twins : [node], go),
    ),
    ...section("Quantization", node.quantization ? quantizationRows(node.quantization) : []),
    ...section("Takes", operandRows(node, go)),
    ...section(
      "Results",
      abridged(node.results, (x, port) => [
        row(x.dtype, shapeText(x), node.results.length > 1 && String(port)),
        note(x.note),
      ]),
    ),
    ...section("Gives to", useRows(node, go)),
    ...section(
      "Cost",
      "steps" in node && row("Steps", String(node.steps ?? "unknown")),
      "runs" in node && row("Runs", counted(node.runs, "time")),
      node.flops > 0 && row("Arithmetic", flopsText(node.flops)),
      node.bytes > 0 && row("Weights", bytesText(node.bytes)),
    ),
    ...section(
      "Placement",
      node.device && row("Device", node.device),
      node.cluster && row("XLA cluster", node.cluster),
      note(node.unclustered && `In no XLA cluster: ${node.unclustered}`),
    ),
    ...section(
      "Attributes",
      Object.entries(node.attributes ?? {}).map(([name, value]) => row(name, value)),
    ),
  ];
}
