import type { IStateDB } from "@jupyterlab/statedb";
import { PanelWithToolbar } from "@jupyterlab/ui-components";
import { Widget } from "@lumino/widgets";

import { all, element } from "../../ubunye_nb/ui/frontend/dom.js";
import { ask, messageOf } from "./api";
import type { Page, Query, Route, RunRow, TaskRow } from "./api";
import { Filters, type Typed } from "./filters";
import { taskItem } from "./history";
import { button, receiptIcon } from "./parts";
import { oneAtATime, type Watcher } from "./watcher";

const STATE_KEY = "ubunye:panel";
const TASKS_AT_ONCE = 50;
const RUNS_AT_ONCE = 10;
const LARGEST_PAGE = 200;

interface Loaded {
  path: string;
  notebook: TaskRow[] | null;
  store: Page<TaskRow>;
  runs: Map<string, Page<RunRow>>;
}

/** The side panel: the notebook's tasks, then the store's, each with its runs. */
export class ReceiptsPanel extends PanelWithToolbar {
  private filters = new Filters();
  private lists = element("div", { class: "ubunye-lists" });
  private taskCount = TASKS_AT_ONCE;
  /** For each row that is open, how many runs it shows. */
  private opened = new Map<string, number>();
  private chosen = new Map<string, Map<string, string>>();
  private loaded: Loaded | null = null;
  private reload = oneAtATime(() => this.load());

  constructor(
    private watcher: Watcher,
    private state: IStateDB,
    private open: (path: string, route: Route) => void,
  ) {
    super();
    this.id = "ubunye-panel";
    this.title.icon = receiptIcon;
    this.title.caption = "Receipts";
    this.addClass("ubunye-panel");
    this.addWidget(this.toolbar);
    this.addWidget(new Widget({ node: this.filters.node }));
    this.addWidget(new Widget({ node: this.lists }));
    this.filters.node.addEventListener("input", () => this.change());
    watcher.changed.connect(this.reload);
    void this.restore();
  }

  protected onAfterShow(): void {
    this.reload();
  }

  protected onActivateRequest(): void {
    this.filters.node.querySelector("input")?.focus();
  }

  private async restore(): Promise<void> {
    const saved = (await this.state.fetch(STATE_KEY)) as
      { typed: Typed; opened: string[] } | undefined;
    if (!saved) return;
    this.filters.typed = saved.typed;
    this.opened = new Map(saved.opened.map((key) => [key, RUNS_AT_ONCE]));
    this.reload();
  }

  private change(): void {
    void this.state.save(STATE_KEY, { typed: this.filters.typed, opened: [...this.opened.keys()] });
    this.reload();
  }

  private async load(): Promise<void> {
    if (!this.isVisible) return;
    const about = this.watcher.about();
    const query = { path: about.path, filter: this.filters.filter };
    try {
      const cells = this.watcher.notebook && (await ask("cells", { ...about, ...query })).rows;
      const notebook = cells && onePerTask(cells.map(({ row }) => row));
      const store = await first(this.taskCount, (page) => ask("tasks", { ...query, ...page }));
      // The notebook knows of edits that are not saved.
      store.rows = store.rows.map((row) => notebook?.find(({ task }) => task === row.task) ?? row);
      const runs = new Map<string, Page<RunRow>>();
      for (const [list, rows] of Object.entries({ notebook: notebook ?? [], store: store.rows })) {
        for (const { task } of rows) {
          const key = `${list} ${task}`;
          const count = this.opened.get(key);
          if (!count) continue;
          runs.set(key, await first(count, (page) => ask("runs", { ...query, ...page, task })));
        }
      }
      this.loaded = { path: about.path, notebook, store, runs };
      this.draw();
    } catch (error) {
      this.lists.replaceChildren(element("p", { role: "alert" }, messageOf(error)));
    }
  }

  private draw(): void {
    if (!this.loaded) return;
    const { notebook, store } = this.loaded;
    const title = `All tasks (${store.total.toLocaleString()})`;
    const content = [
      ...(notebook
        ? this.list("notebook", "This notebook", notebook, "No cell is a task yet.")
        : []),
      ...this.list("store", title, store.rows, "No task has run here yet."),
    ];
    if (store.total > store.rows.length) {
      const more = () => ((this.taskCount += TASKS_AT_ONCE), this.reload());
      const link = button("more", "ubunye-button", more, "More tasks");
      content.push(element("div", { class: "ubunye-footer" }, link));
    }
    const focused = this.lists.querySelector<HTMLElement>(":focus")?.dataset.key;
    this.lists.replaceChildren(...content);
    if (focused)
      all(this.lists, "[data-key]")
        .find((one) => one.dataset.key === focused)
        ?.focus({ preventScroll: true });
  }

  private list(name: string, title: string, rows: TaskRow[], ifEmpty: string): HTMLElement[] {
    const items = rows.map((row) => {
      const key = `${name} ${row.task}`;
      if (!this.chosen.has(key)) this.chosen.set(key, new Map());
      return taskItem(key, row, this.loaded?.runs.get(key), {
        toggle: () => (
          this.opened.delete(key) || this.opened.set(key, RUNS_AT_ONCE),
          this.change()
        ),
        more: () => (
          this.opened.set(key, (this.opened.get(key) ?? 0) * 2 + RUNS_AT_ONCE),
          this.reload()
        ),
        open: (route) => this.open(this.loaded?.path ?? "", route),
        chosen: this.chosen.get(key) ?? new Map(),
        redraw: () => this.draw(),
      });
    });
    const note = this.filters.typed.some(Boolean) ? "No task matches." : ifEmpty;
    const body = items.length
      ? element("ul", { "aria-label": title }, ...items)
      : element("p", { class: "ubunye-quiet" }, note);
    return [element("h2", {}, title), body];
  }
}

/** Fetch the first `count` rows, in as few pages as the server allows. */
async function first<Row>(
  count: number,
  page: (part: Pick<Query, "offset" | "limit">) => Promise<Page<Row>>,
): Promise<Page<Row>> {
  const found: Page<Row> = { rows: [], total: count };
  for (let offset = 0; offset < Math.min(count, found.total); offset += LARGEST_PAGE) {
    const { rows, total } = await page({ offset, limit: Math.min(count - offset, LARGEST_PAGE) });
    found.rows.push(...rows);
    found.total = total;
  }
  return found;
}

/** Keep one row for each task: of several cells with its name, the one with its own badge. */
function onePerTask(rows: TaskRow[]): TaskRow[] {
  const found = new Map<string, TaskRow>();
  for (const row of rows) if (row.badge.opens || !found.has(row.task)) found.set(row.task, row);
  return [...found.values()];
}
