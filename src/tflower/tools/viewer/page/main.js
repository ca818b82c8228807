// The page's state, and its controls. The state is also the address's fragment, so that a link
// can give it, and Back can restore it.

class Viewer {
  constructor(model) {
    this.model = model;
    this.panes = [new Pane("source", this), new Pane("result", this)];
    // Two graphs do not fit side by side on a phone.
    this.isWide = matchMedia("(min-width: 900px)").matches;
  }

  get shownPanes() {
    return this.panes.filter((pane) => !pane.element.hidden);
  }

  get nodes() {
    return this.panes.flatMap((pane) => pane.tree?.nodes ?? []);
  }

  restore(state) {
    const { graphs } = this.model;
    const graph =
      graphs.find((graph) => graph.signature === state.get("signature")) ??
      graphs.find((graph) => graph.nodes.some((node) => node.problems)) ??
      graphs[0];
    const isNew = graph !== this.graph;
    if (isNew) this.load(graph);
    this.showResult(state.has("result") ? state.get("result") !== "hidden" : this.isWide, isNew);
    const wanted = [state.get("colour"), "unsupported", "quantization", "op"];
    this.colourBy(wanted.find((name) => hasColouring(this.nodes, name)));
    this.find(state.get("find") ?? "");
    const [side, index] = (state.get("node") ?? "").split("-");
    const pane = this.panes.find((pane) => pane.name === side);
    const node = state.has("node")
      ? pane?.tree?.nodes.find((x) => `${x.index}` === index)
      : this.matches[0];
    this.show(node, true);
  }

  // `how` is the method of `history`: typing replaces the state, and anything else adds one.
  remember(how = "pushState") {
    const { selected, graph } = this;
    const find = byId("search").value;
    const node =
      selected && !selected.children && `${this.paneOf(selected).name}-${selected.index}`;
    const state = {
      signature: graph.signature,
      colour: byId("colour").value,
      result: graph.result && (byId("show-result").checked ? "shown" : "hidden"),
      find,
      node: node || (find && "none"),
    };
    const fragment = `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
    if (fragment !== location.hash) history[how](null, "", fragment);
  }

  load(graph) {
    const [source, result] = this.panes;
    this.graph = graph;
    source.load(graph);
    result.load(graph.result);
    if (graph.result) linkTrees(source.tree, result.tree);
    byId("signature").selectedIndex = this.model.graphs.indexOf(graph);
    byId("result-choice").hidden = !graph.result;
    byId("colour").replaceChildren(
      ...Object.entries(COLOURINGS).map(([name, { title }]) => {
        const isOffered = hasColouring(this.nodes, name);
        return Object.assign(new Option(isOffered ? title : `${title} (none)`, name), {
          disabled: !isOffered,
        });
      }),
    );
  }

  switchTo(graph) {
    const result = byId("show-result").checked || !this.graph.result ? "shown" : "hidden";
    const state = { signature: graph.signature, colour: byId("colour").value };
    this.restore(new URLSearchParams(this.isWide ? { ...state, result } : state));
  }

  showResult(isWanted, isNew = false) {
    const { element } = this.panes[1];
    const isHidden = !(isWanted && this.graph.result);
    byId("show-result").checked = !isHidden;
    if (element.hidden === isHidden && !isNew) return;
    element.hidden = isHidden;
    for (const pane of this.shownPanes) pane.showAll();
  }

  colourBy(name) {
    byId("colour").value = name;
    this.colouring = COLOURINGS[name].make(this.nodes);
    const entry = ([tone, text]) =>
      html("li", {}, toned(html("span", { class: "swatch" }), tone), text);
    byId("legend").replaceChildren(...this.colouring.legend.map(entry));
  }

  find(query) {
    if (byId("search").value !== query) byId("search").value = query;
    // The result repeats the source's names, so it is searched only for what that lacks.
    const found = this.shownPanes.map((pane) => search(pane.tree, query.trim()));
    this.matches = found.find((nodes) => nodes.length) ?? [];
    this.found = new Set(this.matches.flatMap(pathTo));
  }

  paneOf(item) {
    return this.panes.find((pane) => pane.holds(item));
  }

  // Selects an item, and marks its twins on the other side.
  show(item, moves = false) {
    const twins = item?.nodes.flatMap((node) => node.twins) ?? [];
    const own = item && this.paneOf(item);
    if (own?.element.hidden) this.showResult(true);
    this.selected = item;
    this.twins = new Set(twins.flatMap(pathTo));
    for (const pane of item && !item.children ? this.panes : [])
      pane.reveal(pane !== own ? twins : moves ? [item] : []);
    this.draw();
  }

  select(item) {
    this.show(item);
    this.remember();
  }

  // What a link in the panel does.
  go = (node) => {
    this.show(node, true);
    this.remember();
  };

  goToNextMatch() {
    const next = (this.matches.indexOf(this.selected) + 1) % this.matches.length;
    if (this.matches.length) this.go(this.matches[next]);
  }

  draw() {
    for (const pane of this.shownPanes) pane.draw();
    const panel = byId("panel");
    const hadFocus = panel.contains(document.activeElement);
    panel.replaceChildren(...this.panel().filter(Boolean));
    panel.scrollTop = 0;
    if (hadFocus) panel.focus();
  }

  panel() {
    if (this.selected?.children) return scopePanel(this.selected, this.go);
    if (this.selected) return nodePanel(this.selected, this);
    if (byId("search").value.trim())
      return searchPanel(this.matches, byId("search").value, this.go);
    return modelPanel(this);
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
  const onChange = (id, change) =>
    on(id, "change", ({ target }) => {
      change(target);
      viewer.show(viewer.selected);
      viewer.remember();
    });
  const forPanes = (id, action) => on(id, "click", () => viewer.shownPanes.forEach(action));
  onChange("signature", (choice) => viewer.switchTo(viewer.model.graphs[choice.selectedIndex]));
  onChange("colour", (choice) => viewer.colourBy(choice.value));
  onChange("show-result", (box) => {
    viewer.showResult(box.checked);
    if (viewer.panes[1].holds(viewer.selected)) viewer.selected = null;
  });
  on("search", "input", ({ target }) => {
    const isTyping = !viewer.selected && currentState().has("find");
    viewer.find(target.value);
    viewer.show(null);
    viewer.remember(isTyping ? "replaceState" : "pushState");
  });
  on("search", "keydown", (event) => event.key === "Enter" && viewer.goToNextMatch());
  for (const id of ["search", "panel"]) on(id, "keydown", onListKey);
  forPanes("collapse", (pane) => pane.closeAll());
  on("collapse", "click", () => viewer.select(null));
  forPanes("fit", (pane) => pane.showAll(0));
  forPanes("zoom-in", (pane) => pane.camera.zoom(ZOOM_STEP));
  forPanes("zoom-out", (pane) => pane.camera.zoom(1 / ZOOM_STEP));
  on("theme", "click", toggleTheme);
  addEventListener("popstate", () => viewer.restore(currentState()));
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") viewer.select(null);
    if (event.key === "/" && event.target !== byId("search")) {
      event.preventDefault();
      byId("search").select();
    }
  });
}

const currentState = () => new URLSearchParams(location.hash.slice(1));

function start() {
  const model = JSON.parse(byId("data").textContent);
  document.title = `${model.title} · tflower`;
  byId("title").textContent = model.title;
  byId("format").textContent = model.format;
  byId("signature").append(...model.graphs.map((graph) => new Option(graph.signature)));
  byId("signature-choice").hidden = model.graphs.length < 2;
  if (model.quantization) byId("result").firstElementChild.append(`, ${model.quantization.mode}`);

  const viewer = new Viewer(model);
  connectControls(viewer);
  viewer.restore(currentState());
}

start();
