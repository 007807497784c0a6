// What the page makes of incidents.
import type { Evidence, Filter, Finding, Incident, Matcher, Severity } from "../api/types";
import { RESOURCE_TYPES } from "./resources";
import { parseTime } from "./time";
import { type TimeRange, around } from "./time_range";

export function isOpen(incident: Incident): boolean {
  return incident.state === "INCIDENT_STATE_OPEN";
}

/** "CNP storm" for "cnp_storm". */
export function kindTitle(kind = ""): string {
  const words = kind.replaceAll("_", " ").replace(/\b(cnp|pfc|efa|cq|cm)\b/g, (word) => word.toUpperCase());
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/** Without the mark of simulated data, which the page shows as a tag. */
export function sentence(summary = ""): string {
  return summary.replace(/^\[simulated\] /, "");
}

/** For beneath its title, which the sentence may begin with. */
export function storyOf({ kind, summary }: Incident): string {
  const [title, text] = [`${kindTitle(kind)}: `, sentence(summary)];
  return text.startsWith(title) ? text.slice(title.length) : text;
}

export function placeOf({ host, device, port }: Pick<Finding, "host" | "device" | "port">): string {
  return [host, device, port ? `port ${port}` : ""].filter(Boolean).join(" ");
}

export function rangeOf(incident: Incident, now: number): TimeRange {
  return around(parseTime(incident.onset_time) ?? now, parseTime(incident.end_time), now);
}

/** How to show the tenant that causes it. A leak is found only in a range that ends while it goes on. */
export function culpritView(incident: Incident, now: number): { type?: string; range: TimeRange } {
  const onset = parseTime(incident.onset_time) ?? now;
  const end = parseTime(incident.end_time);
  // Such as "cq of TENANT/JOB", or "ah_slots of TENANT/JOB".
  const subjects = (incident.findings ?? []).map(({ subject = "" }) => subject.split(/[ _]/)[0]);
  const type = subjects.find((subject) => RESOURCE_TYPES.some(({ name }) => name === subject));
  return { type, range: around(onset, end, end ?? now) };
}

/** One figure, at each place that has it. */
export interface Exhibit {
  name: string;
  unit: string;
  places: { finding: Finding; evidence: Evidence }[];
}

/** In the findings' order, so the source's come first. */
export function exhibitsOf(incident: Incident): Exhibit[] {
  const exhibits = new Map<string, Exhibit>();
  for (const finding of incident.findings ?? []) {
    for (const evidence of finding.evidence ?? []) {
      const { name = "", unit = "" } = evidence;
      const exhibit = exhibits.get(`${name} ${unit}`) ?? { name, unit, places: [] };
      exhibit.places.push({ finding, evidence });
      exhibits.set(`${name} ${unit}`, exhibit);
    }
  }
  return [...exhibits.values()];
}

const SEVERITIES: (Severity | undefined)[] = ["SEVERITY_INFO", "SEVERITY_WARNING", "SEVERITY_CRITICAL"];

function anyOf(name: string, values: string[]): Matcher {
  const distinct = [...new Set(values)];
  if (distinct.length === 1) return { name, value: distinct[0] };
  return { name, value: distinct.map((value) => value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"), regex: true };
}

/** Well within what a silence's pattern may cost. */
const LONGEST_PATTERN = 3000;

/**
 * The narrowest silence of this incident as it is now: docs/alerts.md has the rules. Where its hosts
 * are too many to list, their shared labels stand for them, and `broad` is set.
 */
export function silenceFor(incident: Incident): { matchers: Matcher[]; broad: boolean } {
  const { kind = "", scope = "", findings = [], hosts = [] } = incident;
  const rank = (finding: Finding): number => SEVERITIES.indexOf(finding.severity);
  const own = Math.max(-1, ...findings.filter((finding) => finding.kind === kind).map(rank));
  const causes = findings.filter((finding) => finding.role === "FINDING_ROLE_SOURCE" && rank(finding) >= own);
  const kinds = anyOf("kind", [kind, ...causes.map((finding) => finding.kind ?? kind)]);
  const spread = scope.startsWith("host/") && hosts.length > 1;
  const scopes = anyOf("scope", [scope, ...(spread ? hosts.map((host) => `host/${host}`) : [])]);
  if ((scopes.value ?? "").length <= LONGEST_PATTERN) return { matchers: [kinds, scopes], broad: false };
  const labels = Object.entries(incident.shared_labels ?? {}).filter(([, value]) => value);
  return {
    matchers: [kinds, ...labels.slice(0, 16).map(([name, value]) => ({ name: `label:${name}`, value }))],
    broad: true,
  };
}

export function matcherText({ name = "", value = "", regex }: Matcher): string {
  return `${name}${regex ? "=~" : "="}${value}`;
}

/** Selects the readings behind a finding. A leak is one job's, and a device may hold several. */
export function filterOf({ kind, host = "", host_id = host, device, port, tenants, jobs }: Finding): Filter {
  return {
    hosts: [host_id],
    devices: device ? [device] : [],
    ports: port ? [port] : [],
    ...(kind === "leak" && { tenants, jobs }),
  };
}
