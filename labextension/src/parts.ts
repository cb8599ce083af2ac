// Small elements that the panel and the cells share. Names only ever become text nodes.

import type { ICellModel } from "@jupyterlab/cells";
import { Time } from "@jupyterlab/coreutils";
import { LabIcon } from "@jupyterlab/ui-components";

import { element } from "../../ubunye_nb/ui/frontend/dom.js";
import type { Badge } from "./api";

// ubunye_nb/notebooks/cell_syntax.py has the same.
const TASK_LINE = /^\s*(%%ubunye_task|#[ \t]*ubunye[ \t]*:[ \t]*task)(\s|$)/im;

export const NOTICE = { autoClose: 5000 };

export function isTaskCell(cell: ICellModel): boolean {
  return TASK_LINE.test(cell.sharedModel.getSource());
}

function icon(name: string, path: string): LabIcon {
  const drawn = `<path class="jp-icon3" fill="#616161" fill-rule="evenodd" d="${path}"/>`;
  const svgstr = `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">${drawn}</svg>`;
  return new LabIcon({ name: `ubunye:${name}`, svgstr });
}

export const receiptIcon = icon(
  "receipt",
  "M4 2h16v20l-2.7-2-2.6 2-2.7-2-2.7 2-2.6-2L4 22zM7 6v2h10V6zm0 4v2h10v-2zm0 4v2h6v-2z",
);
export const bumpIcon = icon("bump", "M12 3l7 7h-5v6h-4v-6H5zM5 19h14v2H5z");
export const gateIcon = icon(
  "gate",
  "M12 2l8 3v6c0 5-3.4 9.4-8 11-4.6-1.6-8-6-8-11V5zm-1 14l6-6-1.5-1.5L11 13l-2.5-2.5L7 12z",
);
export const baselineIcon = icon("baseline", "M5 2h2v1h13l-3 5 3 5H7v9H5z");

export function stateOf(badge: Badge): HTMLElement {
  const text = `${badge.mark} ${badge.state}`;
  return element("span", { class: `ubunye-state ubunye-${badge.tone}` }, text);
}

export function timeOf(started: string | null): HTMLElement {
  if (!started) return element("span", {});
  const attributes = { class: "ubunye-quiet", datetime: started, title: Time.format(started) };
  return element("time", attributes, Time.formatHuman(started, "narrow"));
}

/** Make a button. `key` finds it again after a redraw, to give it back the focus. */
export function button(
  key: string,
  classes: string,
  onClick: () => void,
  ...content: (Node | string)[]
): HTMLButtonElement {
  const node = element("button", { type: "button", class: classes, "data-key": key }, ...content);
  node.addEventListener("click", onClick);
  return node;
}
