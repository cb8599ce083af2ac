// The endpoints, and asking the server. ubunye_nb/server has the same types.

import { URLExt } from "@jupyterlab/coreutils";
import { ServerConnection } from "@jupyterlab/services";

export type Route = Record<string, unknown>;

export interface Badge {
  state: string;
  mark: string;
  tone: string;
  reason: string;
  opens: Route | null;
}

export interface RunRow {
  run_id: string | null;
  label: string;
  started: string;
  badge: Badge;
}

export interface TaskRow {
  task: string;
  /** With `task`, it names one history. */
  notebook: string | null;
  name: string;
  started: string | null;
  badge: Badge;
}

export interface CellRow {
  cell: string;
  row: TaskRow;
  /** The badge for a cell that shows its card, without what the card says. */
  above_card: Badge;
}

export interface Page<Row> {
  rows: Row[];
  total: number;
}

export interface Filter {
  search?: string;
  status?: string | null;
  since?: string | null;
}

export interface PageCell {
  id: string;
  source: string;
}

export interface Query {
  path: string;
  filter?: Filter;
  offset?: number;
  limit?: number;
  task?: string;
  notebook?: string | null;
  among?: string[];
  cells?: PageCell[];
  is_busy?: boolean;
  watched?: string[];
  source?: string;
  elsewhere?: string[];
  route?: Route;
  whole?: boolean;
  baseline?: string;
  receipt?: unknown;
}

/** A refresh, up to the next cell that we must run. */
export interface Step {
  run: PageCell | null;
  stop: string | null;
  skipped: string[];
}

export interface Responses {
  root: { root: string };
  "may-write": null;
  stamp: { stamp: string };
  tasks: Page<TaskRow> & { matching: string[] };
  runs: Page<RunRow>;
  cells: { rows: CellRow[]; watched: string[] };
  page: { html: string };
  receipt: { html: string };
  gate: { html: string; may_accept: boolean };
  export: { message: string };
  "as-task": { source: string };
  bumped: { source: string };
  // Only a kernel has these.
  follow: null;
  "start-refresh": Step;
  "continue-refresh": Step;
  restore: { variables: Record<string, string>; to_run: [string, string][] };
}

export type Endpoint = keyof Responses;

const NO_EXTENSION = "The server does not have ubunye-nb. Install it there, and restart Jupyter.";
const NO_ANSWER =
  "Jupyter's server does not answer. Check that it is running, and your connection.";

export async function askServer<E extends Endpoint>(
  endpoint: E,
  query: Query,
): Promise<Responses[E]> {
  const settings = ServerConnection.makeSettings();
  const url = URLExt.join(settings.baseUrl, "ubunye", endpoint);
  const init = { method: "POST", body: JSON.stringify(query) };
  const response = await ServerConnection.makeRequest(url, init, settings).catch(() => {
    throw new Error(NO_ANSWER);
  });
  if (response.ok) return response.json();
  if (response.status === 404 || response.status === 405) throw new Error(NO_EXTENSION);
  const body = await response.json().catch(() => ({}));
  // A proxy's own error page has no message.
  throw new Error(body.message ?? `${NO_ANSWER} (HTTP ${response.status})`);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
