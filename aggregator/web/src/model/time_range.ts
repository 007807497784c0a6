// The stretch of time that a page shows.
import { DAY, HOUR, MINUTE, SECOND, asDuration, asTimestamp, parseTime } from "./time";

/** Without an end it is live: it ends now, by the aggregator's clock. */
export interface TimeRange {
  length: number;
  end?: number;
}

export const PRESETS = [5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY];
export const USUAL_RANGE: TimeRange = { length: HOUR };

const UNITS = new Map([
  ["d", DAY],
  ["h", HOUR],
  ["m", MINUTE],
  ["s", SECOND],
]);

export function between(start: number, end: number): TimeRange {
  const last = Math.ceil(end / SECOND) * SECOND;
  return { length: last - Math.floor(start / SECOND) * SECOND, end: last };
}

/** Undefined unless both are given, in order, and in years that the API can write. */
export function rangeBetween(start: number | undefined, end: number | undefined): TimeRange | undefined {
  if (start === undefined || end === undefined) return undefined;
  return 0 <= start && start < end && end < Date.UTC(9999, 0) ? between(start, end) : undefined;
}

/** From a link's `last`, or `from` and `to`. Undefined if they make no sense. */
export function parseRange(params: URLSearchParams): TimeRange | undefined {
  if (params.has("from") || params.has("to")) {
    return rangeBetween(parseTime(params.get("from")), parseTime(params.get("to")));
  }
  const last = params.get("last");
  if (last === null) return USUAL_RANGE;
  const [, count, unit = ""] = /^([1-9]\d{0,5})([dhms])$/.exec(last) ?? [];
  const size = UNITS.get(unit);
  return size === undefined ? undefined : { length: Number(count) * size };
}

/** The inverse. It has every name, so that it replaces another range's. */
export function rangeParams({ length, end }: TimeRange): Record<"last" | "from" | "to", string | undefined> {
  if (end !== undefined) return { last: undefined, from: asTimestamp(end - length), to: asTimestamp(end) };
  const [unit, size] = [...UNITS].find(([, each]) => length % each === 0) ?? ["s", SECOND];
  return {
    last: length === USUAL_RANGE.length ? undefined : `${length / size}${unit}`,
    from: undefined,
    to: undefined,
  };
}

/** A request's fields for the range, or for another `length` up to its end. */
export function windowOf(range: TimeRange, length = range.length): { window: string; end_time?: string } {
  return { window: asDuration(length), ...(range.end === undefined ? {} : { end_time: asTimestamp(range.end) }) };
}

/** The range's last five minutes, which stand for "now". */
export function endOf(range: TimeRange): ReturnType<typeof windowOf> {
  return windowOf(range, Math.min(range.length, 5 * MINUTE));
}

/** About 120 steps, each longer than an agent's usual interval. */
export function stepOf(range: TimeRange): string {
  return asDuration(Math.max(15 * SECOND, range.length / 120));
}

/** One that shows a fault, and the calm before it. It is live if the fault goes on. */
export function around(onset: number, end: number | undefined, now: number): TimeRange {
  const lasted = (end ?? now) - onset;
  const margin = Math.max(10 * MINUTE, lasted / 4);
  if (end !== undefined) return between(onset - margin, Math.min(end + margin, Math.max(now, end)));
  const wanted = Math.max(HOUR, lasted + margin);
  return { length: PRESETS.find((preset) => preset >= wanted) ?? Math.ceil(wanted / DAY) * DAY };
}
