// Every widget's state holds this file, so it is kept small. The kernel sends the rest.

/** @type {import("@anywidget/types").Initialize<{key: string}>} */
function initialize({ model }) {
  const [key, life] = [model.get("key"), new AbortController()];
  // The kernel has restarted.
  model.on("comm_live_update", () => life.abort());
  void start(key, /** @type {any} */ (model.widget_manager), life);
  return () => life.abort();
}

/**
 * @param {string} key Also the id of the widget's model.
 * @param {import("./output.js").Manager} manager
 * @param {AbortController} life
 */
async function start(key, manager, life) {
  const model = await manager.get_model(key);
  // A model that was saved has no comm, and only JupyterLab's manager has a notebook.
  if (!model.comm || !manager.context) return;
  /** @type {Map<string, (message: import("./view.js").Message) => void>} */
  const waiting = new Map();
  // Not "msg:custom": anywidget drops those for good if a busy page took 2 s to load this file.
  model.comm.on_msg(({ content: { data } }) => waiting.get(data.content?.id)?.(data.content));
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
  const { script } = await send({});
  // The same address gives the same module, so a page loads it once.
  /** @type {typeof import("./output.js")} */
  const output = await import(`data:text/javascript,${encodeURIComponent(script ?? "")}`);
  output.makeLive(key, send, manager.context, life);
}

export default { initialize };
