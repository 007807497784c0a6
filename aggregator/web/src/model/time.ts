// Times, as milliseconds since 1970, and how they are written.
import { UNKNOWN, length } from "./units";

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export function parseTime(text: string | null | undefined): number | undefined {
  const time = Date.parse(text ?? "");
  return Number.isNaN(time) ? undefined : time;
}

/** The API's form, such as "1.5s", in milliseconds. */
export function parseDuration(text: string | undefined): number | undefined {
  return text === undefined ? undefined : parseFloat(text) * SECOND;
}

export function asDuration(ms: number): string {
  return `${Math.round(ms / SECOND)}s`;
}

export function asTimestamp(time: number): string {
  return new Date(time).toISOString().replace(".000Z", "Z");
}

export function relative(time: number | undefined, now: number): string {
  if (time === undefined) return UNKNOWN;
  const seconds = Math.round((now - time) / SECOND);
  if (Math.abs(seconds) < 2) return "just now";
  return seconds > 0 ? `${length(seconds)} ago` : `in ${length(-seconds)}`;
}

const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/** Writes and reads times in UTC, or in the browser's zone. */
export class Zone {
  constructor(readonly utc: boolean) {}

  /** "2026-03-01T12:00:00", as a datetime-local input takes it. */
  wall(time: number): string {
    const offset = this.utc ? 0 : new Date(time).getTimezoneOffset() * MINUTE;
    return new Date(time - offset).toISOString().replace(/\.\d+Z$/, "");
  }

  parseWall(text: string): number | undefined {
    return parseTime(this.utc ? `${text}Z` : text);
  }

  /** Such as "UTC+5:30". */
  name(time: number): string {
    const east = this.utc ? 0 : -new Date(time).getTimezoneOffset();
    if (east === 0) return "UTC";
    const minutes = Math.abs(east) % 60;
    return `UTC${east > 0 ? "+" : "−"}${Math.floor(Math.abs(east) / 60)}${minutes ? `:${minutes}` : ""}`;
  }

  day(time: number): string {
    const date = new Date(`${this.wall(time)}Z`);
    return `${date.getUTCDate()} ${MONTHS[date.getUTCMonth()] ?? ""}`;
  }

  clock(time: number, seconds = false): string {
    return this.wall(time).slice(-8, seconds ? undefined : -3);
  }

  /** With as much of the date as differs from now's. */
  moment(time: number, now: number, seconds = false): string {
    const date = this.wall(time).slice(0, -9);
    const today = this.wall(now).slice(0, -9);
    const year = date.slice(0, -6) === today.slice(0, -6) ? "" : ` ${date.slice(0, -6)}`;
    return `${date === today ? "" : `${this.day(time)}${year} `}${this.clock(time, seconds)}`;
  }
}
