// Every widget's state holds this file, so it is kept small. The kernel sends the rest.

/** @type {import("@anywidget/types").Render<{saved: string}>} */
function render({ model, el }) {
  /** @type {Map<string, (message: import("./view.js").Message) => void>} */
  const waiting = new Map();
  /** @type {import("./view.js").Ask} */
  const ask = (route, onProgress) =>
    new Promise((resolve) => {
      // Every view of a widget receives every answer.
      const id = String(Math.random());
      waiting.set(id, (message) => {
        if (message.progress) return onProgress?.(message.progress);
        waiting.delete(id);
        resolve(message);
      });
      model.send({ id, route });
    });
  const showSaved = () => (el.innerHTML = model.get("saved"));

  showSaved();
  model.on("msg:custom", (message) => waiting.get(message.id)?.(message));
  // The kernel has restarted.
  model.on("comm_live_update", showSaved);
  ask(null).then(async ({ script, html }) => {
    // The same address gives the same module, so a page loads it once.
    /** @type {typeof import("./view.js")} */
    const view = await import(`data:text/javascript,${encodeURIComponent(script ?? "")}`);
    view.mount(el, html ?? "", ask);
  });
}

export default { render };
