// The commands that change a cell's text.

import { askServer } from "./api";
import { load } from "./kernel";
import type { OpenNotebook } from "./notebook";

// ubunye_nb/server/notebook.py has the same.
const LOADS = /^[ \t]*%(re)?load_ext +ubunye_nb\b/m;

/** Give the active cell a task line, with a name that no open notebook has. */
export async function makeTask(notebook: OpenNotebook, all: OpenNotebook[]): Promise<void> {
  const elsewhere = all.flatMap(({ cells }) => cells.map(({ source }) => source));
  const id = await edit(notebook, "as-task", elsewhere);
  // Without the extension a task line is only a comment, so load it now and in a cell above.
  const { cells, kernel, panel } = notebook;
  const at = cells.findIndex((cell) => cell.id === id);
  if (!cells.slice(0, at).some(({ source }) => LOADS.test(source))) {
    const source = "%load_ext ubunye_nb";
    panel.model?.sharedModel.insertCell(0, {
      cell_type: "code",
      source,
      metadata: { trusted: true },
    });
  }
  if (kernel) await load(kernel);
  notebook.outdate();
}

export async function bump(notebook: OpenNotebook): Promise<void> {
  await edit(notebook, "bumped");
}

/** Replace the active cell's source with the server's, and return the cell's id. */
async function edit(
  { panel, path }: OpenNotebook,
  endpoint: "as-task" | "bumped",
  elsewhere: string[] = [],
): Promise<string> {
  const cell = panel.content.activeCell?.model;
  if (cell?.type !== "code") throw new Error("Select a code cell first.");
  const before = cell.sharedModel.getSource();
  const { source } = await askServer(endpoint, { path, source: before, elsewhere });
  if (cell.sharedModel.getSource() !== before)
    throw new Error("The cell changed meanwhile. Try again.");
  cell.sharedModel.setSource(source);
  return cell.id;
}
