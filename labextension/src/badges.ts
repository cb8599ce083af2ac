import type { Cell, ICodeCellModel } from "@jupyterlab/cells";

import { element } from "../../ubunye_nb/ui/frontend/dom.js";
import type { Badge, Route } from "./api";
import type { OpenNotebook } from "./notebook";
import { button, isTaskCell, stateOf } from "./parts";
import type { Watcher } from "./watcher";

type Open = (path: string, route: Route) => void;

const UNKNOWN = { state: "unknown", mark: "?", tone: "unknown", opens: null };

/** Keep a badge on each recorded cell of each open notebook. */
export function showBadges(watcher: Watcher, open: Open): void {
  const shown = new WeakMap<Cell, Badge | undefined>();

  function draw(notebook: OpenNotebook, cell: Cell): void {
    const badge = watcher.settings.showBadges
      ? badgeOf(notebook, cell, shown.get(cell))
      : undefined;
    const editor = cell.editorWidget?.node;
    if (!editor || JSON.stringify(shown.get(cell)) === JSON.stringify(badge)) return;
    shown.set(cell, badge);
    editor.querySelector(":scope > .ubunye-badge")?.remove();
    if (!badge) return;
    const reason = element("span", { class: "ubunye-quiet" }, badge.reason);
    const onClick = () => badge.opens && open(notebook.path, badge.opens);
    const node = button("badge", "ubunye-badge", onClick, stateOf(badge), reason);
    node.title = badge.reason;
    node.disabled = !badge.opens;
    // Otherwise Enter would go to the notebook, which takes it for "edit this cell".
    node.addEventListener("keydown", (event) => event.key === "Enter" && event.stopPropagation());
    editor.append(node);
  }

  function redraw(notebook: OpenNotebook): void {
    for (const cell of notebook.panel.isDisposed ? [] : notebook.panel.content.widgets) {
      // A cell that is out of view has no editor until it is first shown.
      void cell.ready.then(() => cell.isDisposed || draw(notebook, cell));
    }
  }
  watcher.changed.connect(() => watcher.notebooks.forEach(redraw));
  // A card comes and goes with its cell's outputs.
  watcher.eachNotebook((notebook) => notebook.paused.connect(redraw));
}

function badgeOf(notebook: OpenNotebook, cell: Cell, last: Badge | undefined): Badge | undefined {
  if (cell.model.type !== "code") return;
  const unknown = (reason: string) => ({ ...UNKNOWN, reason });
  // An old tick must not stay up.
  if (notebook.error) return last || isTaskCell(cell.model) ? unknown(notebook.error) : undefined;
  const found = notebook.rows.find((row) => row.cell === cell.model.id);
  if (found) return hasCard(cell.model as ICodeCellModel) ? found.above_card : found.row.badge;
  // Only the kernel knows which unmarked cells it records, and their badges should not jump.
  return last && notebook.isBusy ? unknown("the kernel is busy") : undefined;
}

function hasCard({ outputs }: ICodeCellModel): boolean {
  const shown = Array.from({ length: outputs.length }, (_, at) => outputs.get(at));
  // A line of progress has the class too, but does not open.
  return shown.some(({ data }) => /class="ubunye.*<details/s.test(String(data["text/html"])));
}
