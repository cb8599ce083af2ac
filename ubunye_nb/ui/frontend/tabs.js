import { all, element } from "./dom.js";

/**
 * Turn a row of disclosures, which is all that static HTML can have, into tabs.
 * @param {HTMLElement} holder
 * @param {string | undefined} wanted The label of the tab to start on, if there is such a tab.
 */
export function makeTabs(holder, wanted) {
  const parts = all(holder, ":scope > details").map((details) => {
    const label = details.firstElementChild?.textContent ?? "";
    const content = details.lastElementChild?.childNodes ?? [];
    return {
      label,
      tab: element("button", { type: "button", role: "tab", "aria-label": label }, label),
      panel: element("div", { role: "tabpanel", "aria-label": label }, ...content),
    };
  });
  const list = element("div", { role: "tablist" }, ...parts.map(({ tab }) => tab));
  holder.replaceChildren(list, ...parts.map(({ panel }) => panel));

  /** @param {number} chosen */
  function select(chosen) {
    parts.forEach(({ tab, panel }, at) => {
      tab.setAttribute("aria-selected", String(at === chosen));
      tab.tabIndex = at === chosen ? 0 : -1;
      panel.hidden = at !== chosen;
    });
  }

  parts.forEach(({ tab }, at) => {
    tab.addEventListener("click", () => select(at));
    tab.addEventListener("keydown", (event) => {
      const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: -1 }[event.key];
      if (to === undefined) return;
      event.preventDefault();
      const next = parts.at(to % parts.length)?.tab;
      next?.focus();
      next?.click();
    });
  });
  const start = parts.findIndex(({ label }) => label === wanted);
  select(Math.max(start, 0));
}
