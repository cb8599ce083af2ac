import { above, all, element } from "./dom.js";

const MAX_HEIGHT = 440;
// Of the window's height, for a diagram that is taller than it is wide.
const UPRIGHT_SHARE = 0.65;
// Smaller than this, a whole diagram shows only specks, so it opens on what needs attention.
const MIN_INITIAL_SCALE = 0.3;
const ZOOM_STEP = 1.3;
const PAN_STEP = 60;
const DRAG_THRESHOLD = 4;

/** @type {(value: number, least: number, most: number) => number} */
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** The part of a diagram that shows. */
class Camera {
  /**
   * @param {HTMLElement} canvas
   * @param {SVGSVGElement} svg
   */
  constructor(canvas, svg) {
    const { x, y, width, height } = svg.viewBox.baseVal;
    this.whole = { x, y, width, height };
    this.canvas = canvas;
    this.svg = svg;
    // The point of the diagram that is in the middle of the canvas.
    this.x = 0;
    this.y = 0;
    this.scale = 1;
  }

  get fittingScale() {
    const { clientWidth, clientHeight } = this.canvas;
    return Math.min(clientWidth / this.whole.width, clientHeight / this.whole.height, 1);
  }

  /**
   * @param {number} x
   * @param {number} y
   * @param {number} scale
   */
  moveTo(x, y, scale) {
    const { whole, canvas } = this;
    this.scale = clamp(scale, this.fittingScale / 2, 3);
    this.x = clamp(x, whole.x, whole.x + whole.width);
    this.y = clamp(y, whole.y, whole.y + whole.height);
    const [width, height] = [canvas.clientWidth / this.scale, canvas.clientHeight / this.scale];
    const viewBox = [this.x - width / 2, this.y - height / 2, width, height];
    this.svg.setAttribute("viewBox", viewBox.join(" "));
  }

  fit() {
    const { x, y, width, height } = this.whole;
    this.moveTo(x + width / 2, y + height / 2, this.fittingScale);
  }

  /**
   * Pan by a distance in screen pixels.
   * @param {number} right
   * @param {number} down
   */
  pan(right, down) {
    this.moveTo(this.x + right / this.scale, this.y + down / this.scale, this.scale);
  }

  /**
   * Zoom about the point that is `right` and `down` pixels from the middle.
   * @param {number} factor
   */
  zoom(factor, right = 0, down = 0) {
    const before = this.scale;
    this.moveTo(this.x, this.y, before * factor);
    const moved = this.scale / before - 1;
    this.pan(right * moved, down * moved);
  }

  /** @param {Element} node */
  centre(node, scale = Math.max(this.scale, 0.9)) {
    const at = /** @type {SVGGElement} */ (node).transform.baseVal.getItem(0).matrix;
    const { whole, canvas } = this;
    /** @type {(wanted: number, start: number, size: number, shown: number) => number} */
    const withoutGap = (wanted, start, size, shown) =>
      shown >= size ? start + size / 2 : clamp(wanted, start + shown / 2, start + size - shown / 2);
    this.moveTo(
      withoutGap(at.e, whole.x, whole.width, canvas.clientWidth / scale),
      withoutGap(at.f, whole.y, whole.height, canvas.clientHeight / scale),
      scale,
    );
  }
}

/**
 * Give a diagram pan, zoom and a way to find a box, by pointer and by keyboard.
 * @param {HTMLElement} canvas
 */
export function makeCanvas(canvas) {
  const camera = new Camera(canvas, /** @type {SVGSVGElement} */ (canvas.querySelector("svg")));
  const nodes = all(canvas, ".u-node");
  canvas.tabIndex = 0;
  const { width, height } = camera.whole;
  const tallest = Math.max(MAX_HEIGHT, height > width ? window.innerHeight * UPRIGHT_SHARE : 0);
  canvas.style.height = `${clamp(height + 24, 110, tallest)}px`;
  canvas.before(canvasTools(camera, nodes));
  listenToPointer(canvas, camera);
  listenToKeys(canvas, camera);
  followFocus(canvas, camera, nodes);

  // A diagram in a hidden tab has no size until that tab is chosen.
  let placed = "";
  const position = () => [camera.x, camera.y, camera.scale].join();
  new ResizeObserver(() => {
    if (!canvas.clientWidth) return;
    // A panel's width settles after it opens, so it is placed again until the user moves it.
    if (placed && placed !== position()) return camera.pan(0, 0);
    const first =
      canvas.querySelector(".u-is-fail") ?? canvas.querySelector(".u-is-warn") ?? nodes[0];
    if (first && camera.fittingScale < MIN_INITIAL_SCALE) camera.centre(first, 0.8);
    else camera.fit();
    placed = position();
  }).observe(canvas);
}

/**
 * @param {Camera} camera
 * @param {HTMLElement[]} nodes
 */
function canvasTools(camera, nodes) {
  /** @type {[string, string, () => void][]} */
  const actions = [
    ["−", "Zoom out", () => camera.zoom(1 / ZOOM_STEP)],
    ["+", "Zoom in", () => camera.zoom(ZOOM_STEP)],
    ["Fit", "Fit", () => camera.fit()],
  ];
  const buttons = actions.map(([label, name, act]) => {
    const button = element("button", { type: "button", "aria-label": name }, label);
    button.addEventListener("click", act);
    return button;
  });
  const options = nodes
    .map((node, at) => element("option", { value: String(at) }, node.firstChild?.textContent ?? ""))
    .sort((a, b) => a.text.localeCompare(b.text, undefined, { numeric: true }));
  const prompt = element("option", { value: "" }, "Go to…");
  const attributes = { "aria-label": "Go to", style: "width:180px" };
  const finder = element("select", attributes, prompt, ...options);
  finder.addEventListener("change", () => {
    const node = finder.value && nodes[Number(finder.value)];
    if (!node) return;
    camera.centre(node);
    node.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true }));
  });
  const hint = "Drag or use the arrow keys to pan; Ctrl and the wheel to zoom.";
  const help = element("span", { class: "u-muted u-hint" }, hint);
  return element("div", { class: "u-toolbar" }, help, finder, ...buttons);
}

/**
 * @param {HTMLElement} canvas
 * @param {Camera} camera
 */
function listenToPointer(canvas, camera) {
  /** @type {PointerEvent | null} */
  let last = null;
  canvas.addEventListener("pointerdown", (event) => (last = event));
  canvas.addEventListener("pointermove", (event) => {
    if (!last || !(event.buttons & 1)) return void (last = null);
    const [right, down] = [last.clientX - event.clientX, last.clientY - event.clientY];
    if (!canvas.hasPointerCapture(event.pointerId) && Math.hypot(right, down) < DRAG_THRESHOLD)
      return;
    // From here on the click goes to the canvas, so a drag never opens a box.
    canvas.setPointerCapture(event.pointerId);
    camera.pan(right, down);
    last = event;
  });
  canvas.addEventListener(
    "wheel",
    (event) => {
      // The wheel alone scrolls the notebook. A pinch on a touchpad comes with Ctrl.
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const { left, top, width, height } = canvas.getBoundingClientRect();
      const factor = ZOOM_STEP ** clamp(-event.deltaY / 40, -1, 1);
      camera.zoom(factor, event.clientX - left - width / 2, event.clientY - top - height / 2);
    },
    { passive: false },
  );
}

/**
 * @param {HTMLElement} canvas
 * @param {Camera} camera
 */
function listenToKeys(canvas, camera) {
  canvas.addEventListener("keydown", (event) => {
    const open = () => event.target?.dispatchEvent(new MouseEvent("click", { bubbles: true }));
    const act = {
      ArrowLeft: () => camera.pan(-PAN_STEP, 0),
      ArrowRight: () => camera.pan(PAN_STEP, 0),
      ArrowUp: () => camera.pan(0, -PAN_STEP),
      ArrowDown: () => camera.pan(0, PAN_STEP),
      "+": () => camera.zoom(ZOOM_STEP),
      "=": () => camera.zoom(ZOOM_STEP),
      "-": () => camera.zoom(1 / ZOOM_STEP),
      0: () => camera.fit(),
      Enter: open,
      " ": open,
    }[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  });
}

/**
 * Highlight the box that was opened, and the arrows of the one under the pointer or in focus.
 * @param {HTMLElement} canvas
 * @param {Camera} camera
 * @param {HTMLElement[]} nodes
 */
function followFocus(canvas, camera, nodes) {
  const edges = all(canvas, ".u-edge");
  /** @param {Event} event */
  function highlight(event) {
    const node =
      above(event.target, ".u-node") ?? nodes.find((n) => n.hasAttribute("aria-current"));
    for (const { classList, dataset } of edges)
      classList.toggle("u-near", [dataset.from, dataset.to].includes(node?.dataset.node));
  }
  canvas.addEventListener("pointerover", highlight);
  canvas.addEventListener("focusin", (event) => {
    const node = above(event.target, ".u-node:focus-visible");
    if (node && camera.scale > camera.fittingScale) camera.centre(node, camera.scale);
    highlight(event);
  });
  canvas.addEventListener("click", (event) => {
    const opened = above(event.target, ".u-node");
    if (!opened) return;
    for (const node of nodes) node.removeAttribute("aria-current");
    opened.setAttribute("aria-current", "true");
    highlight(event);
  });
}
