// Numbers in the units that people use. What is unknown is never written as 0.

export const UNKNOWN = "unknown";

/** The API writes 64-bit integers as strings. */
export type Figure = number | string | undefined;

const PREFIXES = ["", "k", "M", "G", "T", "P", "E"];

function threeDigits(value: number): string {
  return String(Number(value.toPrecision(3)));
}

/** `gap` goes between the digits and the prefix. */
function scaled(value: number, gap: string): string {
  let power = 0;
  for (; Math.abs(value) >= 999.5 && power + 1 < PREFIXES.length; power++) value /= 1000;
  return `${threeDigits(value)}${gap}${PREFIXES[power] ?? ""}`;
}

/** Every digit, even of an integer that no double can hold. */
export function exact(value: Figure): string {
  if (value === undefined) return UNKNOWN;
  return (typeof value === "string" ? BigInt(value) : Math.round(value)).toLocaleString("en-US");
}

export function plural(count: number, noun: string): string {
  return `${exact(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function percent(share: number): string {
  return `${threeDigits(share * 100)}%`;
}

/** In its largest unit, and the next where that says much more. */
export function length(seconds: number): string {
  if (seconds < 0) return `-${length(-seconds)}`;
  if (seconds > 0 && seconds < 0.9995e-3) return `${threeDigits(seconds * 1e6)} µs`;
  if (seconds > 0 && seconds < 0.9995) return `${threeDigits(seconds * 1e3)} ms`;
  if (seconds < 10) return `${threeDigits(seconds)} s`;
  if (seconds < 59.5) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return `${minutes} min`;
  const both = (count: number, per: number, large: string, small: string): string =>
    `${exact(Math.floor(count / per))} ${large}${count % per === 0 || count >= 10 * per ? "" : ` ${count % per} ${small}`}`;
  return minutes < 24 * 60 ? both(minutes, 60, "h", "min") : both(Math.round(minutes / 60), 24, "d", "h");
}

export function linkRate(bytesPerSecond: number): string {
  return `${scaled(bytesPerSecond * 8, " ")}b/s`;
}

export const PORT_ACTIVE = 4;

export function portState(state: number): string {
  return ["down", "initializing", "armed", "active", "deferring"][state - 1] ?? `state ${state}`;
}

/** `unit` is as the API gives it, such as "bytes/s". Things that are counted are not named. */
export function amount(figure: Figure, unit = ""): string {
  const value = Number(figure);
  if (!Number.isFinite(value)) return UNKNOWN;
  const [, base = "", per = ""] = /^(.*?)(\/[sh])?$/.exec(unit) ?? [];
  if (base === "bytes") return `${scaled(value, " ")}B${per}`;
  if (base.startsWith("share")) return percent(value);
  if (base === "state") return portState(value);
  if (base === "seconds") return `${length(value)}${per}`;
  if (per !== "/s" && Math.abs(value) < 1e6 && (Number.isInteger(value) || Math.abs(value) >= 100)) {
    return `${exact(value)}${per}`;
  }
  return `${scaled(value, "")}${per}`;
}

/** The least of 1, 2 or 5 times a power of ten that is at least `value`, which is positive. */
export function roundUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((factor) => factor * power >= value) ?? 10);
}
