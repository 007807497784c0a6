import type { JSX } from "preact";
import { now } from "../../api/client";
import type { Incident } from "../../api/types";
import { useAnswer } from "../../api/use_answer";
import { culpritView, isOpen, kindTitle, rangeOf, storyOf } from "../../model/incidents";
import { parseTime } from "../../model/time";
import { exact, plural } from "../../model/units";
import { Icon } from "../../ui/icon";
import { IncidentBadges } from "../../ui/incident_list";
import { Card, Loaded } from "../../ui/panel";
import { useTitle } from "../../ui/use_title";
import { ViewContext, linkTo, useView } from "../../ui/view";
import { Facts, HostLink, Labels, TenantLinks, When, toneOf } from "../../ui/words";
import { EvidenceCharts } from "./evidence";
import { Findings } from "./findings";
import { SilenceButton } from "./silence_dialog";
import { SilencesPanel } from "./silences";

function Heading({ incident }: { incident: Incident }): JSX.Element {
  const view = useView();
  const source = incident.findings?.find(({ role }) => role === "FINDING_ROLE_SOURCE");
  const { type, range } = culpritView(incident, now());
  const culprit = incident.source_tenants?.find((name) => view.status.role !== "tenant" || name === view.status.tenant);
  return (
    <section class={`card headline ${isOpen(incident) ? toneOf(incident.severity) : "cleared"}`}>
      <div class="title">
        <h1>{kindTitle(incident.kind)}</h1>
        <IncidentBadges incident={incident} />
        <div class="controls">
          {culprit !== undefined && (
            <a class="button" href={linkTo({ ...view, range }, "tenant", culprit, { type })}>
              Processes of <bdi>{culprit}</bdi> <Icon name="next" />
            </a>
          )}
          {view.status.role === "admin" && isOpen(incident) && <SilenceButton incident={incident} />}
        </div>
      </div>
      <p class="sentence">{storyOf(incident)}</p>
      {incident.advice && (
        <p class="advice">
          <strong>Do first</strong> {incident.advice}
        </p>
      )}
      <Facts
        layout="row"
        facts={[
          ["Likeliest source", source?.host && <HostLink name={source.host} id={source.host_id} />],
          [
            "Began",
            [
              <When key="at" time={incident.onset_time} />,
              ` ${view.zone.name(parseTime(incident.onset_time) ?? now())} · `,
              <When key="ago" time={incident.onset_time} ago />,
            ],
          ],
          ["Ended", incident.end_time && <When time={incident.end_time} />],
          ["Hosts", exact(incident.host_count ?? 0)],
          ["Caused by", incident.source_tenants && <TenantLinks names={incident.source_tenants} />],
          ["Affects", incident.tenants && <TenantLinks names={incident.tenants} />],
          ["Id", <code key="id">{incident.id}</code>],
        ]}
      />
    </section>
  );
}

function History({ title, entries }: { title: string; entries: { time?: string; text?: string }[] }): JSX.Element {
  return (
    <Card title={title}>
      {entries.length === 0 && <p class="muted">Nothing that rdmascope saw.</p>}
      <ol class="history">
        {entries.map(({ time, text }, i) => (
          <li key={i}>
            <When time={time} />
            <span>{text}</span>
          </li>
        ))}
      </ol>
    </Card>
  );
}

function Whole({ incident }: { incident: Incident }): JSX.Element {
  const view = useView();
  const { changes = [], timeline = [], jobs, shared_labels, silenced_by } = incident;
  return (
    // Links from here show the fault's time.
    <ViewContext.Provider value={{ ...view, range: rangeOf(incident, now()) }}>
      <div class="stack">
        <Heading incident={incident} />
        {silenced_by && view.status.role !== "tenant" && <SilencesPanel ids={silenced_by} />}
        <EvidenceCharts incident={incident} />
        <Findings incident={incident} />
        <div class="grid three">
          <History
            title="What changed before"
            entries={changes.map(({ time, summary = "", host_count = 0 }) => ({
              time,
              text: `${summary} (${plural(host_count, "host")})`,
            }))}
          />
          <History title="Timeline" entries={timeline} />
          <Card title="In common">
            <Facts
              layout="column"
              facts={[
                ["All of its hosts have", shared_labels ? <Labels labels={shared_labels} /> : "No label"],
                ["Jobs", jobs?.join(", ")],
                ["Scope", incident.scope && <code>{incident.scope}</code>],
              ]}
            />
          </Card>
        </div>
      </div>
    </ViewContext.Provider>
  );
}

export function IncidentPage(): JSX.Element {
  const answer = useAnswer("GetIncident", { id: useView().route.name });
  useTitle(kindTitle(answer.data?.incident?.kind ?? "incident"));
  return <Loaded answer={answer}>{({ incident = {} }) => <Whole incident={incident} />}</Loaded>;
}
