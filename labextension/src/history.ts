// A task's row in the panel, which opens into its runs.

import { element } from "../../ubunye_nb/ui/frontend/dom.js";
import type { Page, Route, RunRow, TaskRow } from "./api";
import { button, stateOf, timeOf } from "./parts";

export interface RowActions {
  toggle(): void;
  more(): void;
  open(route: Route): void;
  /** The ids of the runs that are ticked, with when they started. */
  chosen: Map<string, string>;
  redraw(): void;
}

/** Draw a task's row, closed if it has no `runs`. `key` differs between the panel's two lists. */
export function taskItem(
  key: string,
  row: TaskRow,
  runs: Page<RunRow> | undefined,
  actions: RowActions,
): HTMLElement {
  const name = element("span", { class: "ubunye-name" }, row.name);
  const content = [name, stateOf(row.badge), timeOf(row.started)];
  const head = button(key, "ubunye-row", actions.toggle, ...content);
  head.title = row.name;
  head.setAttribute("aria-expanded", String(Boolean(runs)));
  const item = element("li", { class: "ubunye-task" }, head);
  if (row.badge.reason) item.append(reasonOf(row.badge.reason));
  if (!runs) return item;

  item.append(element("ul", {}, ...runs.rows.map((run) => runItem(key, row.task, run, actions))));
  const footer = element("div", { class: "ubunye-footer" });
  if (runs.total > 1) footer.append(compareButton(key, row.task, actions));
  if (runs.total > runs.rows.length) {
    const left = (runs.total - runs.rows.length).toLocaleString();
    footer.append(button(`${key} more`, "ubunye-button", actions.more, `${left} more`));
  }
  item.append(footer);
  return item;
}

function reasonOf(text: string): HTMLElement {
  return element("div", { class: "ubunye-reason ubunye-quiet", title: text }, text);
}

function runItem(
  key: string,
  task: string,
  run: RunRow,
  { chosen, open, redraw }: RowActions,
): HTMLElement {
  const id = run.run_id;
  const name = element("span", { class: "ubunye-name" }, run.label);
  const content = [name, stateOf(run.badge), timeOf(run.started)];
  if (!id) {
    const row = element("div", { class: "ubunye-row" }, ...content);
    return element("li", {}, row, reasonOf(run.badge.reason));
  }

  const tick = element("input", {
    type: "checkbox",
    "aria-label": `Compare ${run.label}`,
    "data-key": `${key} tick ${id}`,
  });
  tick.checked = chosen.has(id);
  tick.addEventListener("change", () => {
    if (!chosen.delete(id)) chosen.set(id, run.started);
    // A third tick takes the place of the first.
    for (const extra of [...chosen.keys()].slice(0, -2)) chosen.delete(extra);
    redraw();
  });
  const onClick = () => open({ view: "run", task, run: id });
  const link = button(`${key} ${id}`, "ubunye-row", onClick, ...content);
  link.title = run.badge.reason || run.label;
  return element("li", { class: "ubunye-run" }, tick, link);
}

function compareButton(key: string, task: string, { chosen, open }: RowActions): HTMLElement {
  const [before, after] = [...chosen]
    .sort((a, b) => Date.parse(a[1]) - Date.parse(b[1]))
    .map(([id]) => id);
  const label = after ? "Compare" : "Tick two runs to compare";
  const onClick = () => open({ view: "compare", task, before, after });
  const node = button(`${key} compare`, "ubunye-button", onClick, label);
  node.disabled = !after;
  return node;
}
