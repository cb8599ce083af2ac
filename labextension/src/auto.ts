// Turning `%ubunye auto` on in each new kernel of a notebook that asks for it.

import type { JupyterFrontEnd } from "@jupyterlab/application";
import { Notification } from "@jupyterlab/apputils";
import { NotebookActions } from "@jupyterlab/notebook";

import { element } from "../../ubunye_nb/ui/frontend/dom.js";
import { messageOf } from "./api";
import { load } from "./kernel";
import type { OpenNotebook } from "./notebook";
import type { Watcher } from "./watcher";

export const AUTO = "ubunye:auto";

const METADATA = "ubunye";

export function addAutoCommand(app: JupyterFrontEnd, watcher: Watcher): void {
  /** The notebooks in whose present kernel we have turned it on. */
  const started = new WeakSet<OpenNotebook>();

  function isWanted({ panel }: OpenNotebook): boolean {
    const own: unknown = panel.model?.getMetadata(METADATA)?.auto;
    return typeof own === "boolean" ? own : watcher.settings.recordEveryCell;
  }

  function turn(notebook: OpenNotebook, isOn: boolean): void {
    const { kernel } = notebook;
    const spec = kernel && app.serviceManager.kernelspecs.specs?.kernelspecs[kernel.name];
    if (!kernel || spec?.language !== "python") return;
    if (isOn) started.add(notebook);
    else started.delete(notebook);
    load(kernel, isOn).then(
      () => notebook.outdate(),
      (error) => Notification.error(messageOf(error), { autoClose: false }),
    );
  }

  watcher.eachNotebook((notebook) => {
    const { panel } = notebook;
    const forget = () => void started.delete(notebook);
    panel.sessionContext.kernelChanged.connect(forget, panel);
    panel.sessionContext.statusChanged.connect((_, status) => {
      if (["starting", "restarting", "autorestarting"].includes(status)) forget();
    }, panel);
  });
  // This comes before the cell's own request is sent, and a kernel takes them in order.
  NotebookActions.executionScheduled.connect((_, { notebook: content }) => {
    const notebook = watcher.notebooks.find(({ panel }) => panel.content === content);
    if (!notebook || isWanted(notebook) === started.has(notebook)) return;
    turn(notebook, isWanted(notebook));
    notebook.beforeCell(true);
  });

  app.commands.addCommand(AUTO, {
    label: "Record Every Cell of This Notebook",
    caption: "Turn on %ubunye auto whenever this notebook's kernel starts",
    isEnabled: () => Boolean(watcher.notebook?.panel.isVisible),
    isToggled: () => Boolean(watcher.notebook && isWanted(watcher.notebook)),
    execute: () => {
      const { notebook } = watcher;
      const model = notebook?.panel.isVisible && notebook.panel.model;
      if (!model) return;
      const auto = !isWanted(notebook);
      model.setMetadata(METADATA, { ...model.getMetadata(METADATA), auto });
      turn(notebook, auto);
      notify();
    },
  });
  const notify = () => app.commands.notifyCommandChanged(AUTO);
  watcher.changed.connect(notify);
  app.shell.currentChanged?.connect(notify);
}

/** Make a checkbox for the command. */
export function autoSwitch(commands: JupyterFrontEnd["commands"]): HTMLElement {
  const box = element("input", { type: "checkbox" });
  const update = () => {
    box.checked = commands.isToggled(AUTO);
    box.disabled = !commands.isEnabled(AUTO);
  };
  update();
  commands.commandChanged.connect((_, { id }) => id === AUTO && update());
  box.addEventListener("change", () => void commands.execute(AUTO));
  const attributes = { class: "ubunye-switch", title: commands.caption(AUTO) };
  return element("label", attributes, box, "Record every cell");
}
