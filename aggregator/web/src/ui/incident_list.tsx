import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Filter, Incident } from "../api/types";
import { useAnswer } from "../api/use_answer";
import { isOpen, kindTitle, storyOf } from "../model/incidents";
import { windowOf } from "../model/time_range";
import { exact, plural } from "../model/units";
import { Icon } from "./icon";
import { Empty, Panel } from "./panel";
import { linkTo, useView } from "./view";
import { Badge, Simulated, When, toneOf } from "./words";

/** Its severity and whether anyone is told of it. */
export function IncidentBadges({ incident }: { incident: Incident }): JSX.Element {
  const tone = toneOf(incident.severity);
  return (
    <>
      {isOpen(incident) ? <Badge tone={tone}>{tone}</Badge> : <span class="tag">cleared, was {tone}</span>}
      {incident.silenced_by && (
        <span class="tag">
          <Icon name="silence" /> silenced
        </span>
      )}
      <Simulated when={incident.simulated} />
    </>
  );
}

function Row({ incident }: { incident: Incident }): JSX.Element {
  return (
    <li class={isOpen(incident) ? toneOf(incident.severity) : "cleared"}>
      <a class="row-link" href={linkTo(useView(), "incident", incident.id)}>
        <span class="row-head">
          <strong>{kindTitle(incident.kind)}</strong>
          <IncidentBadges incident={incident} />
          <span class="row-meta">
            {plural(incident.host_count ?? 0, "host")} · {isOpen(incident) ? "began" : "ended"}{" "}
            <When time={incident.end_time ?? incident.onset_time} ago />
          </span>
        </span>
        <span class="row-text">{storyOf(incident)}</span>
      </a>
    </li>
  );
}

export function IncidentList({ incidents, first = 5 }: { incidents: Incident[]; first?: number }): JSX.Element {
  const [all, setAll] = useState(false);
  const shown = all ? incidents : incidents.slice(0, first);
  return (
    <>
      <ul class="rows">
        {shown.map((incident) => (
          <Row key={incident.id} incident={incident} />
        ))}
      </ul>
      {shown.length < incidents.length && (
        <button class="more" onClick={() => setAll(true)}>
          Show {exact(incidents.length - shown.length)} more
        </button>
      )}
    </>
  );
}

/** Those of one host or tenant. */
export function IncidentsOf({ filter }: { filter: Filter }): JSX.Element {
  const answer = useAnswer("ListIncidents", { filter, ...windowOf(useView().range) });
  return (
    <Panel title="Incidents" answer={answer}>
      {({ incidents }) =>
        incidents ? <IncidentList incidents={incidents} first={3} /> : <Empty>None in this range.</Empty>
      }
    </Panel>
  );
}
