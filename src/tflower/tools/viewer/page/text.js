// Elements and numbers as text. A model's names only ever become text nodes, never markup.

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter(Boolean));
  return element;
}

function html(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return filled(document.createElementNS(byId("canvas").namespaceURI, tag), attributes, children);
}

function scaled(number, step, units) {
  let power = 0;
  while (number >= step ** (power + 1) && power < units.length - 1) power++;
  return Number((number / step ** power).toPrecision(3)) + units[power];
}

const bytesText = (bytes) => scaled(bytes, 1024, [" B", " KiB", " MiB", " GiB"]);
const flopsText = (flops) =>
  scaled(flops, 1000, ["", " k", " M", " G", " T"]) + (flops < 1000 ? " FLOPs" : "FLOPs");
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const decibelsText = (ratio) => `${ratio} dB`;
const shapeText = (tensor) => tensor.shape.replace(/(?<=[\d?])x(?=[\d?])/g, "×");
const errorText = (error) =>
  (error ?? Infinity) === Infinity ? "without bound" : String(Number(error.toPrecision(2)));

// Both ends of a name tell it from its neighbours.
function shortened(text, most) {
  const [letters, half] = [[...text], Math.floor((most - 1) / 2)];
  if (letters.length <= most) return text;
  return [...letters.slice(0, most - half - 1), "…", ...letters.slice(letters.length - half)].join(
    "",
  );
}

// As page.css has them.
const FONTS = { major: "600 12.5px", minor: "400 11px" };
const ruler = document.createElement("canvas").getContext("2d");

function widthOf(text, kind) {
  ruler.font = `${FONTS[kind]} Inter, system-ui, sans-serif`;
  return ruler.measureText(text).width;
}

function fitted(text, room, kind) {
  let most = Math.min(text.length, Math.ceil(room / 2));
  for (let width; most > 1 && (width = widthOf(shortened(text, most), kind)) > room;)
    most = Math.max(1, Math.min(most - 1, Math.ceil((most * room) / width)));
  return shortened(text, most);
}
