import type { INotebookTracker, NotebookPanel } from "@jupyterlab/notebook";
import type { ISettingRegistry } from "@jupyterlab/settingregistry";
import { Debouncer, Poll } from "@lumino/polling";
import { Signal } from "@lumino/signaling";

import { ask, type Query } from "./api";

const TYPING_PAUSE_MS = 400;

export interface Settings {
  showBadges: boolean;
  pollSeconds: number;
  baselineFolder: string;
}

/** Which notebook and store are in view, and when either has changed. */
export class Watcher {
  readonly changed = new Signal<this, void>(this);
  private stamp = "";
  private sources = "";

  constructor(
    private notebooks: INotebookTracker,
    private stored: ISettingRegistry.ISettings,
    private folder: () => string,
  ) {
    const poll = new Poll({ factory: () => this.checkStore(), standby: "when-hidden" });
    const configure = () => {
      const interval = this.settings.pollSeconds * 1000;
      poll.frequency = { interval, backoff: true, max: Math.max(interval, 30_000) };
      this.changed.emit();
    };
    configure();
    stored.changed.connect(configure);

    const typed = new Debouncer(() => this.noticeEdits(), TYPING_PAUSE_MS);
    notebooks.currentChanged.connect(() => this.changed.emit());
    const follow = (panel: NotebookPanel) => {
      panel.context.model.contentChanged.connect(() => void typed.invoke(), panel);
      panel.sessionContext.statusChanged.connect((_, status) => {
        if (status === "idle") void poll.refresh();
      }, panel);
    };
    notebooks.forEach(follow);
    notebooks.widgetAdded.connect((_, panel) => follow(panel));
  }

  get settings(): Settings {
    return this.stored.composite as unknown as Settings;
  }

  get notebook(): NotebookPanel | null {
    return this.notebooks.currentWidget;
  }

  get path(): string {
    return this.notebook?.context.localPath ?? this.folder();
  }

  /** Return the notebook's path, and the cells that mention us as they read now, saved or not. */
  about(panel = this.notebook): Query {
    const cells = [...(panel?.model?.cells ?? [])]
      .filter((cell) => cell.type === "code")
      .map((cell) => ({ id: cell.id, source: cell.sharedModel.getSource() }))
      .filter(({ source }) => /ubunye/i.test(source));
    const path = panel?.context.localPath ?? this.path;
    return { path, cells, baseline: this.settings.baselineFolder };
  }

  private async checkStore(): Promise<void> {
    const path = this.path;
    const stamp = path + (await ask("stamp", { path })).stamp;
    if (stamp === this.stamp) return;
    this.stamp = stamp;
    this.changed.emit();
  }

  /** Signal edits to task cells only: an output or a plain cell changes no badge. */
  private noticeEdits(): void {
    const sources = JSON.stringify(this.about());
    if (sources === this.sources) return;
    this.sources = sources;
    this.changed.emit();
  }
}

/** Wrap `work` so that it never runs twice at once, and runs again if it was called meanwhile. */
export function oneAtATime(work: () => Promise<void>): () => void {
  let isRunning = false;
  let isDue = false;
  return async () => {
    isDue = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isDue) {
        isDue = false;
        await work();
      }
    } finally {
      isRunning = false;
    }
  };
}
