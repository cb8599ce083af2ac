// A live view. Python draws it and escapes every name; this only asks for other routes.

import { makeCanvas } from "./canvas.js";
import { above, all, element } from "./dom.js";
import { makeTabs } from "./tabs.js";

/**
 * @typedef {Record<string, unknown>} Route One of the records in documents/routes.py.
 * @typedef {{page: number, html: string, text: string}} Saved What a notebook may hold of a page.
 * @typedef {{html?: string, saved?: Saved, error?: string, progress?: string, script?: string}} Message
 * @typedef {(route: Route, onProgress?: (text: string) => void) => Promise<Message>} Ask
 */

const QUIET_MS = 1000;

/**
 * Make the tabs, diagrams and charts in some HTML work. A report needs no more than this.
 * @param {HTMLElement} root
 * @param {string} [tab] The label of the tab to start on.
 */
export function enhance(root, tab) {
  for (const holder of all(root, ".u-tabs")) makeTabs(holder, tab);
  for (const canvas of all(root, ".u-canvas")) makeCanvas(canvas);
  for (const mark of all(root, ".u-picture path[aria-label], .u-picture line[aria-label]")) {
    const tip = document.createElementNS("http://www.w3.org/2000/svg", "title");
    tip.textContent = mark.getAttribute("aria-label");
    mark.append(tip);
  }
}

/**
 * Show a view in `host`, keep it live through `ask`, and return its root.
 * @param {HTMLElement} host
 * @param {Message} first
 * @param {Ask} ask
 * @param {(pages: Saved[]) => void} [onChange] Gets the pages on screen, whenever they change.
 */
export function mount(host, first, ask, onChange) {
  host.innerHTML = first.html ?? "";
  const root = /** @type {HTMLElement} */ (host.firstElementChild);
  // JupyterLab would take arrows and letters as commands. Its Ctrl+S and Escape must still work.
  root.addEventListener("keydown", (event) => {
    const isRunning = event.shiftKey && event.key === "Enter";
    const isOurs = !(event.ctrlKey || event.metaKey || isRunning || event.key === "Escape");
    root.toggleAttribute("data-lm-suppress-shortcuts", isOurs);
    if (isOurs) event.stopPropagation();
  });
  const view = new View(root, ask, onChange);
  for (const top of all(root, ":scope > .u-region")) view.saved.set(top, first.saved);
  root.addEventListener("click", (event) =>
    view.follow(above(event.target, "[data-go]:not([name])")),
  );
  root.addEventListener("change", (event) => view.follow(above(event.target, "[data-go][name]")));
  enhance(root);
  view.loadVisible();
  return root;
}

class View {
  /**
   * @param {HTMLElement} root
   * @param {Ask} ask
   * @param {(pages: Saved[]) => void} [onChange]
   */
  constructor(root, ask, onChange) {
    this.root = root;
    this.ask = ask;
    this.onChange = onChange;
    /** @type {WeakMap<HTMLElement, Saved | undefined>} */
    this.saved = new WeakMap();
    /** @type {WeakMap<HTMLElement, Route>} The last route that each region requested. */
    this.requested = new WeakMap();
    /** @type {Map<string, Route>} The choices that hold for an output, whichever run shows. */
    this.kept = new Map();
  }

  /** @param {HTMLElement | null} control */
  follow(control) {
    if (!control) return this.loadVisible();
    /** @type {Route} */
    const route = JSON.parse(control.dataset.go ?? "");
    if (control instanceof HTMLSelectElement || control instanceof HTMLInputElement) {
      const { name, value } = control;
      route[name] = control instanceof HTMLSelectElement ? JSON.parse(value) : value;
      if ("kept" in control.dataset)
        this.kept.set(subject(route), { ...this.kept.get(subject(route)), [name]: route[name] });
    }
    const isBelow = "below" in control.dataset;
    const region = isBelow
      ? control.closest(".u-holder")?.lastElementChild
      : above(control, ".u-region");
    if (!(region instanceof HTMLElement)) return;
    void this.load(region, route, "leaves" in control.dataset, isBelow);
  }

  loadVisible() {
    for (const region of all(this.root, "[data-later]")) {
      if (region.closest("[hidden]")) continue;
      const route = JSON.parse(region.dataset.later ?? "");
      delete region.dataset.later;
      void this.load(region, { ...route, ...this.kept.get(subject(route)) });
    }
  }

  /**
   * @param {HTMLElement} region
   * @param {Route} route
   * @param {boolean} leaves Whether it is another view, from which there must be a way back.
   * @param {boolean} isFresh Whether it has nothing to do with what the region showed.
   */
  async load(region, route, leaves = false, isFresh = false) {
    this.requested.set(region, route);
    /** @param {string} text */
    const wait = (text) =>
      this.requested.get(region) === route && showStatus(region, text, "u-muted", true);
    region.setAttribute("aria-busy", "true");
    const timer = setTimeout(wait, QUIET_MS, "Waiting for an answer");
    const answer = await this.ask(route, (text) => (clearTimeout(timer), wait(text)));
    clearTimeout(timer);
    if (this.requested.get(region) !== route) return;
    region.removeAttribute("aria-busy");
    region.querySelector(":scope > .u-status")?.remove();
    if (answer.html === undefined)
      return showStatus(region, `? ${answer.error}`, "u-unknown", false);

    const focused = region.contains(document.activeElement) ? document.activeElement : null;
    const tab = region.querySelector(':scope > .u-tabs > * > [aria-selected="true"]')?.textContent;
    const back = leaves
      ? this.backButton(region)
      : !isFresh && region.querySelector(":scope > .u-back");
    region.innerHTML = answer.html;
    if (back) region.prepend(back);
    enhance(region, leaves || isFresh ? undefined : (tab ?? undefined));
    if (focused) {
      const name = focused.getAttribute("aria-label");
      const controls = all(region, "button, select, input");
      const same = controls.find((c) => name && c.getAttribute("aria-label") === name);
      if (same instanceof HTMLInputElement) same.selectionStart = same.value.length;
      (same ?? controls[0])?.focus({ preventScroll: true });
    }
    this.loadVisible();
    this.noteSaved(region, answer.saved);
  }

  /**
   * @param {HTMLElement} region
   * @param {Saved | undefined} saved What it shows now.
   */
  noteSaved(region, saved) {
    if (saved === this.saved.get(region)) return;
    this.saved.set(region, saved);
    this.onChange?.(all(this.root, ".u-region").flatMap((one) => this.saved.get(one) ?? []));
  }

  /**
   * Return a button that puts back what the region has now, just as it is.
   * @param {HTMLElement} region
   */
  backButton(region) {
    const [content, focused] = [[...region.childNodes], document.activeElement];
    const saved = this.saved.get(region);
    const button = element("button", { type: "button", class: "u-link u-back" }, "← Back");
    button.addEventListener("click", () => {
      region.replaceChildren(...content);
      if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
      this.noteSaved(region, saved);
    });
    return button;
  }
}

/** @param {Route} route */
function subject(route) {
  return JSON.stringify([route.view, route.task, route.output]);
}

/**
 * @param {HTMLElement} region
 * @param {string} text
 * @param {string} tone
 * @param {boolean} isBusy
 */
function showStatus(region, text, tone, isBusy) {
  let status = region.querySelector(":scope > .u-status");
  if (!status) {
    const bar = isBusy ? [element("progress", {})] : [];
    status = element("div", { class: "u-status", role: "status" }, ...bar, element("span", {}));
    region.prepend(status);
  }
  status.lastElementChild?.replaceWith(element("span", { class: tone }, text));
}
