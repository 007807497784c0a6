// Series as charts draw them. A gap stays a gap.
import type { Point, Response } from "../api/types";
import { parseDuration, parseTime } from "./time";

export interface Sample {
  time: number;
  value: number;
  /** It leaves something out, so it is a lower bound. */
  partial?: boolean;
}

export interface Line {
  label: string;
  /** Oldest first. */
  samples: Sample[];
  /** Neighbours much further apart than this have a gap between them. */
  step: number;
  /** It is a forecast, and no reading. */
  projected?: boolean;
}

/** Without a `step`, it is the least distance between two of the points. */
export function lineOf(label: string, points: Point[] = [], step?: number): Line {
  const samples = points.flatMap(({ time, value, partial }) => {
    const at = parseTime(time);
    return at === undefined || value === undefined ? [] : [{ time: at, value, partial }];
  });
  const distances = samples.slice(1).map(({ time }, i) => time - (samples[i]?.time ?? time));
  return { label, samples, step: step ?? (distances.length > 0 ? Math.min(...distances) : 0) };
}

/** A line for each of the answer's series. */
export function linesOf(
  answer: Response<"QueryRange">,
  label: (group: Record<string, string | undefined>) => string,
): Line[] {
  return (answer.series ?? []).map(({ group = {}, points }) =>
    lineOf(label(group), points, parseDuration(answer.step)),
  );
}

/** The one line of an answer that is not grouped. It is empty if nothing is known. */
export function totalOf(answer: Response<"QueryRange">, label: string): Line {
  return linesOf(answer, () => label)[0] ?? lineOf(label);
}

export function joined(line: Line, before: Sample | undefined, after: Sample | undefined): boolean {
  return before !== undefined && after !== undefined && after.time - before.time <= 1.5 * line.step;
}

/** Times and values, with a null in each gap. */
export function columnsOf(line: Line): [number[], (number | null)[]] {
  const times: number[] = [];
  const values: (number | null)[] = [];
  line.samples.forEach((sample, i) => {
    const before = line.samples[i - 1];
    if (before && !joined(line, before, sample)) {
      times.push((before.time + sample.time) / 2);
      values.push(null);
    }
    times.push(sample.time);
    values.push(sample.value);
  });
  return [times, values];
}

/** What the line shows at `time`, or undefined in a gap. */
export function sampleAt(line: Line, time: number): Sample | undefined {
  const index = line.samples.findIndex((sample) => sample.time >= time);
  const after = line.samples[index];
  const before = index < 0 ? line.samples.at(-1) : line.samples[index - 1];
  if (line.projected) {
    if (!before || !after) return undefined;
    const share = (time - before.time) / (after.time - before.time);
    return { time, value: before.value + share * (after.value - before.value) };
  }
  const distance = (sample?: Sample): number => (sample ? Math.abs(sample.time - time) : Infinity);
  const nearest = distance(before) < distance(after) ? before : after;
  return distance(nearest) <= 0.75 * line.step ? nearest : undefined;
}
