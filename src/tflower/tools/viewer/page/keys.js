// The keyboard, in a graph and in the panel's lists.

// The nearest shown item along an edge into the item, or out of it.
function alongEdge(item, isDown) {
  const ends = item.nodes
    .flatMap((node) => (isDown ? node.uses : node.operands))
    .filter((operand) => operand.source && !operand.is_back)
    .map((operand) => shownFor(isDown ? operand.user : operand.source));
  return ends.find((end) => !pathTo(end).includes(item));
}

function onItemKey(event, item, pane) {
  const items = shownItems(pane.tree.root);
  const go = (other) => other && pane.focus(other);
  const action = {
    Enter: () => pane.press(item),
    " ": () => pane.press(item),
    ArrowDown: () => go(item.isOpen ? item.children[0] : alongEdge(item, true)),
    ArrowUp: () => go(alongEdge(item, false)),
    ArrowRight: () => go(items[items.indexOf(item) + 1]),
    ArrowLeft: () => go(items[items.indexOf(item) - 1]),
    Home: () => go(items[0]),
    End: () => go(items.at(-1)),
    "+": () => pane.camera.zoom(ZOOM_STEP),
    "-": () => pane.camera.zoom(1 / ZOOM_STEP),
  }[event.key];
  // With Alt, the arrows are the browser's Back and Forward.
  if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  action();
}

// From the search box, the arrows lead into the list of what was found.
function onListKey(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const links = [...byId("panel").querySelectorAll("button")];
  const next = links[links.indexOf(event.target) + step];
  if (!next) return;
  event.preventDefault();
  next.focus();
}
