// The figures that an incident rests on, around its onset.
import type { JSX } from "preact";
import type { Incident } from "../../api/types";
import { useAnswers } from "../../api/use_answer";
import { spanOf } from "../../model/coverage";
import { type Exhibit, exhibitsOf, filterOf, isOpen, placeOf } from "../../model/incidents";
import { lineOf, totalOf } from "../../model/lines";
import { parseTime } from "../../model/time";
import { stepOf, windowOf } from "../../model/time_range";
import { amount, exact } from "../../model/units";
import { Chart } from "../../ui/chart";
import { Card, Panel } from "../../ui/panel";
import { MOST_LINES, type Plot } from "../../ui/plot";
import { Segments } from "../../ui/segments";
import { adjust, useView } from "../../ui/view";

const MOST_CHARTS = 6;

interface Props {
  incident: Incident;
  exhibit: Exhibit;
  /** What its signal means. */
  hint?: string;
}

function rulesOf({ incident, exhibit }: Props, unit: string): Pick<Plot, "moments" | "level"> {
  const moments = Object.entries({ onset: incident.onset_time, end: incident.end_time }).flatMap(([label, text]) => {
    const time = parseTime(text);
    return time === undefined ? [] : [{ time, label }];
  });
  // Each port has a threshold of its own, so one rule can stand only for equal ones.
  const [value, ...others] = new Set(exhibit.places.slice(0, MOST_LINES).map(({ evidence }) => evidence.threshold));
  const fits = value !== undefined && others.length === 0 && unit === exhibit.unit;
  return { moments, level: fits ? { value, label: `threshold ${amount(value, unit)}` } : undefined };
}

function titleOf({ name, places }: Exhibit): string {
  const roles = new Set(places.map(({ finding }) => finding.role));
  const whose = roles.size > 1 ? "" : roles.has("FINDING_ROLE_VICTIM") ? " at the victim" : " at the source";
  return `${name}${whose}${whose && places.length > 1 ? "s" : ""}`;
}

function hintOf({ exhibit, hint = "" }: Props, drawn: number): string {
  return drawn < exhibit.places.length ? `${hint} The first ${drawn} of ${exact(exhibit.places.length)}.` : hint;
}

/** From the readings that the incident keeps, which outlive history. */
function Kept(props: Props): JSX.Element {
  const { exhibit } = props;
  const lines = exhibit.places
    .filter(({ evidence }) => evidence.points)
    .slice(0, MOST_LINES)
    .map(({ finding, evidence }) => lineOf(placeOf(finding), evidence.points));
  const times = lines.flatMap(({ samples }) => samples.map(({ time }) => time));
  const plot = {
    lines,
    unit: exhibit.unit,
    start: Math.min(...times),
    end: Math.max(...times),
    ...rulesOf(props, exhibit.unit),
  };
  return (
    <Card title={titleOf(exhibit)} hint={hintOf(props, lines.length)}>
      <Chart label={exhibit.name} plot={plot} dated />
    </Card>
  );
}

/** From history: for the whole incident, or where it keeps no readings that the caller may see. */
function Asked(props: Props): JSX.Element {
  const { exhibit } = props;
  const { range } = useView();
  const findings = exhibit.places.slice(0, MOST_LINES).map(({ finding }) => finding);
  const answer = useAnswers(
    "QueryRange",
    findings.map((finding) => ({
      signal: exhibit.name,
      filter: filterOf(finding),
      group_by: ["fleet"],
      step: stepOf(range),
      ...windowOf(range),
    })),
  );
  return (
    <Panel title={titleOf(exhibit)} hint={hintOf(props, findings.length)} answer={answer}>
      {(answers) => {
        const unit = answers[0]?.unit ?? "";
        const lines = answers.map((each, i) => totalOf(each, placeOf(findings[i] ?? {})));
        return (
          <Chart
            label={exhibit.name}
            plot={{ lines, unit, ...spanOf(answers[0]?.coverage), ...rulesOf(props, unit) }}
          />
        );
      }}
    </Panel>
  );
}

export function EvidenceCharts({ incident }: { incident: Incident }): JSX.Element | null {
  const view = useView();
  const whole = view.route.params.get("over") === "range";
  const exhibits = exhibitsOf(incident).map((exhibit) => ({
    exhibit,
    signal: view.signals.find(({ name }) => name === exhibit.name),
    kept: exhibit.places.some(({ evidence }) => (evidence.points?.length ?? 0) > 1),
  }));
  const charts = exhibits.flatMap(({ exhibit, signal, kept }) => {
    const Source = signal && (whole || !kept) ? Asked : kept && Kept;
    return Source ? (
      <Source
        key={`${exhibit.name} ${exhibit.unit}`}
        incident={incident}
        exhibit={exhibit}
        hint={signal?.description}
      />
    ) : (
      []
    );
  });
  if (charts.length === 0) return null;
  const [onset, all] = ["Around the onset", isOpen(incident) ? "Up to now" : "Whole incident"];
  return (
    <>
      <div class="title">
        <h2 class="section">Evidence</h2>
        {exhibits.some(({ signal, kept }) => signal && kept) && (
          <div class="controls">
            <Segments
              label="Time"
              options={[onset, all]}
              chosen={whole ? all : onset}
              choose={(option) => adjust(view, { over: option === all ? "range" : undefined })}
            />
          </div>
        )}
      </div>
      <div class="grid three charts evidence">{charts.slice(0, MOST_CHARTS)}</div>
    </>
  );
}
