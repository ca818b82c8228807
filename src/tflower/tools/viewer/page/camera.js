// Pans and zooms the picture.

const ZOOM_STEP = 1.3;
const MARGIN = 24;

class Camera {
  x = 0;
  y = 0;
  scale = 1;
  // The click that ends a drag must not press what it lands on.
  wasDragged = false;

  constructor(canvas, scene) {
    Object.assign(this, { canvas, scene });
    canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    canvas.addEventListener("pointerdown", (event) => this.onGrab(event));
    canvas.addEventListener("click", (event) => this.wasDragged && event.stopPropagation(), true);
  }

  onWheel(event) {
    event.preventDefault();
    if (event.ctrlKey || event.metaKey) {
      const { left, top } = this.canvas.getBoundingClientRect();
      const change = Math.max(-30, Math.min(30, event.deltaY));
      this.zoom(Math.exp(-change / 100), event.clientX - left, event.clientY - top);
    } else {
      this.moveTo(this.x - event.deltaX, this.y - event.deltaY);
    }
  }

  onGrab(start) {
    const [{ x, y }, drag] = [this, new AbortController()];
    this.wasDragged = false;
    const follow = (event) => {
      const [dx, dy] = [event.clientX - start.clientX, event.clientY - start.clientY];
      this.wasDragged ||= Math.hypot(dx, dy) > 4;
      if (this.wasDragged) this.moveTo(x + dx, y + dy);
    };
    addEventListener("pointermove", follow, { signal: drag.signal });
    for (const end of ["pointerup", "pointercancel"])
      addEventListener(end, () => drag.abort(), { signal: drag.signal });
  }

  moveTo(x, y, scale = this.scale) {
    Object.assign(this, { x, y, scale });
    this.scene.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }

  zoom(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const scale = Math.max(0.01, Math.min(3, this.scale * factor));
    const ratio = scale / this.scale;
    this.moveTo(x - (x - this.x) * ratio, y - (y - this.y) * ratio, scale);
  }

  // Centres a box. If it does not fit at the scale `least`, its top is shown.
  show(box, least) {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const scale = Math.max(least, Math.min(1, width / box.width, height / box.height));
    const top = Math.max(0, (height - box.height * scale) / 2);
    this.moveTo((width - box.width * scale) / 2 - box.x * scale, top - box.y * scale, scale);
  }

  // Keeps the middle of a box's top where it was, though the box has changed.
  follow(before, after) {
    const dx = before.x + before.width / 2 - after.x - after.width / 2;
    this.moveTo(this.x + dx * this.scale, this.y + (before.y - after.y) * this.scale);
  }

  // Moves as little as will show the middle of a box's top.
  keepInView(box) {
    const { scale, canvas } = this;
    const shift = (start, length, room) =>
      Math.max(MARGIN - start, Math.min(0, room - MARGIN - start - length));
    const [width, height] = [CARD.width * scale, CARD.height * scale];
    const left = this.x + (box.x + box.width / 2) * scale - width / 2;
    const dy = shift(this.y + box.y * scale, height, canvas.clientHeight);
    this.moveTo(this.x + shift(left, width, canvas.clientWidth), this.y + dy);
  }
}
