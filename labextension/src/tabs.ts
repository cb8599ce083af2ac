// Opening views as tabs, keeping them up to date, and going from a task in one to its cell.

import type { JupyterFrontEnd } from "@jupyterlab/application";
import { Notification, WidgetTracker } from "@jupyterlab/apputils";

import { above } from "../../ubunye_nb/ui/frontend/dom.js";
import { askServer, messageOf, type Query, type Route } from "./api";
import { button, NOTICE } from "./parts";
import { ViewTab, type Content } from "./views";
import type { Watcher } from "./watcher";

const LAYOUT_MS = 50;
// In a narrower tab, lineage runs from top to bottom.
const WIDE_PX = 900;

export class Tabs {
  readonly tracker = new WidgetTracker<ViewTab>({ namespace: "ubunye-views" });
  /** The state of its notebook when each tab was filled. */
  private filledAt = new WeakMap<ViewTab, string>();

  constructor(
    private app: JupyterFrontEnd,
    private watcher: Watcher,
  ) {
    watcher.changed.connect(() => this.tracker.forEach((tab) => this.update(tab)));
    const { contents } = app.serviceManager;
    contents.fileChanged.connect((_, { type, oldValue, newValue }) => {
      if (type === "rename" && oldValue?.path && newValue?.path)
        this.move(contents.localPath(oldValue.path), contents.localPath(newValue.path));
    });
  }

  async open(path: string, route: Route): Promise<void> {
    const tab =
      this.tracker.find(({ key }) => key === ViewTab.keyOf(path, route)) ?? this.add(path, route);
    tab.route = route;
    this.app.shell.activateById(tab.id);
    void this.tracker.save(tab);
    await this.fill(tab, true);
  }

  /** Make a notebook's last runs the baseline, and have its Gate tab judge again. */
  async export(path: string): Promise<void> {
    const notebook = this.watcher.at(path);
    // A kernel knows nothing of the server's authoriser.
    await askServer("may-write", { path });
    const { message } =
      (await notebook?.askKernel("export")) ??
      (await askServer("export", notebook?.query() ?? this.where(path)));
    Notification.success(message, NOTICE);
    const gate = this.tracker.find((tab) => tab.path === path && tab.route.view === "gate");
    if (gate) await this.fill(gate);
  }

  private add(path: string, route: Route): ViewTab {
    const tab = new ViewTab(path, route);
    tab.node.addEventListener("click", (event) => {
      const opened = above(event.target, ".u-node.u-task")?.dataset.go;
      if (opened) void this.scrollTo(JSON.parse(opened));
    });
    tab.shown.connect(() => this.update(tab));
    // Beside the notebook, so that a click on a task has a cell to show.
    const [view, notebook] = [this.tracker.currentWidget, this.watcher.notebook?.panel];
    const mode = notebook && !view ? "split-right" : "tab-after";
    this.app.shell.add(tab, "main", { ref: (view ?? notebook)?.id, mode });
    void this.tracker.add(tab);
    return tab;
  }

  /** Fill a Gate or Lineage tab again if what it shows may have changed. */
  private update(tab: ViewTab): void {
    const last = this.filledAt.get(tab);
    if (tab.isVisible && last !== undefined && last !== this.stateFor(tab)) void this.fill(tab);
  }

  private stateFor({ path, route }: ViewTab): string {
    const notebook = this.watcher.at(path);
    // The gate compares rows, which is too slow to repeat for the runs of other notebooks.
    const stamp = route.view === "graph" && (notebook ?? this.watcher).stamp;
    const isLive = route.view === "gate" || route.view === "graph";
    return isLive ? JSON.stringify([path, stamp, notebook?.rows, notebook?.error]) : "";
  }

  private async fill(tab: ViewTab, isAfresh = false): Promise<void> {
    this.filledAt.set(tab, this.stateFor(tab));
    const follow = async (route: Route) => {
      const answer = await this.page(tab, { route });
      if (ViewTab.keyOf(tab.path, route) === tab.key) {
        tab.route = route;
        void this.tracker.save(tab);
      }
      return answer;
    };
    // A tab gets its size in the frame after it opens, and a reload places it later still.
    await this.app.restored;
    await new Promise((resolve) => setTimeout(resolve, LAYOUT_MS));
    const is_upright = tab.node.clientWidth < WIDE_PX;
    const route = tab.route.view === "graph" ? { ...tab.route, is_upright } : tab.route;
    const content = route.view === "gate" ? this.gate(tab) : this.page(tab, { route, whole: true });
    await tab.content.fill(content, follow, isAfresh);
  }

  private async page(tab: ViewTab, more: Partial<Query>): Promise<Content> {
    // Only staleness needs the kernel. Rows are compared in the server, so that no cell waits.
    const isAboutNow = more.route?.view === "graph" || more.route?.with_status;
    const notebook = isAboutNow ? await this.notebookOf(tab) : undefined;
    return notebook?.ask("page", more) ?? askServer("page", { ...this.where(tab.path), ...more });
  }

  private async gate(tab: ViewTab): Promise<Content> {
    const notebook = await this.notebookOf(tab);
    const answer = await (notebook?.ask("gate") ?? askServer("gate", this.where(tab.path)));
    if (!answer.may_accept) return answer;
    const onClick = async () => {
      action.disabled = true;
      await this.export(tab.path).catch((error) =>
        Notification.error(messageOf(error), { autoClose: false }),
      );
      action.disabled = false;
    };
    const action = button("accept", "ubunye-accept", onClick, "Accept as the baseline");
    return { ...answer, action };
  }

  private async notebookOf(tab: ViewTab) {
    const notebook = await this.watcher.restored(tab.path);
    // After a reload it may be hidden, and so its kernel has not been asked yet.
    if (notebook && !notebook.views.has(tab)) {
      notebook.views.add(tab);
      notebook.outdate();
    }
    return notebook;
  }

  private where(path: string): Query {
    return { path, baseline: this.watcher.settings.baselineFolder };
  }

  /** Follow the rename of a notebook, or of a folder above it. */
  private move(from: string, to: string): void {
    for (const tab of this.tracker.filter(({ path }) => `${path}/`.startsWith(`${from}/`))) {
      tab.path = to + tab.path.slice(from.length);
      void this.tracker.save(tab);
    }
  }

  private async scrollTo({ task, run }: Route): Promise<void> {
    // Several cells, and several notebooks, may have a task of this name.
    const [found] = this.watcher.notebooks
      .flatMap(({ panel, rows }) => rows.map(({ cell, row }) => ({ panel, cell, row })))
      .filter(({ row }) => row.task === task)
      .filter(({ row: { badge } }) => (badge.opens?.after ?? badge.opens?.run) === run);
    const index = found?.panel.content.widgets.findIndex(({ model }) => model.id === found.cell);
    if (!found || index === undefined || index < 0) return;
    if (!found.panel.isVisible) this.app.shell.activateById(found.panel.id);
    found.panel.content.activeCellIndex = index;
    await found.panel.content.scrollToItem(index, "center");
  }
}
