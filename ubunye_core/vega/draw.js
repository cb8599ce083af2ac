// Draws one chart. Python calls `draw`, and runs the queued jobs until there is an `outcome`.

const { vega, vegaLite } = /** @type {any} */ (globalThis);

// No font is at hand to measure with, so these are Helvetica's and Arial's widths, in ems.
/** @type {[number, RegExp][]} */
const WIDTHS = [
  [0.56, /[\d#$?L_abdeghnopqu]/],
  [0.22, /['ijl]/],
  [0.28, /[ !,./:;I[\\\]|ft]/],
  [0.34, /["()*\-`r{}]/],
  [0.5, /[J^cksvxyz]/],
  [0.6, /[+<=>~FTZ−]/],
  [0.67, /[&ABEKPSVXY]/],
  [0.72, /[CDHNRUw]/],
  [0.8, /[GOQMm]/],
  [0.95, /[%W@]/],
  [0, /\p{Mark}/u],
  // Other scripts and symbols. Those from the dashes on, such as Chinese, are mostly square.
  [0.6, /[^\u2010-\u{10ffff}]/u],
];
const SQUARE = 1;
const BOLD = 1.08;

/**
 * @param {{fontWeight?: string | number, limit?: number}} item
 * @param {unknown} text
 */
vega.textMetrics.width = (item, text) => {
  let ems = 0;
  for (const letter of String(text ?? "").trim()) {
    ems += WIDTHS.find(([, letters]) => letters.test(letter))?.[0] ?? SQUARE;
  }
  const isBold = item.fontWeight === "bold" || Number(item.fontWeight) >= 600;
  const width = ems * vega.textMetrics.height(item) * (isBold ? BOLD : 1);
  // Longer text is cut to its limit.
  return item.limit && item.limit > 0 ? Math.min(width, item.limit) : width;
};

/** @param {{svg: string} | {error: string}} outcome */
function finish(outcome) {
  if (!("outcome" in globalThis)) Object.assign(globalThis, { outcome: JSON.stringify(outcome) });
}

/** @param {string} json A Vega-Lite spec. */
async function draw(json) {
  const fail = (/** @type {unknown} */ error) => finish({ error: String(error) });
  // Vega would log these two, and go on to draw an empty chart.
  const logger = { ...vega.logger(), error: fail };
  const loader = { ...vega.loader(), load: async () => fail("its data is at an address") };
  try {
    const { spec } = vegaLite.compile(JSON.parse(json));
    const view = new vega.View(vega.parse(spec), { renderer: "none", logger, loader });
    // Cutting a label short can leave half of an emoji.
    finish({ svg: (await view.toSVG()).toWellFormed() });
  } catch (error) {
    fail(error);
  }
}

Object.assign(globalThis, { draw });
