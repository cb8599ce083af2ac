// A receipt's JSON file, as the receipt view.

import type { JupyterFrontEnd } from "@jupyterlab/application";
import type { WidgetTracker } from "@jupyterlab/apputils";
import {
  ABCWidgetFactory,
  DocumentWidget,
  type DocumentRegistry,
  type IDocumentWidget,
} from "@jupyterlab/docregistry";
import { DisposableDelegate } from "@lumino/disposable";

import { askServer, type Route } from "./api";
import { receiptIcon } from "./parts";
import { View } from "./views";

export const RECEIPT_FACTORY = "Receipt";
const RECEIPT_KEYS = ["run_id", "task_path", "task_name", "started_at"];

function parsed(context: DocumentRegistry.Context): Record<string, unknown> | null {
  try {
    return JSON.parse(context.model.toString().replace(/^\uFEFF/, ""));
  } catch {
    return null;
  }
}

class ReceiptFactory extends ABCWidgetFactory<IDocumentWidget<View>> {
  protected createNewWidget(context: DocumentRegistry.Context): IDocumentWidget<View> {
    const content = new View();
    const follow = (route: Route) => askServer("page", { path: context.localPath, route });
    const page = () => askServer("receipt", { path: context.localPath, receipt: parsed(context) });
    const draw = () => void content.fill(page(), follow);
    void context.ready.then(() => {
      draw();
      context.model.contentChanged.connect(draw, content);
    });
    const widget = new DocumentWidget({ content, context });
    widget.title.icon = receiptIcon;
    return widget;
  }
}

export function addReceiptViewer(
  app: JupyterFrontEnd,
  tracker: WidgetTracker<IDocumentWidget>,
): void {
  const options = { name: RECEIPT_FACTORY, fileTypes: ["json"], readOnly: true };
  const factory = new ReceiptFactory(options);
  factory.widgetCreated.connect((_, widget) => {
    widget.context.pathChanged.connect(() => void tracker.save(widget));
    void tracker.add(widget);
  });
  app.docRegistry.addWidgetFactory(factory);

  // A file's name does not say that it is a receipt, so the JSON viewer hands over once it has read it.
  app.docRegistry.addWidgetExtension("JSON", {
    createNew(widget: IDocumentWidget, context: DocumentRegistry.Context) {
      void context.ready.then(async () => {
        const content = parsed(context);
        if (!RECEIPT_KEYS.every((key) => typeof content?.[key] === "string")) return;
        const args = { path: context.path, factory: RECEIPT_FACTORY };
        await app.commands.execute("docmanager:open", args);
        widget.dispose();
      });
      return new DisposableDelegate(() => undefined);
    },
  });
}
