// What Vega expects of a browser, and QuickJS lacks. It is loaded before Vega.

Object.assign(globalThis, {
  console: { error() {}, warn() {}, log() {} },
  // Vega only polls with it, for work that is already queued.
  setTimeout: (/** @type {() => void} */ work) => queueMicrotask(work),
  // An animated chart stays on its first frame.
  setInterval() {},
  clearInterval() {},
  structuredClone: clone,
});

/**
 * Copy a spec, or a part of one.
 * @param {unknown} value
 * @returns {unknown}
 */
function clone(value) {
  if (Array.isArray(value)) return value.map(clone);
  if (value === null || typeof value !== "object") return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, clone(item)]));
}
