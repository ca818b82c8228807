// The page's state, and its controls. A link may end in #signature=KEY&colour=NAME&find=TEXT.

const READABLE_SCALE = 0.9;

class Viewer {
  constructor(model) {
    this.model = model;
    this.camera = new Camera(byId("canvas"), byId("scene"));
    this.go = (node) => this.reveal(node);
  }

  load(graph, colour) {
    this.tree = buildTree(graph);
    Object.assign(this, { selected: null, matches: [], found: new Set() });
    openFirstScopes(this.tree.root);
    byId("search").value = "";
    byId("colour").replaceChildren(
      ...Object.entries(COLOURINGS).map(([name, { title }]) => {
        const isOffered = hasColouring(this.tree, name);
        return Object.assign(new Option(isOffered ? title : `${title} (none)`, name), {
          disabled: !isOffered,
        });
      }),
    );
    this.colourBy(
      [colour, "unsupported", "quantization", "op"].find((name) => hasColouring(this.tree, name)),
    );
    this.showStart();
  }

  showStart() {
    this.camera.show(boxOf(this.tree.root), READABLE_SCALE);
  }

  colourBy(name) {
    byId("colour").value = name;
    this.colouring = COLOURINGS[name].make(this.tree);
    const entry = ([tone, text]) =>
      html("li", {}, toned(html("span", { class: "swatch" }), tone), text);
    byId("legend").replaceChildren(...this.colouring.legend.map(entry));
    this.draw();
  }

  draw() {
    byId("scene").replaceChildren(drawContents(this.tree.root, this));
    byId("panel").replaceChildren(...this.panel().filter(Boolean));
    byId("panel").scrollTop = 0;
  }

  panel() {
    if (this.selected)
      return (this.selected.children ? scopePanel : nodePanel)(this.selected, this.go);
    if (byId("search").value.trim()) return searchPanel(this.matches, this.go);
    return modelPanel(this.model, this.tree, this.go);
  }

  select(item) {
    this.selected = item;
    this.draw();
  }

  press(item) {
    const before = boxOf(item);
    if (item.children) setOpen(item, !item.isOpen);
    this.select(item);
    this.camera.follow(before, boxOf(item));
    item.element.focus({ preventScroll: true });
  }

  reveal(node) {
    for (const scope of pathTo(node.parent)) setOpen(scope, true);
    this.select(node);
    this.camera.show(boxOf(node), 1);
  }

  find(query) {
    this.matches = search(this.tree, query.trim());
    this.found = new Set(this.matches.flatMap(pathTo));
    this.select(null);
  }

  revealNext() {
    const next = (this.matches.indexOf(this.selected) + 1) % this.matches.length;
    if (this.matches.length) this.reveal(this.matches[next]);
  }

  closeAll() {
    for (const scope of this.tree.scopes) setOpen(scope, false);
    this.select(null);
    this.showStart();
  }
}

function toggleTheme() {
  const root = document.documentElement;
  const isDark = root.className
    ? root.className === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.className = isDark ? "light" : "dark";
}

function connectControls(viewer) {
  const on = (id, type, handler) => byId(id).addEventListener(type, handler);
  on("signature", "change", (event) =>
    viewer.load(viewer.model.graphs[event.target.selectedIndex], byId("colour").value),
  );
  on("colour", "change", (event) => viewer.colourBy(event.target.value));
  on("search", "input", (event) => viewer.find(event.target.value));
  on("search", "keydown", (event) => event.key === "Enter" && viewer.revealNext());
  on("canvas", "click", (event) => event.target === byId("canvas") && viewer.select(null));
  on("collapse", "click", () => viewer.closeAll());
  on("fit", "click", () => viewer.camera.show(boxOf(viewer.tree.root), 0));
  on("zoom-in", "click", () => viewer.camera.zoom(1.3));
  on("zoom-out", "click", () => viewer.camera.zoom(1 / 1.3));
  on("theme", "click", toggleTheme);
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") viewer.select(null);
    if (event.key === "/" && event.target !== byId("search")) {
      event.preventDefault();
      byId("search").select();
    }
  });
}

function start() {
  const model = JSON.parse(byId("data").textContent);
  const wanted = new URLSearchParams(location.hash.slice(1));
  const index = Math.max(
    0,
    model.graphs.findIndex((graph) => graph.signature === wanted.get("signature")),
  );
  document.title = `${model.title} · tflower`;
  byId("title").textContent = model.title;
  byId("format").textContent = model.format;
  byId("signature").append(...model.graphs.map((graph) => new Option(graph.signature)));
  byId("signature").selectedIndex = index;
  byId("signature-choice").hidden = model.graphs.length < 2;

  const viewer = new Viewer(model);
  connectControls(viewer);
  viewer.load(model.graphs[index], wanted.get("colour"));
  if (wanted.has("find")) {
    viewer.find((byId("search").value = wanted.get("find")));
    viewer.revealNext();
  }
}

start();
