// The kernel decides what is stale and in which order. We only run the cells, for their outputs.

import { Notification } from "@jupyterlab/apputils";
import { NotebookActions } from "@jupyterlab/notebook";

import type { OpenNotebook } from "./notebook";
import { NOTICE } from "./parts";

const NO_KERNEL = "No kernel has run this notebook with ubunye_nb loaded. Run it from the top.";

export async function rerunStale(notebook: OpenNotebook): Promise<void> {
  const { content, sessionContext } = notebook.panel;
  const skipped: string[] = [];
  let count = 0;
  try {
    let step = await notebook.askKernel("start-refresh");
    for (; step?.run; step = await notebook.askKernel("continue-refresh"), count++) {
      const { id, source } = step.run;
      const cell = content.widgets.find(({ model }) => model.id === id);
      if (cell?.model.sharedModel.getSource() !== source)
        throw new Error("The notebook was edited meanwhile. Rerun its stale cells again.");
      skipped.push(...step.skipped);
      // If it fails, the kernel sees that, and stops.
      await NotebookActions.runCells(content, [cell], sessionContext);
    }
    if (!step) throw new Error(NO_KERNEL);
    if (step.stop) throw new Error(step.stop);
    skipped.push(...step.skipped);
  } finally {
    // It may have put variables back, which no execution announces.
    notebook.outdate();
  }
  if (count) return;
  const notice = skipped.length ? `No cell was rerun. ${skipped[0]}` : "No cell is stale.";
  Notification.info(notice, NOTICE);
}
