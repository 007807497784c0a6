// Where a leak is heading. The pace and the time left are the aggregator's.
import type { LeakSite, Request } from "../api/types";
import type { Line, Sample } from "./lines";
import { HOUR, parseDuration } from "./time";

/** The limit that a site reaches first. */
export interface Limit {
  name: string;
  /** All that counts against it, whoever holds it. */
  count: number;
  limit: number;
  timeLeft: number;
  /** The question that gives the past of `count`. */
  history: Request<"QueryRange">;
}

export function limitOf(site: LeakSite, tenant: string, type: string): Limit | undefined {
  const cgroup = site.limit_kind === "LIMIT_KIND_CGROUP";
  const count = cgroup ? site.cgroup_count : site.device_count;
  const limit = cgroup ? site.cgroup_limit : site.device_limit;
  const timeLeft = parseDuration(site.time_to_limit);
  if (timeLeft === undefined || count === undefined || limit === undefined) return undefined;
  const figures = { count: Number(count), limit: Number(limit), timeLeft };
  const filter = { hosts: [site.host_id ?? site.host ?? ""], devices: [site.device ?? ""] };
  if (cgroup) {
    const own = { ...filter, tenants: [tenant], jobs: site.job ? [site.job] : [] };
    return { ...figures, name: "the job's rdma.max", history: { counter: "cgroup/objects", filter: own } };
  }
  return site.limit_kind === "LIMIT_KIND_AH_SLOTS"
    ? { ...figures, name: "the device's AH table", history: { counter: "device_resources/ah_slots", filter } }
    : { ...figures, name: "the device's limit", history: { signal: type, filter } };
}

function forecast(from: Sample, to: Sample): Line {
  return { label: "Projected", samples: [from, to], step: Infinity, projected: true };
}

/** From the count at `now` to the moment that it meets the limit. */
export function toLimit({ count, limit, timeLeft }: Limit, now: number): Line {
  return forecast({ time: now, value: count }, { time: now + timeLeft, value: limit });
}

/** Goes on from `from` for `span`, or until a limit would stop it. */
export function atPace(from: Sample, perHour: number, span: number, timeLeft = Infinity): Line {
  const lasts = Math.min(span, timeLeft);
  return forecast(
    { time: from.time, value: from.value },
    { time: from.time + lasts, value: from.value + (perHour * lasts) / HOUR },
  );
}
