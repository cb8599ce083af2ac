// Asking a kernel, through the comm that ubunye_nb/ipython/panel.py keeps.

import { KernelMessage, type Kernel } from "@jupyterlab/services";

import { askServer, type Endpoint, type Query, type Responses } from "./api";

const COMM = "ubunye-nb";
// An expression, so that it leaves no name in the user's namespace.
const EXTENSION = '__import__("importlib").import_module("ubunye_nb.ipython.extension")';

/** The server's folder, from which the kernel finds a notebook's path. */
let root: string | undefined;

/**
 * Return the kernel's answer, or undefined if it lacks the extension or goes away meanwhile.
 * A busy kernel answers after its cells, so `query` is only called once they are done.
 */
export async function askKernel<E extends Endpoint>(
  kernel: Kernel.IKernelConnection | null | undefined,
  endpoint: E,
  query: () => Query,
): Promise<Responses[E] | undefined> {
  if (!kernel || kernel.isDisposed || kernel.connectionStatus === "disconnected") return;
  root ??= (await askServer("root", { path: "" })).root;
  // Jupyter does not count this request as activity, and a kernel in any language takes it.
  const info = await kernel.requestCommInfo({ target_name: COMM }).catch(() => undefined);
  if (info?.content.status !== "ok" || !(COMM in info.content.comms)) return;
  return send(kernel, endpoint, query());
}

/** Send a request at once, so that it arrives before any cell that is about to run. */
export function send<E extends Endpoint>(
  kernel: Kernel.IKernelConnection,
  endpoint: E,
  query: Query,
): Promise<Responses[E] | undefined> {
  // Not `createComm`, whose messages go to a subshell: a thread that runs beside the user's cell.
  const message = KernelMessage.createMessage<KernelMessage.ICommMsgMsg<"shell">>({
    msgType: "comm_msg",
    channel: "shell",
    username: kernel.username,
    session: kernel.clientId,
    content: { comm_id: COMM, data: { endpoint, root: root ?? null, body: JSON.stringify(query) } },
  });
  return new Promise((resolve, reject) => {
    const future = kernel.sendShellMessage(message);
    future.onIOPub = (reply) => {
      if (!KernelMessage.isCommMsgMsg(reply) || reply.content.comm_id !== COMM) return;
      const { body, error } = reply.content.data as { body?: string; error?: string };
      if (error) reject(new Error(error));
      else resolve(body === undefined ? undefined : JSON.parse(body));
    };
    const unanswered = () => resolve(undefined);
    future.done.then(unanswered, unanswered);
  });
}

/** Load the extension with no output or history, and turn `%ubunye auto` on or off if told to. */
export async function load(kernel: Kernel.IKernelConnection, auto?: boolean): Promise<void> {
  const wanted = auto === undefined ? "None" : auto ? "True" : "False";
  const code = `${EXTENSION}.load_for_lab(get_ipython(), auto=${wanted})`;
  const request = { code, silent: true, store_history: false, stop_on_error: false };
  const reply = await kernel.requestExecute(request).done.catch(() => undefined);
  if (reply?.content.status !== "error") return;
  const { ename, evalue } = reply.content;
  const advice = ename === "ModuleNotFoundError" ? " Install ubunye-nb there." : "";
  throw new Error(`The kernel cannot start ubunye_nb (${evalue}).${advice}`);
}
