import type { NotebookPanel } from "@jupyterlab/notebook";
import { KernelMessage, type Kernel } from "@jupyterlab/services";
import { PromiseDelegate } from "@lumino/coreutils";
import { Debouncer } from "@lumino/polling";
import { Signal } from "@lumino/signaling";
import type { Widget } from "@lumino/widgets";

import { askServer, messageOf } from "./api";
import type { CellRow, Endpoint, PageCell, Query, Responses } from "./api";
import { askKernel, send } from "./kernel";
import { oneAtATime } from "./pacing";

const TYPING_PAUSE_MS = 400;
// How long old badges may stay up while the kernel is asked. Then the server answers meanwhile.
const PATIENCE_MS = 800;
// The receipts of a long run still arrive after the user has left.
const AFTER_RUN_MS = 10_000;
// A session never gets ready while its choice of a kernel is open.
const SESSION_WAIT_MS = 5000;

/** What each kernel with the extension was last told. Two notebooks may share one. */
const told = new Map<string, string>();

/** An open notebook, and the state of its cells: from its kernel, or else from the server. */
export class OpenNotebook {
  readonly changed = new Signal<this, void>(this);
  /** After a pause in the changes to its text or its outputs. */
  readonly paused = new Signal<this, void>(this);
  /** The tabs that show it. */
  readonly views: Set<Widget>;
  rows: CellRow[] = [];
  /** Why `rows` could not be brought up to date. */
  error: string | null = null;
  stamp = "";

  private watched: string[] = [];
  private text = "";
  private hasMoved = false;
  private lastRan = 0;
  /** Counts the events that outdate `rows`. The next two say which of them the kernel has met. */
  private version = 0;
  private answered = -1;
  private declined = -1;
  /** Whether the kernel is left alone until the user is back. */
  private isResting = true;
  private awaited: PromiseDelegate<void> | null = null;
  private timer: number | undefined;
  private ready: Promise<unknown>;

  constructor(
    readonly panel: NotebookPanel,
    private baseline: () => string,
  ) {
    const { context, sessionContext } = panel;
    this.views = new Set([panel]);
    const waited = () => new Promise((resolve) => setTimeout(resolve, SESSION_WAIT_MS));
    this.ready = context.ready.then(() => Promise.race([sessionContext.ready, waited()]));

    const typed = new Debouncer(() => (this.noticeEdits(), this.paused.emit()), TYPING_PAUSE_MS);
    void context.ready.then(() => {
      this.text = JSON.stringify(this.cells);
      context.model.contentChanged.connect(() => void typed.invoke(), panel);
    });
    context.pathChanged.connect(() => ((this.hasMoved = true), this.outdate()), panel);
    // Not every busy and idle of the kernel, which our own questions cause.
    sessionContext.iopubMessage.connect((_, message) => {
      if (KernelMessage.isExecuteInputMsg(message)) this.outdate();
      const cause = message.parent_header as Partial<KernelMessage.IHeader>;
      if (cause.msg_type === "execute_request") this.lastRan = Date.now();
    }, panel);
    sessionContext.kernelChanged.connect(() => this.outdate(this.isResting), panel);
    // A restart connects anew, and the kernel may have run cells while we were cut off.
    sessionContext.connectionStatusChanged.connect(() => this.outdate(this.isResting), panel);
  }

  get path(): string {
    return this.panel.context.localPath;
  }

  get kernel(): Kernel.IKernelConnection | null {
    return this.panel.isDisposed ? null : (this.panel.sessionContext.session?.kernel ?? null);
  }

  /** Every code cell as it reads now, saved or not. */
  get cells(): PageCell[] {
    return [...(this.panel.model?.cells ?? [])]
      .filter((cell) => cell.type === "code")
      .map((cell) => ({ id: cell.id, source: cell.sharedModel.getSource() }));
  }

  query(more: Partial<Query> = {}): Query {
    return { path: this.path, cells: this.cells, baseline: this.baseline(), ...more };
  }

  /** Ask whichever gave the badges, so that a view agrees with them and never waits for a cell. */
  async ask<E extends Endpoint>(endpoint: E, more: Partial<Query> = {}): Promise<Responses[E]> {
    await this.ready;
    this.noticeEdits();
    await this.awaited?.promise;
    const answer = this.answered === this.version ? await this.askKernel(endpoint, more) : null;
    return answer ?? this.askServer(endpoint, more);
  }

  /** Ask the kernel, however long it is busy. Undefined means that only the server can answer. */
  askKernel<E extends Endpoint>(
    endpoint: E,
    more: Partial<Query> = {},
  ): Promise<Responses[E] | undefined> {
    return askKernel(this.kernel, endpoint, () => this.query(more));
  }

  /** Look for new runs and changed files. */
  async poll(isUserHere: boolean): Promise<void> {
    const query = { path: this.path, watched: this.watched };
    const stamp = await askServer("stamp", query).then(({ stamp }) => stamp, messageOf);
    // Each question counts as activity, and would keep an idle kernel from being culled.
    const isAttended = isUserHere || this.isBusy || Date.now() - this.lastRan < AFTER_RUN_MS;
    if (stamp !== this.stamp || (this.isResting && isAttended)) this.outdate(!isAttended);
    this.stamp = stamp;
  }

  /** Tell the kernel the notebook's name and text, if they are news, before a cell runs. */
  beforeCell(hasJustLoaded = false): void {
    const { kernel } = this;
    if (!kernel) return;
    const last = told.get(kernel.id);
    // The cell before this one may load the extension, which would not find a renamed notebook.
    const mayLoad = () => hasJustLoaded || this.text.includes("ubunye_nb");
    if (last === undefined && !(this.hasMoved && mayLoad())) return;
    const query = last === undefined ? { path: this.path } : this.query();
    if (last === JSON.stringify(query)) return;
    if (last !== undefined) told.set(kernel.id, JSON.stringify(query));
    send(kernel, "follow", query).catch(() => undefined);
  }

  /** Bring `rows` up to date. */
  outdate(isResting = false): void {
    this.version++;
    this.isResting = isResting;
    this.awaited ??= new PromiseDelegate();
    this.timer ??= window.setTimeout(() => {
      this.timer = undefined;
      this.fromServer();
    }, PATIENCE_MS);
    this.fromKernel();
  }

  /** Ask the server again, unless the kernel has answered. */
  readonly fromServer = oneAtATime(async () => {
    await this.ready;
    const { version } = this;
    if (this.answered === version || this.panel.isDisposed) return;
    const answer = await this.askServer("cells").catch(messageOf);
    if (this.answered < version) this.show(answer);
  });

  private readonly fromKernel = oneAtATime(async () => {
    await this.ready;
    const { kernel, version } = this;
    const query = () => {
      const now = this.query();
      if (kernel) told.set(kernel.id, JSON.stringify(now));
      return now;
    };
    const answer = this.isResting
      ? undefined
      : await askKernel(kernel, "cells", query).catch(messageOf);
    if (version !== this.version) return;
    clearTimeout(this.timer);
    this.timer = undefined;
    if (answer === undefined) {
      if (kernel && !this.isResting) told.delete(kernel.id);
      this.declined = version;
      return this.fromServer();
    }
    this.answered = version;
    this.show(answer);
  });

  /** Whether the kernel has been asked, and has yet to answer. */
  get isBusy(): boolean {
    return Math.max(this.answered, this.declined) < this.version;
  }

  private askServer<E extends Endpoint>(endpoint: E, more: Partial<Query> = {}) {
    return askServer(endpoint, this.query({ ...more, is_busy: this.isBusy }));
  }

  private show(answer: Responses["cells"] | string): void {
    this.error = typeof answer === "string" ? answer : null;
    if (typeof answer !== "string") ({ rows: this.rows, watched: this.watched } = answer);
    this.awaited?.resolve();
    this.awaited = null;
    this.changed.emit();
  }

  private noticeEdits(): void {
    const text = JSON.stringify(this.cells);
    if (text === this.text) return;
    this.text = text;
    this.outdate();
  }
}
