// Traffic, congestion and loss, summed over whatever a filter lets through.
import type { JSX } from "preact";
import type { Filter, Response } from "../api/types";
import { useAnswers } from "../api/use_answer";
import { hasHoles, spanOf } from "../model/coverage";
import { totalOf } from "../model/lines";
import { stepOf, windowOf } from "../model/time_range";
import { Chart } from "./chart";
import { Panel } from "./panel";
import { useView } from "./view";

interface Subject {
  title: string;
  /** The label of each signal. */
  signals: Record<string, string>;
}

const SUBJECTS: Subject[] = [
  { title: "Traffic", signals: { tx_bytes: "Sent", rx_bytes: "Received" } },
  {
    title: "Congestion",
    signals: { cnp_sent: "CNPs sent", cnp_received: "CNPs received", pause_received: "Pauses received" },
  },
  { title: "Loss", signals: { retransmits: "Retransmits", timeouts: "Timeouts" } },
];

function lacksCounter({ coverage = {}, series }: Response<"QueryRange">): boolean {
  return !series && !hasHoles(coverage) && (coverage.hosts_without_signal ?? 0) > 0;
}

/** What the totals leave out, where hardware lacks a counter. */
function hintOf(answers: Response<"QueryRange">[], signals: string[]): string {
  if (answers.every(lacksCounter)) return "";
  const lacking = answers.flatMap((each, i) => (lacksCounter(each) ? (signals[i] ?? []) : []));
  const some = answers.some(({ series, coverage }) => series && coverage?.hosts_without_signal);
  return [some && "of the hosts that count it", lacking.length > 0 && `no counter for ${lacking.join(", ")}`]
    .filter(Boolean)
    .join("; ");
}

function Totals({ subject, filter }: { subject: Subject; filter?: Filter }): JSX.Element {
  const { range } = useView();
  const labels = Object.values(subject.signals);
  const answer = useAnswers(
    "QueryRange",
    Object.keys(subject.signals).map((signal) => ({
      signal,
      filter,
      group_by: ["fleet"],
      step: stepOf(range),
      ...windowOf(range),
    })),
  );
  const first = answer.data?.[0];
  return (
    <Panel title={subject.title} hint={hintOf(answer.data ?? [], Object.keys(subject.signals))} answer={answer}>
      {(answers) => (
        <Chart
          label={subject.title}
          zooms
          none={answers.every(lacksCounter) ? "This hardware has no such counters." : undefined}
          plot={{
            lines: answers.flatMap((each, i) => (lacksCounter(each) ? [] : totalOf(each, labels[i] ?? ""))),
            unit: first?.unit ?? "",
            ...spanOf(first?.coverage),
          }}
        />
      )}
    </Panel>
  );
}

export function NetworkCharts({ filter }: { filter?: Filter }): JSX.Element {
  return (
    <div class="grid three charts">
      {SUBJECTS.map((subject) => (
        <Totals key={subject.title} subject={subject} filter={filter} />
      ))}
    </div>
  );
}
