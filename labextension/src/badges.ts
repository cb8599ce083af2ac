import type { Cell } from "@jupyterlab/cells";

import { element } from "../../ubunye_nb/ui/frontend/dom.js";
import { ask, messageOf, type Badge, type Route } from "./api";
import { button, stateOf } from "./parts";
import { oneAtATime, type Watcher } from "./watcher";

type Open = (path: string, route: Route) => void;

/** Keep a badge on each task cell of the notebook in view. */
export function showBadges(watcher: Watcher, open: Open): void {
  const shown = new WeakMap<Cell, string>();

  function draw(cell: Cell, badge: Badge | undefined, path: string): void {
    const wanted = JSON.stringify([badge, path]);
    const editor = cell.editorWidget?.node;
    if (!editor || shown.get(cell) === wanted) return;
    shown.set(cell, wanted);
    editor.querySelector(":scope > .ubunye-badge")?.remove();
    if (!badge) return;
    const reason = element("span", { class: "ubunye-quiet" }, badge.reason);
    const onClick = () => badge.opens && open(path, badge.opens);
    const node = button("badge", "ubunye-badge", onClick, stateOf(badge), reason);
    node.title = badge.reason;
    node.disabled = !badge.opens;
    // Otherwise Enter would go to the notebook, which takes it for "edit this cell".
    node.addEventListener("keydown", (event) => event.key === "Enter" && event.stopPropagation());
    editor.append(node);
  }

  const redraw = oneAtATime(async () => {
    const panel = watcher.notebook;
    if (!panel) return;
    const query = watcher.about();
    const badges = new Map<string, Badge>();
    if (watcher.settings.showBadges && query.cells?.length) {
      try {
        for (const { cell, row } of (await ask("cells", query)).rows) badges.set(cell, row.badge);
      } catch (error) {
        // An old "same" must not stay up.
        const reason = messageOf(error);
        const unknown = { state: "unknown", mark: "?", tone: "unknown", reason, opens: null };
        for (const { id } of query.cells) badges.set(id, unknown);
      }
    }
    for (const cell of panel.isDisposed ? [] : panel.content.widgets) {
      // A cell that is out of view has no editor until it is first shown.
      void cell.ready.then(
        () => cell.isDisposed || draw(cell, badges.get(cell.model.id), query.path),
      );
    }
  });
  watcher.changed.connect(redraw);
  redraw();
}
