import type { JupyterFrontEnd } from "@jupyterlab/application";
import { Notification } from "@jupyterlab/apputils";
import { refreshIcon, shareIcon, type LabIcon } from "@jupyterlab/ui-components";

import { messageOf, type Route } from "./api";
import { bump, makeTask } from "./edits";
import type { OpenNotebook } from "./notebook";
import { baselineIcon, bumpIcon, gateIcon, isTaskCell, receiptIcon } from "./parts";
import { rerunStale } from "./rerun";
import type { Tabs } from "./tabs";
import type { Watcher } from "./watcher";

export const OPEN = "ubunye:open";
export const LINEAGE = "ubunye:lineage";
export const RERUN = "ubunye:rerun-stale";
export const GATE = "ubunye:gate";

interface NotebookCommand {
  label: string;
  icon: LabIcon;
  run(notebook: OpenNotebook): Promise<unknown>;
  /** Which code cells have it in their toolbar: task cells, or all the others. */
  showsOn?: "task" | "plain";
  /** Whether it changes the active cell, which the user must be able to see. */
  edits?: boolean;
}

/** Register the commands, and return the ids of those that belong in the palette. */
export function addCommands(app: JupyterFrontEnd, watcher: Watcher, tabs: Tabs): string[] {
  const commands: Record<string, NotebookCommand> = {
    "ubunye:make-task": {
      label: "Make This Cell a Task",
      icon: receiptIcon,
      showsOn: "plain",
      edits: true,
      run: (notebook) => makeTask(notebook, watcher.notebooks),
    },
    "ubunye:bump": {
      label: "Bump This Task's Version",
      icon: bumpIcon,
      showsOn: "task",
      edits: true,
      run: bump,
    },
    [GATE]: {
      label: "Gate This Notebook",
      icon: gateIcon,
      showsOn: "task",
      run: ({ path }) => tabs.open(path, { view: "gate" }),
    },
    "ubunye:export": {
      label: "Export Receipts as the Baseline",
      icon: baselineIcon,
      showsOn: "task",
      run: ({ path }) => tabs.export(path),
    },
    [RERUN]: { label: "Rerun Stale Cells", icon: refreshIcon, run: rerunStale },
  };

  for (const [id, { label, icon, run, showsOn, edits }] of Object.entries(commands)) {
    // A second click must not start it again, or a cell that changes its input would do so twice.
    const running = new Set<OpenNotebook>();
    const target = ({ notebook } = watcher) =>
      notebook && !running.has(notebook) && (!edits || notebook.panel.isVisible) ? notebook : null;
    let complaint: string | undefined;
    const notify = () => app.commands.notifyCommandChanged(id);
    app.commands.addCommand(id, {
      label: ({ toolbar }) => (toolbar ? "" : label),
      caption: label,
      icon: ({ isPalette }) => (isPalette ? undefined : icon),
      isEnabled: () => target() !== null,
      isVisible: ({ toolbar }) => !toolbar || kindOfActiveCell(watcher.notebook) === showsOn,
      execute: async () => {
        const notebook = target();
        if (!notebook) return;
        if (complaint) Notification.dismiss(complaint);
        running.add(notebook);
        notify();
        try {
          await run(notebook);
        } catch (error) {
          complaint = Notification.error(messageOf(error), { autoClose: false });
        }
        running.delete(notebook);
        notify();
      },
    });
    watcher.changed.connect(notify);
    app.shell.currentChanged?.connect(notify);
  }

  app.commands.addCommand(LINEAGE, {
    label: "Show Lineage",
    caption: "Show Lineage",
    icon: ({ isPalette }) => (isPalette ? undefined : shareIcon),
    execute: () => tabs.open(watcher.path, { view: "graph" }),
  });
  app.commands.addCommand(OPEN, {
    label: "Open a Receipt View",
    // A reload waits for this command, and the view's content waits for the reload.
    execute: ({ path, route }) => void tabs.open(String(path), route as Route),
  });
  return [...Object.keys(commands), LINEAGE];
}

function kindOfActiveCell(notebook: OpenNotebook | undefined): "task" | "plain" | null {
  const cell = notebook?.panel.content.activeCell?.model;
  if (cell?.type !== "code") return null;
  return isTaskCell(cell) ? "task" : "plain";
}
