// The server's endpoints. ubunye_nb/server has the same types.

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
  name: string;
  started: string | null;
  badge: Badge;
}

export interface CellRow {
  cell: string;
  row: TaskRow;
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

export interface Query {
  path: string;
  filter?: Filter;
  offset?: number;
  limit?: number;
  task?: string;
  cells?: { id: string; source: string }[];
  source?: string;
  route?: Route;
  whole?: boolean;
  baseline?: string;
  receipt?: unknown;
}

interface Responses {
  stamp: { stamp: string };
  tasks: Page<TaskRow>;
  runs: Page<RunRow>;
  cells: { rows: CellRow[] };
  reruns: { rows: { cell: string; preparation: string }[] };
  page: { html: string };
  receipt: { html: string };
  gate: { html: string };
  export: { count: number };
  "as-task": { source: string };
  bumped: { source: string };
}

const NO_SERVER = "The server does not have ubunye-nb. Install it there, and restart Jupyter.";

export async function ask<Endpoint extends keyof Responses>(
  endpoint: Endpoint,
  request: Query,
): Promise<Responses[Endpoint]> {
  const settings = ServerConnection.makeSettings();
  const url = URLExt.join(settings.baseUrl, "ubunye", endpoint);
  const init = { method: "POST", body: JSON.stringify(request) };
  const response = await ServerConnection.makeRequest(url, init, settings);
  if (response.ok) return response.json();
  if (response.status === 404 || response.status === 405) throw new Error(NO_SERVER);
  const body = await response.json().catch(() => ({}));
  throw new Error(body.message ?? response.statusText);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
