// Offering `%ubunye restore` after a kernel has restarted.

import type { JupyterFrontEnd } from "@jupyterlab/application";
import { Notification } from "@jupyterlab/apputils";
import { NotebookActions } from "@jupyterlab/notebook";

import { messageOf } from "./api";
import { load } from "./kernel";
import type { OpenNotebook } from "./notebook";
import type { Watcher } from "./watcher";

export const RESTORE = "ubunye:restore";

const MOST_LISTED = 3;

export function addRestoreCommand(app: JupyterFrontEnd, watcher: Watcher): void {
  const offers = new Map<OpenNotebook, string>();

  function withdraw(notebook: OpenNotebook): void {
    const offer = offers.get(notebook);
    if (offer) Notification.dismiss(offer);
    offers.delete(notebook);
  }

  function offer(notebook: OpenNotebook): void {
    if (offers.has(notebook) || !notebook.rows.some(({ row }) => row.started)) return;
    const text = `The kernel of ${notebook.panel.title.label} has restarted.`;
    const actions = [{ label: "Restore variables", callback: () => void restore(notebook) }];
    offers.set(notebook, Notification.info(text, { actions, autoClose: false }));
  }

  async function restore(notebook: OpenNotebook): Promise<void> {
    withdraw(notebook);
    try {
      if (notebook.kernel) await load(notebook.kernel);
      const done = await notebook.askKernel("restore");
      if (!done) throw new Error("This notebook has no kernel that can restore its variables.");
      const count = Object.keys(done.variables).length;
      const cells = done.to_run.map(([cell]) => cell);
      const more = cells.length > MOST_LISTED ? ` and ${cells.length - MOST_LISTED} more` : "";
      const left = cells.length ? ` Still to run: ${cells.slice(0, MOST_LISTED).join(", ")}` : "";
      const restored = `Restored ${count} ${count === 1 ? "variable" : "variables"}.`;
      Notification.success(`${restored}${left}${more}`, { autoClose: left ? false : 5000 });
    } catch (error) {
      Notification.error(messageOf(error), { autoClose: false });
    } finally {
      notebook.outdate();
    }
  }

  watcher.eachNotebook((notebook) => {
    const { panel } = notebook;
    panel.disposed.connect(() => withdraw(notebook));
    panel.sessionContext.statusChanged.connect((_, status) => {
      if (status === "restarting" || status === "autorestarting") offer(notebook);
    }, panel);
  });
  // Whoever runs a cell, or all of them, has chosen otherwise.
  NotebookActions.executionScheduled.connect((_, { notebook: content }) => {
    [...offers.keys()].filter(({ panel }) => panel.content === content).forEach(withdraw);
  });

  app.commands.addCommand(RESTORE, {
    label: "Restore Variables",
    isEnabled: () => Boolean(watcher.notebook?.panel.isVisible),
    execute: () => watcher.notebook && restore(watcher.notebook),
  });
}
