// What an answer could not see.
import type { Coverage } from "../api/types";
import { parseTime } from "./time";
import { plural } from "./units";

/** Those of a response, or of a list of them. */
export function coveragesOf(data: unknown): Coverage[] {
  return [data].flat().flatMap((response) => (response as { coverage?: Coverage } | undefined)?.coverage ?? []);
}

/** Whether something is missing that should be there. A counter that the hardware lacks is not. */
export function hasHoles(coverage: Coverage): boolean {
  const { hosts_silent, hosts_with_gaps, hosts_blind, counters_saturated, warnings } = coverage;
  return (
    coverage.complete !== true &&
    [hosts_silent, hosts_with_gaps, hosts_blind, counters_saturated, warnings?.length].some(Boolean)
  );
}

/** The holes in a few words. */
export function holesOf(coverage: Coverage): string {
  const count = (number: number | undefined, noun: string, what: string): string[] =>
    number ? [`${plural(number, noun)}${what}`] : [];
  return [
    ...count(coverage.hosts_silent, "host", " silent"),
    ...count(coverage.hosts_with_gaps, "host", " with gaps"),
    ...count(coverage.hosts_blind, "host", " with blind sources"),
    ...count(coverage.counters_saturated, "saturated counter", ""),
    ...count(coverage.warnings?.length, "warning", ""),
  ].join(", ");
}

/** The examples that it gives, each in a line. */
export function detailsOf(coverage: Coverage): string[] {
  return [
    ...(coverage.warnings ?? []),
    ...(coverage.silent ?? []).map(({ host = "" }) => `${host}: silent`),
    ...(coverage.blind ?? []).map(
      ({ host = "", source = "", problem }) => `${host}: ${source}: ${problem?.cause ?? "blind"}`,
    ),
    ...(coverage.gaps ?? []),
    ...(coverage.flags ?? []),
  ];
}

/** The window that an answer is about, by the aggregator's clock. */
export function spanOf(coverage: Coverage | undefined): { start: number; end: number } {
  return { start: parseTime(coverage?.start_time) ?? 0, end: parseTime(coverage?.end_time) ?? 0 };
}
