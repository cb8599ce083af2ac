import type { IStateDB } from "@jupyterlab/statedb";
import { PanelWithToolbar } from "@jupyterlab/ui-components";
import { Widget } from "@lumino/widgets";

import { all, element } from "../../ubunye_nb/ui/frontend/dom.js";
import { askServer, messageOf } from "./api";
import type { CellRow, Page, Query, Route, RunRow, TaskRow } from "./api";
import { Filters, type Typed } from "./filters";
import { taskItem } from "./history";
import { oneAtATime } from "./pacing";
import { button, receiptIcon } from "./parts";
import type { Watcher } from "./watcher";

const STATE_KEY = "ubunye:panel";
const TASKS_AT_ONCE = 50;
const RUNS_AT_ONCE = 10;
const LARGEST_PAGE = 200;

interface Loaded {
  path: string;
  /** The notebook's tasks that the filters leave out. */
  hidden: string[];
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
  private error: string | null = null;
  /** What the lists show now. */
  private look = "";
  private reload = oneAtATime(() => this.load());

  constructor(
    private watcher: Watcher,
    private state: IStateDB,
    private open: (path: string, route: Route) => void,
    autoSwitch: HTMLElement,
  ) {
    super();
    this.id = "ubunye-panel";
    this.title.icon = receiptIcon;
    this.title.caption = "Receipts";
    this.addClass("ubunye-panel");
    this.addWidget(this.toolbar);
    this.addWidget(new Widget({ node: autoSwitch }));
    this.addWidget(new Widget({ node: this.filters.node }));
    this.addWidget(new Widget({ node: this.lists }));
    this.filters.node.addEventListener("input", () => this.change());
    // An old tick must not wait for the server's list.
    watcher.changed.connect(() => (this.draw(), this.reload()));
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
    const { notebook: open, path } = this.watcher;
    const query = { path, filter: this.filters.filter };
    try {
      const own = onePerTask(open?.rows ?? []);
      const among = own.map(({ task }) => task);
      const store = await first(this.taskCount, (page) =>
        askServer("tasks", { ...query, ...page, among }),
      );
      const hidden = among.filter((task) => !store.matching.includes(task));
      const runs = new Map<string, Page<RunRow>>();
      for (const [list, rows] of Object.entries({ notebook: own, store: store.rows })) {
        for (const row of rows) {
          const key = keyOf(list, row);
          const count = this.opened.get(key);
          if (!count) continue;
          const about = { ...query, task: row.task, notebook: row.notebook };
          runs.set(key, await first(count, (page) => askServer("runs", { ...about, ...page })));
        }
      }
      // A tick names a run of one history, and another notebook may have a task of that name.
      if (path !== this.loaded?.path) {
        this.chosen.clear();
        this.look = "";
      }
      this.loaded = { path, hidden, store, runs };
      this.error = null;
    } catch (error) {
      this.error = messageOf(error);
    }
    this.draw();
  }

  private draw(): void {
    const { notebook: open, path } = this.watcher;
    const error = this.error ?? open?.error;
    if (error) return this.lists.replaceChildren(element("p", { role: "alert" }, error));
    if (!this.isVisible || this.loaded?.path !== path) return;
    const { hidden, store } = this.loaded;
    const own = onePerTask(open?.rows ?? []);
    const notebook = open && own.filter(({ task }) => !hidden.includes(task));
    // The notebook knows of its kernel, and of edits that are not saved.
    const stored = store.rows.map((row) => own.find((one) => idOf(one) === idOf(row)) ?? row);
    const title = `All tasks (${store.total.toLocaleString()})`;
    const content = [
      ...(notebook
        ? this.list("notebook", "This notebook", notebook, "No cell is a task yet.")
        : []),
      ...this.list("store", title, stored, "No task has run here yet."),
    ];
    if (store.total > store.rows.length) {
      const more = () => ((this.taskCount += TASKS_AT_ONCE), this.reload());
      const link = button("more", "ubunye-button", more, "More tasks");
      content.push(element("div", { class: "ubunye-footer" }, link));
    }
    // A redraw between a press and its release would swallow the click.
    const look = JSON.stringify([path, content.map((node) => node.outerHTML), this.ticked()]);
    if (look === this.look && !this.lists.querySelector("[role=alert]")) return;
    this.look = look;
    const focused = this.lists.querySelector<HTMLElement>(":focus")?.dataset.key;
    this.lists.replaceChildren(...content);
    if (focused)
      all(this.lists, "[data-key]")
        .find((one) => one.dataset.key === focused)
        ?.focus({ preventScroll: true });
  }

  private ticked(): string[] {
    return [...this.chosen.values()].flatMap((runs) => [...runs.keys()]);
  }

  private list(name: string, title: string, rows: TaskRow[], ifEmpty: string): HTMLElement[] {
    const items = rows.map((row) => {
      const key = keyOf(name, row);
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
async function first<Answer extends Page<unknown>>(
  count: number,
  page: (part: Pick<Query, "offset" | "limit">) => Promise<Answer>,
): Promise<Answer> {
  const part = (offset: number) => page({ offset, limit: Math.min(count - offset, LARGEST_PAGE) });
  const found = await part(0);
  for (let offset = LARGEST_PAGE; offset < Math.min(count, found.total); offset += LARGEST_PAGE)
    found.rows.push(...(await part(offset)).rows);
  return found;
}

/** Keep one row for each task: of several cells with its name, a stale one, or else the lowest. */
function onePerTask(cells: CellRow[]): TaskRow[] {
  const found = new Map<string, TaskRow>();
  for (const { row } of cells)
    if (found.get(row.task)?.badge.state !== "stale") found.set(row.task, row);
  return [...found.values()];
}

function idOf({ notebook, task }: TaskRow): string {
  return JSON.stringify([notebook, task]);
}

function keyOf(list: string, row: TaskRow): string {
  return `${list} ${list === "store" ? idOf(row) : row.task}`;
}
