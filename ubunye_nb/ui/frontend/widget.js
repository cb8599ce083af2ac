// Every widget's state holds this file, so it is kept small. The kernel sends the rest.

/** @type {import("@anywidget/types").Initialize<{key: string}>} */
function initialize({ model }) {
  /** @type {Map<string, (message: import("./view.js").Message) => void>} */
  const waiting = new Map();
  /** @type {import("./output.js").Send} */
  const send = (request, onProgress) =>
    new Promise((resolve) => {
      // Every browser tab of a notebook receives every answer.
      const id = String(Math.random());
      waiting.set(id, (message) => {
        if (message.progress) return onProgress?.(message.progress);
        waiting.delete(id);
        resolve(message);
      });
      model.send({ id, ...request });
    });
  const life = new AbortController();

  model.on("msg:custom", (message) => waiting.get(message.id)?.(message));
  // The kernel has restarted.
  model.on("comm_live_update", () => life.abort());
  // Only JupyterLab's manager has a notebook. The others draw a widget in a frame of its own.
  const { context } = /** @type {import("./output.js").Manager} */ (model.widget_manager);
  if (!context) return;
  void send({}).then(async ({ script }) => {
    // The same address gives the same module, so a page loads it once.
    /** @type {typeof import("./output.js")} */
    const output = await import(`data:text/javascript,${encodeURIComponent(script ?? "")}`);
    output.makeLive(model.get("key"), send, context, life);
  });
  return () => life.abort();
}

export default { initialize };
