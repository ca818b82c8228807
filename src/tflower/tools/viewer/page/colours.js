// The ways to colour nodes. Each gives a node's tone, or nothing, and a legend of [tone, text].

const PALETTE = ["#3b82f6", "#f59e0b", "#10b981", "#a855f7", "#ec4899", "#06b6d4"];
const MOST_IN_LEGEND = 8;
const GREY = "#8b95a5";
const RED = "#ef4444";
const RAMP = ["#38bdf8", "#34d399", "#facc15", "#fb923c", RED];
const FAMILIES = {
  layer: [PALETTE[0], "Convolution or product"],
  activation: [PALETTE[1], "Activation"],
  arithmetic: [PALETTE[2], "Arithmetic"],
  pooling: [PALETTE[3], "Pooling or reduction"],
  end: [PALETTE[4], "Input or output"],
  other: [PALETTE[5], "Other"],
  data: [GREY, "Moves data"],
};

function byFamily(nodes) {
  const present = new Set(nodes.map((node) => node.family));
  return {
    tone: (node) => FAMILIES[node.family][0],
    legend: Object.keys(FAMILIES)
      .filter((name) => present.has(name))
      .map((name) => FAMILIES[name]),
  };
}

// Steps of the golden angle never return to a hue, and keep neighbours far apart.
const nthTone = (index) =>
  `oklch(${[0.62, 0.76, 0.5][index % 3]} 0.17 ${((260 + index * 137.508) % 360).toFixed(2)})`;

// Many colours cannot be told apart by eye, so each card also has its value as a `tag`.
function byValue(nodes, field, otherwise) {
  const values = [...new Set(nodes.map((node) => node[field]).filter(Boolean))];
  const tones = new Map(values.map((value, index) => [value, nthTone(index)]));
  const legend = values.slice(0, MOST_IN_LEGEND).map((value) => [tones.get(value), value]);
  if (values.length > legend.length)
    legend.push(["transparent", `and ${values.length - legend.length} more`]);
  return {
    tone: (node) => tones.get(node[field]),
    tag: (node) => node[field],
    legend: [...legend, [GREY, otherwise]],
  };
}

// `limits` are the lower ends of all but the first of the ramp's steps.
function bySteps(measure, limits, text, rest) {
  const step = (value) => limits.filter((limit) => value >= limit).length;
  const legend = limits.map((limit, index) => [RAMP[index + 1], text(limit)]);
  return {
    tone: (node) => (measure(node) === undefined ? undefined : RAMP[step(measure(node))]),
    legend: [...legend.reverse(), [RAMP[0], rest]],
  };
}

function byAmount(nodes, field, text) {
  const most = nodes.reduce((largest, node) => Math.max(largest, node[field] ?? 0), 1);
  const limits = [256, 32, 8, 2].map((share) => Math.ceil(most / share));
  return bySteps(
    (node) => node[field] || undefined,
    limits,
    (x) => `${text(x)} or more`,
    "Less",
  );
}

// The power of the noise that a layer adds itself, as a share of its signal's.
function ownNoise({ quantization }) {
  const ratio = quantization?.own_snr_db ?? null;
  return ratio === null ? undefined : 10 ** (-ratio / 10);
}

function byOwnNoise() {
  const text = (share) => `${decibelsText(Math.round(-10 * Math.log10(share)))} or less`;
  return {
    ...bySteps(
      ownNoise,
      [-45, -38, -30, -20].map((level) => 10 ** (level / 10)),
      text,
      "Cleaner",
    ),
    tag: (node) => ownNoise(node) && decibelsText(node.quantization.own_snr_db),
  };
}

function byProblem() {
  return { tone: (node) => node.problems && RED, legend: [[RED, "Does not convert to TFLite"]] };
}

// `needs` is the field of a node without which there is nothing to show.
const COLOURINGS = {
  op: { title: "Kind of op", make: byFamily },
  flops: { title: "FLOPs", make: (nodes) => byAmount(nodes, "flops", flopsText), needs: "flops" },
  weights: {
    title: "Weights",
    make: (nodes) => byAmount(nodes, "bytes", bytesText),
    needs: "bytes",
  },
  cluster: {
    title: "XLA cluster",
    make: (nodes) => byValue(nodes, "cluster", "Not clustered"),
    needs: "cluster",
  },
  device: {
    title: "Device",
    make: (nodes) => byValue(nodes, "device", "Not placed"),
    needs: "device",
  },
  unsupported: { title: "Does not convert", make: byProblem, needs: "problems" },
  quantization: { title: "Quantization error", make: byOwnNoise, needs: "quantization" },
};

function hasColouring(nodes, name) {
  if (!Object.hasOwn(COLOURINGS, name)) return false;
  const { needs } = COLOURINGS[name];
  return !needs || nodes.some((node) => node[needs]);
}

function toned(element, tone) {
  if (tone) element.style.setProperty("--tone", tone);
  return element;
}
