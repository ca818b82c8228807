// One graph on its canvas: the source, or the result. `viewer` has what the two share.

const READABLE_SCALE = 0.9;
const LEGIBLE_SCALE = 0.7;

class Pane {
  constructor(name, viewer) {
    const element = byId(name);
    Object.assign(this, { name, viewer, element, canvas: element.querySelector("svg") });
    this.camera = new Camera(this.canvas, this.canvas.querySelector("g"));
    this.canvas.addEventListener("click", (event) => {
      if (event.target === this.canvas) viewer.select(null);
    });
  }

  load(graph) {
    this.tree = graph && buildTree(graph);
    this.current = null;
    if (graph) openFirstScopes(this.tree.root);
  }

  holds(item) {
    return pathTo(item)[0] === this.tree?.root;
  }

  // Every element is made anew, so the focus has to be handed on.
  draw() {
    const hadFocus = this.canvas.contains(document.activeElement);
    this.current = this.current ? shownFor(this.current) : this.tree.root.children[0];
    this.camera.scene.replaceChildren(drawContents(this.tree.root, this));
    if (hadFocus) this.current.element.focus({ preventScroll: true });
  }

  // Tab stops at one item of a graph, and the arrow keys move on from there.
  focus(item) {
    this.current.element.tabIndex = -1;
    this.current = item;
    item.element.tabIndex = 0;
    item.element.focus({ preventScroll: true });
    this.camera.keepInView(boxOf(item));
  }

  press(item) {
    const before = boxOf(item);
    if (item.children) setOpen(item, !item.isOpen);
    this.current = item;
    this.viewer.select(item);
    this.camera.follow(before, boxOf(item));
    this.focus(item);
  }

  // Opens the scopes around the nodes, and moves to them. They are shown at the next drawing.
  reveal(nodes) {
    if (!nodes.length || this.element.hidden) return;
    for (const scope of nodes.flatMap((node) => pathTo(node.parent))) setOpen(scope, true);
    this.current = nodes[0];
    this.camera.show(boxAround(nodes.map(boxOf)), LEGIBLE_SCALE);
  }

  showAll(least = READABLE_SCALE) {
    this.camera.show(boxOf(this.tree.root), least);
  }

  closeAll() {
    for (const scope of this.tree.scopes) setOpen(scope, false);
    this.showAll();
  }
}
