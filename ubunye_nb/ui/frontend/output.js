// A cell's output is only ever a static copy, so it reads anywhere. While the kernel lives, this
// shows the live view in its place, and keeps the copy equal to what is on screen.

import { all } from "./dom.js";
import { mount } from "./view.js";

/**
 * @typedef {import("./view.js").Message} Message
 * @typedef {(request: object, onProgress?: (text: string) => void) => Promise<Message>} Send
 * @typedef {{data: Record<string, unknown>, toJSON(): object}} Output
 * @typedef {{length: number, get(at: number): Output, set(at: number, to: object): void}} Outputs
 * @typedef {{cells: Iterable<{outputs?: Outputs}>}} NotebookModel
 * @typedef {Record<"connect" | "disconnect", (slot: () => void) => void>} Signal
 * @typedef {{model: NotebookModel, disposed: Signal, sessionContext: {kernelChanged: Signal}}} Context
 * @typedef {{on_msg(handler: (message: any) => void): void}} Comm
 * @typedef {{comm?: Comm, send(content: object): void}} Model
 * @typedef {{context?: Context, get_model(id: string): Promise<Model>}} Manager
 * @typedef {{root: Element, page?: string, copy: Node[], onReturn?: () => void}} Live
 */

// ui/saving.py puts this element around each copy.
const COPY = "ubunye-view";

/**
 * Make each output with this key live, until its `life` ends, as it does with its notebook or kernel.
 * @param {string} key
 * @param {Send} send
 * @param {Context} context
 * @param {AbortController} life
 */
export function makeLive(key, send, context, life) {
  const { signal } = life;
  /** @type {Map<Element, Live>} By the node that Jupyter draws the output in. */
  const shown = new Map();

  /** @param {HTMLElement} copy */
  async function takeOver(copy) {
    const host = copy.parentElement;
    if (!host || copy.dataset.key !== key) return;
    const live = shown.get(host);
    if (live && copy.contains(live.root)) return;
    if (live && live.page === copy.dataset.page) {
      // Jupyter draws an output again whenever it is written.
      live.copy = [...copy.childNodes];
      copy.replaceChildren(live.root);
      return live.onReturn?.();
    }
    const first = await send({ page: Number(copy.dataset.page) });
    if (first.html === undefined || signal.aborted || shown.get(host) !== live) return;
    const nodes = [...copy.childNodes];
    const root = mount(copy, first, (route, onProgress) => send({ route }, onProgress), save);
    /** @type {Live} */
    const made = { root, page: copy.dataset.page, copy: nodes };
    shown.set(host, made);

    /** @param {import("./view.js").Saved[]} parts */
    function save(parts) {
      const next = /** @type {HTMLElement} */ (copy.cloneNode());
      next.dataset.page = made.page = String(parts[0]?.page);
      next.innerHTML = parts.map(({ html }) => html).join("");
      made.onReturn = keptPlace(root);
      const text = parts.map(({ text }) => text).join("\n\n");
      write(context.model, key, { "text/html": next.outerHTML, "text/plain": text });
    }
  }

  if (signal.aborted) return;
  announceCopies();
  const onDrawn = (/** @type {Event} */ { target }) =>
    takeOver(/** @type {HTMLElement} */ (target));
  document.addEventListener(COPY, onDrawn, { signal });
  all(document.body, COPY).forEach(takeOver);
  const endings = [context.disposed, context.sessionContext.kernelChanged];
  const end = () => life.abort();
  for (const ending of endings) ending.connect(end);
  signal.addEventListener("abort", () => {
    for (const ending of endings) ending.disconnect(end);
    for (const { root, copy } of shown.values()) root.replaceWith(...copy);
  });
}

/** Have each copy send an event as it enters the page, which costs less than watching the page. */
function announceCopies() {
  if (customElements.get(COPY)) return;
  customElements.define(
    COPY,
    class extends HTMLElement {
      connectedCallback() {
        this.dispatchEvent(new Event(COPY, { bubbles: true }));
      }
    },
  );
}

/**
 * Replace the outputs that have this key. A kernel could not, once the page has been reloaded.
 * @param {NotebookModel} notebook
 * @param {string} key
 * @param {Record<string, string>} data
 */
function write(notebook, key, data) {
  for (const { outputs } of notebook.cells) {
    for (let at = 0; outputs && at < outputs.length; at++) {
      const output = outputs.get(at);
      const isOurs = String(output.data["text/html"]).includes(`data-key="${key}"`);
      if (isOurs) outputs.set(at, { ...output.toJSON(), data });
    }
  }
}

/**
 * Return a function that puts back, once, the focus and scrolling that leaving the page loses.
 * @param {Element} root
 */
function keptPlace(root) {
  const focused = document.activeElement;
  let steps = all(root, ".u-scroll, .u-picture").map((part) => {
    const { scrollLeft, scrollTop } = part;
    return () => part.scrollTo(scrollLeft, scrollTop);
  });
  if (root.contains(focused))
    steps.push(() => /** @type {HTMLElement} */ (focused).focus({ preventScroll: true }));
  return () => {
    for (const step of steps) step();
    steps = [];
  };
}
