// The widgets' views as tabs in the main area.

import { MainAreaWidget } from "@jupyterlab/apputils";
import { PathExt } from "@jupyterlab/coreutils";
import { Signal } from "@lumino/signaling";
import { Widget } from "@lumino/widgets";

import { element } from "../../ubunye_nb/ui/frontend/dom.js";
import { mount } from "../../ubunye_nb/ui/frontend/view.js";
import { messageOf, type Route } from "./api";
import { receiptIcon } from "./parts";

const TITLES: Record<string, string> = {
  run: "Receipt",
  compare: "Compare",
  graph: "Lineage",
  gate: "Gate",
};

export interface Content {
  html: string;
  /** A button for the banner at its top. */
  action?: HTMLElement;
}

export class View extends Widget {
  private awaited: Promise<Content> | null = null;
  private html: string | null = null;

  constructor() {
    super();
    this.addClass("ubunye-view");
    this.node.tabIndex = -1;
  }

  /**
   * Show `content`, whose links `follow` answers. Unless it `isAfresh`, a view that shows it
   * already keeps its zoom and whatever is open in it.
   */
  async fill(
    content: Promise<Content>,
    follow: (route: Route) => Promise<Content>,
    isAfresh = true,
  ): Promise<void> {
    this.awaited = content;
    const answer = await content.catch(messageOf);
    if (this.awaited !== content) return;
    if (typeof answer === "string") {
      this.html = null;
      return this.node.replaceChildren(element("p", { role: "alert" }, answer));
    }
    if (answer.html === this.html && !isAfresh) return;
    this.html = answer.html;
    mount(this.node, answer, (route) =>
      follow(route).catch((error) => ({ error: messageOf(error) })),
    );
    if (answer.action) this.node.querySelector(".u-banner")?.append(answer.action);
  }

  protected onActivateRequest(): void {
    this.node.focus();
  }
}

/** A tab for one kind of view of one task or notebook. It is restored on reload by its route. */
export class ViewTab extends MainAreaWidget<View> {
  readonly shown = new Signal<this, void>(this);
  private place = "";

  constructor(
    path: string,
    public route: Route,
  ) {
    super({ content: new View() });
    this.path = path;
    this.title.icon = receiptIcon;
  }

  /** The notebook or the folder that it is about. */
  get path(): string {
    return this.place;
  }

  set path(path: string) {
    this.place = path;
    const subject = PathExt.basename(String(this.route.task ?? path));
    this.title.label = [TITLES[String(this.route.view)], subject].filter(Boolean).join(": ");
    this.title.caption = path;
  }

  get key(): string {
    return ViewTab.keyOf(this.path, this.route);
  }

  static keyOf(path: string, route: Route): string {
    return JSON.stringify([path, route.view, route.task]);
  }

  protected onAfterShow(): void {
    this.shown.emit();
  }
}
