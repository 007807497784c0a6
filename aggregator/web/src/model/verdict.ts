// The fleet page's first line.
import type { Response, Status } from "../api/types";
import { hasHoles, holesOf } from "./coverage";
import { isOpen } from "./incidents";
import { plural } from "./units";

export type Tone = "critical" | "warning" | "info" | "good" | "unknown";

export interface Verdict {
  tone: Tone;
  headline: string;
  detail: string;
}

/** For a range in the past, all of its incidents count. It is "good" only if live, and nothing could be missed. */
export function verdictOf(answer: Response<"ListIncidents">, status: Status, live: boolean): Verdict {
  const { incidents = [], coverage = {} } = answer;
  const counted = live ? incidents.filter(isOpen) : incidents;
  const noun = live ? "open incident" : "incident";
  const when = live ? "" : " in this range";
  const holes = hasHoles(coverage) ? `The view is incomplete: ${holesOf(coverage)}.` : "";
  if (counted.length > 0) {
    const tones = (["critical", "warning", "info"] as const)
      .map((tone) => ({
        tone,
        count: counted.filter(({ severity }) => severity === `SEVERITY_${tone.toUpperCase()}`).length,
      }))
      .filter(({ count }) => count > 0);
    const more = answer.next_page_token && counted.length === incidents.length ? "At least " : "";
    return {
      tone: tones[0]?.tone ?? "info",
      headline: `${more}${plural(counted.length, noun)}${when}`,
      detail: `${tones.map(({ tone, count }) => `${count} ${tone}`).join(", ")}. ${holes}`.trim(),
    };
  }
  if (!coverage.hosts_asked) {
    return {
      tone: "unknown",
      headline: live ? "No host is reporting" : "No host reported in this range",
      detail: holes,
    };
  }
  const doubt =
    holes ||
    (status.judged_time === undefined ? "The detectors have yet to judge the fleet." : "") ||
    (coverage.complete ? "" : (coverage.summary ?? "The view is incomplete."));
  const headline = live ? "No open incidents" : "No incident was recorded in this range";
  if (doubt) return { tone: "unknown", headline: `${headline}, but one could be missed`, detail: doubt };
  // Coverage is only of a range's end, and the detectors do not judge backlogs.
  return !live
    ? { tone: "unknown", headline, detail: "Every host reported at its end. Earlier gaps and late data may hide one." }
    : { tone: "good", headline, detail: "Every host is reporting." };
}
