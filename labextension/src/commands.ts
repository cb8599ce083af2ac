import type { JupyterFrontEnd } from "@jupyterlab/application";
import { Notification } from "@jupyterlab/apputils";
import { NotebookActions, type NotebookPanel } from "@jupyterlab/notebook";
import { refreshIcon, shareIcon, type LabIcon } from "@jupyterlab/ui-components";

import { ask, messageOf, type Route } from "./api";
import { baselineIcon, bumpIcon, gateIcon, receiptIcon } from "./parts";
import type { Tabs } from "./tabs";
import type { Watcher } from "./watcher";

export const OPEN = "ubunye:open";
export const LINEAGE = "ubunye:lineage";
export const RERUN = "ubunye:rerun-stale";
export const GATE = "ubunye:gate";

const LOAD = "%load_ext ubunye_nb";
// ubunye_nb/server/notebook.py and ubunye_nb/notebooks/cell_syntax.py have the same.
const LOADS = /^[ \t]*%(re)?load_ext +ubunye_nb\b/m;
const TASK_LINE = /^\s*(%%ubunye_task|#[ \t]*ubunye[ \t]*:[ \t]*task)(\s|$)/im;
const NOTICE = { autoClose: 5000 };

interface NotebookCommand {
  label: string;
  icon: LabIcon;
  run(panel: NotebookPanel): Promise<unknown>;
  /** Which code cells have it in their toolbar: task cells, or all the others. */
  showsOn?: "task" | "plain";
}

/** Register the commands, and return the ids of those that belong in the palette. */
export function addCommands(app: JupyterFrontEnd, watcher: Watcher, tabs: Tabs): string[] {
  const commands: Record<string, NotebookCommand> = {
    "ubunye:make-task": {
      label: "Make This Cell a Task",
      icon: receiptIcon,
      showsOn: "plain",
      run: async (panel) => ensureLoaded(panel, await edit(watcher, panel, "as-task")),
    },
    "ubunye:bump": {
      label: "Bump This Task's Version",
      icon: bumpIcon,
      showsOn: "task",
      run: (panel) => edit(watcher, panel, "bumped"),
    },
    [GATE]: {
      label: "Gate This Notebook",
      icon: gateIcon,
      showsOn: "task",
      run: (panel) => tabs.open(panel.context.localPath, { view: "gate" }),
    },
    "ubunye:export": {
      label: "Export Receipts as the Baseline",
      icon: baselineIcon,
      showsOn: "task",
      run: async (panel) => {
        const { count } = await ask("export", watcher.about(panel));
        const what = count === 1 ? "1 receipt" : `${count} receipts`;
        const folder = watcher.settings.baselineFolder;
        Notification.success(`Exported ${what}. Commit ${folder}.`, NOTICE);
      },
    },
    [RERUN]: {
      label: "Rerun Stale Cells",
      icon: refreshIcon,
      run: (panel) => rerunStale(watcher, panel),
    },
  };

  for (const [id, { label, icon, run, showsOn }] of Object.entries(commands)) {
    app.commands.addCommand(id, {
      label: ({ toolbar }) => (toolbar ? "" : label),
      caption: label,
      icon: ({ isPalette }) => (isPalette ? undefined : icon),
      isEnabled: () => watcher.notebook !== null,
      isVisible: ({ toolbar }) => !toolbar || kindOfActiveCell(watcher.notebook) === showsOn,
      execute: async () => {
        try {
          if (watcher.notebook) await run(watcher.notebook);
        } catch (error) {
          Notification.error(messageOf(error), { autoClose: false });
        }
      },
    });
  }
  watcher.changed.connect(() =>
    Object.keys(commands).forEach((id) => app.commands.notifyCommandChanged(id)),
  );

  app.commands.addCommand(LINEAGE, {
    label: "Show Lineage",
    caption: "Show Lineage",
    icon: ({ isPalette }) => (isPalette ? undefined : shareIcon),
    execute: () => tabs.open(watcher.path, { view: "graph" }),
  });
  app.commands.addCommand(OPEN, {
    label: "Open a Receipt View",
    execute: ({ path, route }) => tabs.open(String(path), route as Route),
  });
  return [...Object.keys(commands), LINEAGE];
}

function kindOfActiveCell(panel: NotebookPanel | null): "task" | "plain" | null {
  const cell = panel?.content.activeCell?.model;
  if (cell?.type !== "code") return null;
  return TASK_LINE.test(cell.sharedModel.getSource()) ? "task" : "plain";
}

/** Replace the active cell's source with the server's, and return the cell's id. */
async function edit(
  watcher: Watcher,
  panel: NotebookPanel,
  endpoint: "as-task" | "bumped",
): Promise<string> {
  const cell = panel.content.activeCell?.model;
  if (cell?.type !== "code") throw new Error("Select a code cell first.");
  const before = cell.sharedModel.getSource();
  const { source } = await ask(endpoint, { ...watcher.about(panel), source: before });
  if (cell.sharedModel.getSource() !== before)
    throw new Error("The cell changed meanwhile. Try again.");
  cell.sharedModel.setSource(source);
  return cell.id;
}

/** Load the extension, without which a task line is only a comment: now, and in a cell above. */
async function ensureLoaded(panel: NotebookPanel, taskCell: string): Promise<void> {
  const shared = panel.model?.sharedModel;
  if (!shared) return;
  const at = shared.cells.findIndex(({ id }) => id === taskCell);
  const above = shared.cells.slice(0, at).filter(({ cell_type }) => cell_type === "code");
  if (!above.some((cell) => LOADS.test(cell.getSource())))
    shared.insertCell(0, { cell_type: "code", source: LOAD, metadata: { trusted: true } });
  // A cell that loads it may not have run. Unlike the magic, this prints nothing if it has.
  const code = 'get_ipython().extension_manager.load_extension("ubunye_nb")';
  const kernel = panel.sessionContext.session?.kernel;
  const reply = await kernel?.requestExecute({ code, silent: true, stop_on_error: false }).done;
  if (reply?.content.status === "error")
    throw new Error(
      `The kernel cannot load ubunye_nb (${reply.content.evalue}). Install ubunye-nb there.`,
    );
}

async function rerunStale(watcher: Watcher, panel: NotebookPanel): Promise<void> {
  const { rows } = await ask("reruns", watcher.about(panel));
  if (!rows.length) return void Notification.info("No cell is stale.", NOTICE);
  const kernel = panel.sessionContext.session?.kernel;
  if (!kernel) throw new Error("This notebook has no kernel. Choose one, and run it from the top.");
  for (const { cell: id, preparation } of rows) {
    const { content } = await kernel.requestExecute({ code: preparation, silent: true }).done;
    if (content.status === "error") {
      const isNew = content.ename === "UsageError";
      throw new Error(
        isNew ? "This kernel has not run the notebook. Run it from the top." : content.evalue,
      );
    }
    const cell = panel.content.widgets.find(({ model }) => model.id === id);
    if (!cell || !(await NotebookActions.runCells(panel.content, [cell], panel.sessionContext)))
      return;
  }
}
