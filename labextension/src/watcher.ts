import { NotebookActions, type INotebookTracker, type NotebookPanel } from "@jupyterlab/notebook";
import type { ISettingRegistry } from "@jupyterlab/settingregistry";
import { Poll } from "@lumino/polling";
import { Signal } from "@lumino/signaling";

import { askServer, messageOf } from "./api";
import { OpenNotebook } from "./notebook";

// A run whose kernel has died, and the time since a run, change with no trace in the store.
const RECHECK_MS = 30_000;
const AWAY_AFTER_MS = 60_000;

export interface Settings {
  showBadges: boolean;
  recordEveryCell: boolean;
  pollSeconds: number;
  baselineFolder: string;
}

/** The open notebooks, and when one of them or the store in view has changed. */
export class Watcher {
  readonly changed = new Signal<this, void>(this);
  /** That of the file browser's store, while no notebook is open. */
  stamp = "";
  private opened = new Signal<this, OpenNotebook>(this);
  private followed = new Map<NotebookPanel, OpenNotebook>();
  private lastInput = Date.now();
  private lastRecheck = Date.now();

  constructor(
    private tracker: INotebookTracker,
    private stored: ISettingRegistry.ISettings,
    private folder: () => string,
  ) {
    const poll = new Poll({ factory: () => this.poll(), standby: "when-hidden" });
    const configure = () => {
      const interval = this.settings.pollSeconds * 1000;
      poll.frequency = { interval, backoff: false, max: interval };
      this.changed.emit();
    };
    configure();
    stored.changed.connect(configure);

    for (const type of ["pointermove", "pointerdown", "keydown"]) {
      const options = { capture: true, passive: true };
      document.addEventListener(type, () => (this.lastInput = Date.now()), options);
    }
    tracker.forEach((panel) => this.follow(panel));
    tracker.widgetAdded.connect((_, panel) => this.follow(panel));
    tracker.currentChanged.connect(() => (this.changed.emit(), void poll.refresh()));
    NotebookActions.executionScheduled.connect((_, { notebook }) =>
      this.notebooks.find(({ panel }) => panel.content === notebook)?.beforeCell(),
    );
  }

  get settings(): Settings {
    return this.stored.composite as unknown as Settings;
  }

  get notebooks(): OpenNotebook[] {
    return [...this.followed.values()];
  }

  /** The notebook that was last in front. */
  get notebook(): OpenNotebook | undefined {
    return this.notebooks.find(({ panel }) => panel === this.tracker.currentWidget);
  }

  get path(): string {
    return this.notebook?.path ?? this.folder();
  }

  /** Return the notebook at a path if it is open, once a reload has opened them all again. */
  async restored(path: string): Promise<OpenNotebook | undefined> {
    await this.tracker.restored;
    return this.at(path);
  }

  at(path: string): OpenNotebook | undefined {
    return this.notebooks.find((notebook) => notebook.path === path);
  }

  /** Call `listener` with each notebook that is open, or is opened later. */
  eachNotebook(listener: (notebook: OpenNotebook) => void): void {
    this.notebooks.forEach(listener);
    this.opened.connect((_, notebook) => listener(notebook));
  }

  private follow(panel: NotebookPanel): void {
    const notebook = new OpenNotebook(panel, () => this.settings.baselineFolder);
    this.followed.set(panel, notebook);
    notebook.changed.connect(() => this.changed.emit());
    panel.disposed.connect(() => (this.followed.delete(panel), this.changed.emit()));
    this.opened.emit(notebook);
  }

  private async poll(): Promise<void> {
    const isUserHere = Date.now() - this.lastInput < AWAY_AFTER_MS;
    const inView = this.notebooks.filter(
      (one) => one === this.notebook || [...one.views].some(({ isVisible }) => isVisible),
    );
    await Promise.all(inView.map((notebook) => notebook.poll(isUserHere)));
    if (!this.notebook) await this.pollFolder();
    if (Date.now() - this.lastRecheck < RECHECK_MS) return;
    this.lastRecheck = Date.now();
    for (const notebook of inView) notebook.fromServer();
    this.changed.emit();
  }

  private async pollFolder(): Promise<void> {
    const { path } = this;
    const stamp = path + (await askServer("stamp", { path }).then((a) => a.stamp, messageOf));
    if (stamp === this.stamp) return;
    this.stamp = stamp;
    this.changed.emit();
  }
}
