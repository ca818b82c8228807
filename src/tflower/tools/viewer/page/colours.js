// The ways to colour nodes. Each gives a node's tone, or nothing, and a legend of [tone, text].

const PALETTE = [
  "#3b82f6",
  "#f59e0b",
  "#10b981",
  "#a855f7",
  "#ec4899",
  "#06b6d4",
  "#84cc16",
  "#f97316",
];
const GREY = "#8b95a5";
const RED = "#ef4444";
const RAMP = ["#38bdf8", "#34d399", "#facc15", "#fb923c", RED];
const FAMILIES = {
  layer: [PALETTE[0], "Convolution or product"],
  activation: [PALETTE[1], "Activation"],
  arithmetic: [PALETTE[2], "Arithmetic"],
  pooling: [PALETTE[3], "Pooling or reduction"],
  end: [PALETTE[4], "Input, output or state"],
  other: [PALETTE[5], "Other"],
  data: [GREY, "Moves data"],
};

function byFamily(tree) {
  const present = new Set(tree.nodes.map((node) => node.family));
  return {
    tone: (node) => FAMILIES[node.family][0],
    legend: Object.keys(FAMILIES)
      .filter((name) => present.has(name))
      .map((name) => FAMILIES[name]),
  };
}

function byValue(tree, field, otherwise) {
  const values = [...new Set(tree.nodes.map((node) => node[field]).filter(Boolean))];
  const tones = new Map(values.map((value, index) => [value, PALETTE[index % PALETTE.length]]));
  const legend = values.slice(0, PALETTE.length).map((value) => [tones.get(value), value]);
  if (values.length > legend.length)
    legend.push(["transparent", `and ${values.length - legend.length} more`]);
  return { tone: (node) => tones.get(node[field]), legend: [...legend, [GREY, otherwise]] };
}

// `limits` are the lower ends of all but the first of the ramp's steps.
function bySteps(measure, limits, text) {
  const step = (value) => limits.filter((limit) => value >= limit).length;
  const legend = limits.map((limit, index) => [RAMP[index + 1], `${text(limit)} or more`]);
  return {
    tone: (node) => (measure(node) === undefined ? undefined : RAMP[step(measure(node))]),
    legend: [...legend.reverse(), [RAMP[0], "Less"]],
  };
}

function byAmount(tree, field, text) {
  const most = tree.nodes.reduce((largest, node) => Math.max(largest, node[field] ?? 0), 1);
  const limits = [256, 32, 8, 2].map((share) => Math.ceil(most / share));
  return bySteps((node) => node[field] || undefined, limits, text);
}

function byError() {
  const error = (node) => node.quantization && (node.quantization.error ?? Infinity);
  return bySteps(error, [0.005, 0.02, 0.05, 0.2], (limit) => `Error of ${limit}`);
}

function byProblem() {
  return { tone: (node) => node.problem && RED, legend: [[RED, "Does not convert to TFLite"]] };
}

// `needs` is the field of a node without which there is nothing to show.
const COLOURINGS = {
  op: { title: "Kind of op", make: byFamily },
  flops: { title: "FLOPs", make: (tree) => byAmount(tree, "flops", flopsText), needs: "flops" },
  weights: { title: "Weights", make: (tree) => byAmount(tree, "bytes", bytesText), needs: "bytes" },
  cluster: {
    title: "XLA cluster",
    make: (tree) => byValue(tree, "cluster", "Not clustered"),
    needs: "cluster",
  },
  device: {
    title: "Device",
    make: (tree) => byValue(tree, "device", "Not placed"),
    needs: "device",
  },
  unsupported: { title: "Unsupported op", make: byProblem, needs: "problem" },
  quantization: { title: "Quantization error", make: byError, needs: "quantization" },
};

function hasColouring(tree, name) {
  if (!Object.hasOwn(COLOURINGS, name)) return false;
  const { needs } = COLOURINGS[name];
  return !needs || tree.nodes.some((node) => node[needs]);
}

function toned(element, tone) {
  if (tone) element.style.setProperty("--tone", tone);
  return element;
}
