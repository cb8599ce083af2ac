// The widgets' views as tabs in the main area. The server answers them, and not the kernel.

import { MainAreaWidget } from "@jupyterlab/apputils";
import { Widget } from "@lumino/widgets";

import { element } from "../../ubunye_nb/ui/frontend/dom.js";
import { mount } from "../../ubunye_nb/ui/frontend/view.js";
import { ask, messageOf, type Query, type Route } from "./api";
import { receiptIcon } from "./parts";

const TITLES: Record<string, string> = {
  run: "Receipt",
  compare: "Compare",
  graph: "Lineage",
  gate: "Gate",
};

export class View extends Widget {
  constructor() {
    super();
    this.addClass("ubunye-view");
    this.node.tabIndex = -1;
  }

  /** Show `html`. A click on a link requests its route from `where`, and then calls `onMove`. */
  async fill(
    html: Promise<{ html: string }>,
    where: Query,
    onMove?: (route: Route) => void,
  ): Promise<void> {
    const follow = async (route: Route | null) => {
      try {
        const answer = await ask("page", { ...where, route: route ?? undefined });
        if (route) onMove?.(route);
        return answer;
      } catch (error) {
        return { error: messageOf(error) };
      }
    };
    try {
      mount(this.node, (await html).html, follow);
    } catch (error) {
      this.node.replaceChildren(element("p", { role: "alert" }, messageOf(error)));
    }
  }

  protected onActivateRequest(): void {
    this.node.focus();
  }
}

/** A tab for one kind of view of one task. It remembers its route, to be restored on reload. */
export class ViewTab extends MainAreaWidget<View> {
  constructor(
    public path: string,
    public route: Route,
  ) {
    super({ content: new View() });
    const task = String(route.task ?? "")
      .split("/")
      .pop();
    this.title.label = [TITLES[String(route.view)], task].filter(Boolean).join(": ");
    this.title.icon = receiptIcon;
  }

  get key(): string {
    return ViewTab.keyOf(this.path, this.route);
  }

  static keyOf(path: string, route: Route): string {
    return JSON.stringify([path, route.view, route.task]);
  }
}
