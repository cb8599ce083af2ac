import { ILayoutRestorer, type JupyterFrontEndPlugin } from "@jupyterlab/application";
import { ICommandPalette, WidgetTracker } from "@jupyterlab/apputils";
import type { IDocumentWidget } from "@jupyterlab/docregistry";
import { IDefaultFileBrowser } from "@jupyterlab/filebrowser";
import { INotebookTracker } from "@jupyterlab/notebook";
import { ISettingRegistry } from "@jupyterlab/settingregistry";
import { IStateDB } from "@jupyterlab/statedb";
import { CommandToolbarButton } from "@jupyterlab/ui-components";
import type { ReadonlyJSONObject } from "@lumino/coreutils";

import type { Route } from "./api";
import { addAutoCommand, AUTO, autoSwitch } from "./auto";
import { showBadges } from "./badges";
import { addCommands, GATE, LINEAGE, OPEN, RERUN } from "./commands";
import { ReceiptsPanel } from "./panel";
import { addRestoreCommand, RESTORE } from "./restore";
import { Tabs } from "./tabs";
import { addReceiptViewer, RECEIPT_FACTORY } from "./viewer";
import { Watcher } from "./watcher";

const ID = "ubunye-nb:plugin";
const SHOW_PANEL = "ubunye:show-panel";

const plugin: JupyterFrontEndPlugin<void> = {
  id: ID,
  description: "Receipts, lineage and staleness beside a notebook.",
  autoStart: true,
  requires: [INotebookTracker, ISettingRegistry, IStateDB],
  optional: [ILayoutRestorer, ICommandPalette, IDefaultFileBrowser],
  async activate(
    app,
    notebooks: INotebookTracker,
    registry: ISettingRegistry,
    state: IStateDB,
    restorer: ILayoutRestorer | null,
    palette: ICommandPalette | null,
    files: IDefaultFileBrowser | null,
  ) {
    const watcher = new Watcher(notebooks, await registry.load(ID), () => files?.model.path ?? "");
    const tabs = new Tabs(app, watcher);
    const open = (path: string, route: Route) => void tabs.open(path, route);
    const listed = addCommands(app, watcher, tabs);
    addAutoCommand(app, watcher);
    addRestoreCommand(app, watcher);
    showBadges(watcher, open);

    const panel = new ReceiptsPanel(watcher, state, open, autoSwitch(app.commands));
    const labels = { [LINEAGE]: "Lineage", [RERUN]: "Rerun", [GATE]: "Gate" };
    for (const [id, label] of Object.entries(labels)) {
      panel.toolbar.addItem(id, new CommandToolbarButton({ commands: app.commands, id, label }));
    }
    app.shell.add(panel, "left", { rank: 450 });
    app.commands.addCommand(SHOW_PANEL, {
      label: "Show Receipts",
      execute: () => app.shell.activateById(panel.id),
    });
    for (const command of [SHOW_PANEL, AUTO, RESTORE, ...listed]) {
      palette?.addItem({ command, category: "Receipts", args: { isPalette: true } });
    }

    const viewers = new WidgetTracker<IDocumentWidget>({ namespace: "ubunye-receipts" });
    addReceiptViewer(app, viewers);

    restorer?.add(panel, panel.id);
    void restorer?.restore(tabs.tracker, {
      command: OPEN,
      args: ({ path, route }) => ({ path, route: route as ReadonlyJSONObject }),
      name: ({ key }) => key,
    });
    void restorer?.restore(viewers, {
      command: "docmanager:open",
      args: ({ context }) => ({ path: context.path, factory: RECEIPT_FACTORY }),
      name: ({ context }) => context.path,
    });
  },
};

export default plugin;
