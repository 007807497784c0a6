// An incident's sources and victims.
import type { JSX } from "preact";
import type { Evidence, Finding, Incident } from "../../api/types";
import { kindTitle, placeOf, sentence } from "../../model/incidents";
import { amount, exact } from "../../model/units";
import { Card } from "../../ui/panel";
import { type Column, Table } from "../../ui/table";
import { HostLink, TenantLinks, When } from "../../ui/words";

function Figure({ evidence }: { evidence: Evidence }): JSX.Element {
  const { name, unit, value, usual, peers, threshold } = evidence;
  const against = Object.entries({ usual, peers, threshold }).flatMap(([what, level]) =>
    level === undefined ? [] : `${what} ${amount(level, unit)}`,
  );
  return (
    <div>
      {name} <b>{amount(value, unit)}</b> <span class="muted">{against.join(", ")}</span>
    </div>
  );
}

/** The sentence, less the place that has a column of its own. */
function predicateOf(finding: Finding): string {
  const text = sentence(finding.summary);
  const place = `${placeOf(finding)} `;
  return text.startsWith(place) ? text.slice(place.length) : text;
}

const COLUMNS: Column<Finding>[] = [
  {
    title: "Where",
    cell: (finding) => (
      <>
        <HostLink name={finding.host} id={finding.host_id} />
        <div class="muted">{placeOf({ ...finding, host: "" })}</div>
      </>
    ),
  },
  {
    title: "What",
    kind: "prose",
    cell: (finding) => <span title={kindTitle(finding.kind)}>{predicateOf(finding)}</span>,
  },
  { title: "At its worst", cell: ({ evidence = [] }) => evidence.map((each, i) => <Figure key={i} evidence={each} />) },
  { title: "Tenants", cell: ({ tenants }) => <TenantLinks names={tenants} /> },
  {
    title: "Since",
    cell: ({ onset_time, end_time }) => (
      <>
        <When time={onset_time} />
        {end_time && (
          <div class="muted">
            ended <When time={end_time} />
          </div>
        )}
      </>
    ),
  },
];

export function Findings({ incident }: { incident: Incident }): JSX.Element {
  const { findings = [], finding_count = 0 } = incident;
  const group = (title: string, role: Finding["role"]): JSX.Element | null => {
    const rows = findings.filter((finding) => finding.role === role);
    return rows.length === 0 ? null : (
      <Card title={title} hint={rows.length > 1 && exact(rows.length)}>
        <Table label={title} rows={rows} columns={COLUMNS} first={6} />
      </Card>
    );
  };
  return (
    <>
      {group("Sources", "FINDING_ROLE_SOURCE")}
      {group("Victims", "FINDING_ROLE_VICTIM")}
      {finding_count > findings.length && (
        <p class="muted">
          The incident keeps {exact(findings.length)} of its {exact(finding_count)} findings.
        </p>
      )}
    </>
  );
}
