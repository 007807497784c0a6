// Calls to the aggregator that served this page.
import { coveragesOf } from "../model/coverage";
import { parseTime } from "../model/time";
import { Gate } from "./gate";
import type { Method, Request, Response } from "./types";

/** `code` is gRPC's, such as "NOT_FOUND". */
export class ApiError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export function asApiError(thrown: unknown): ApiError {
  return thrown instanceof ApiError ? thrown : new ApiError("UNKNOWN", String(thrown));
}

const TOKEN_KEY = "rdmascope.token";

/** The bearer token, which lasts as long as the tab. */
export const token = {
  get: (): string | null => sessionStorage.getItem(TOKEN_KEY),
  set: (value: string): void => sessionStorage.setItem(TOKEN_KEY, value),
  clear: (): void => sessionStorage.removeItem(TOKEN_KEY),
};

let clockOffset = 0;

/** The time by the aggregator's clock, which a laptop's may be far from. */
export function now(): number {
  return Date.now() + clockOffset;
}

// A caller may have 16 queries at once, perhaps in several tabs. Scans of history
// take turns, and what says whether something is wrong, and where, never waits behind them.
const scans = new Gate(3);
const URGENT: Method[] = ["GetStatus", "ListIncidents", "GetIncident", "MapHosts", "CreateSilence", "ExpireSilence"];

async function post(method: Method, request: object, signal?: AbortSignal): Promise<object> {
  const headers = new Headers({ "Content-Type": "application/json" });
  const bearer = token.get();
  if (bearer !== null) headers.set("Authorization", `Bearer ${bearer}`);
  const sent = Date.now();
  const reply = await fetch(`api/v1/${method}`, {
    method: "POST",
    headers,
    body: JSON.stringify(request),
    signal,
  }).catch(() => {
    throw new ApiError("UNAVAILABLE", "the aggregator cannot be reached");
  });
  const body = (await reply.json().catch(() => null)) as { error?: { code: string; message: string } } | null;
  if (body?.error) throw new ApiError(body.error.code, body.error.message);
  if (!reply.ok || !body)
    throw new ApiError("UNAVAILABLE", `the answer (HTTP ${reply.status}) is not the aggregator's`);
  const end = parseTime(coveragesOf(body)[0]?.end_time);
  if (end !== undefined && !("end_time" in request)) clockOffset = end - sent;
  return body;
}

/** Fails only with an ApiError. */
export function call<M extends Method>(method: M, request: Request<M>, signal?: AbortSignal): Promise<Response<M>> {
  const send = (): Promise<object> => post(method, request as object, signal);
  return (URGENT.includes(method) ? send() : scans.run(send)) as Promise<Response<M>>;
}
