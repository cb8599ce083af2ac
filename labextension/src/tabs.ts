// Opening views as tabs, and going from a task in one to its cell.

import type { JupyterFrontEnd } from "@jupyterlab/application";
import { WidgetTracker } from "@jupyterlab/apputils";
import type { INotebookTracker } from "@jupyterlab/notebook";

import { above } from "../../ubunye_nb/ui/frontend/dom.js";
import { ask, type Route } from "./api";
import { ViewTab } from "./views";
import type { Watcher } from "./watcher";

export class Tabs {
  readonly tracker = new WidgetTracker<ViewTab>({ namespace: "ubunye-views" });

  constructor(
    private app: JupyterFrontEnd,
    private notebooks: INotebookTracker,
    private watcher: Watcher,
  ) {}

  async open(path: string, route: Route): Promise<void> {
    const tab =
      this.tracker.find(({ key }) => key === ViewTab.keyOf(path, route)) ?? this.add(path, route);
    tab.route = route;
    this.app.shell.activateById(tab.id);
    const where = { path, baseline: this.watcher.settings.baselineFolder };
    const panel = this.notebooks.find(({ context }) => context.localPath === path);
    const html =
      route.view === "gate"
        ? ask("gate", { ...this.watcher.about(panel), ...where })
        : ask("page", { ...where, route, whole: true });
    await tab.content.fill(html, where, (next) => {
      if (ViewTab.keyOf(path, next) !== tab.key) return;
      tab.route = next;
      void this.tracker.save(tab);
    });
    void this.tracker.save(tab);
  }

  private add(path: string, route: Route): ViewTab {
    const tab = new ViewTab(path, route);
    tab.node.addEventListener("click", (event) => {
      const opened = above(event.target, ".u-node.u-task")?.dataset.go;
      if (opened) void this.scrollTo(JSON.parse(opened).task);
    });
    // Beside the notebook, so that a click on a task has a cell to show.
    const [view, notebook] = [this.tracker.currentWidget, this.watcher.notebook];
    const mode = notebook && !view ? "split-right" : "tab-after";
    this.app.shell.add(tab, "main", { ref: (view ?? notebook)?.id, mode });
    void this.tracker.add(tab);
    return tab;
  }

  private async scrollTo(task: string): Promise<void> {
    const current = this.watcher.notebook;
    for (const panel of [current, ...this.notebooks.filter((other) => other !== current)]) {
      if (!panel) continue;
      const { rows } = await ask("cells", this.watcher.about(panel));
      const id = rows.find(({ row }) => row.task === task)?.cell;
      const index = panel.content.widgets.findIndex((cell) => cell.model.id === id);
      if (index < 0) continue;
      if (!panel.isVisible) this.app.shell.activateById(panel.id);
      panel.content.activeCellIndex = index;
      return panel.content.scrollToItem(index, "center");
    }
  }
}
