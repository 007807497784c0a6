import type { JSX } from "preact";
import { type Answer, isStale } from "../../api/poller";
import type { Filter, HostState, HostSummary, Response } from "../../api/types";
import { useAnswer } from "../../api/use_answer";
import { processName } from "../../model/resources";
import { endOf, windowOf } from "../../model/time_range";
import type { Tone } from "../../model/verdict";
import { IncidentsOf } from "../../ui/incident_list";
import { NetworkCharts } from "../../ui/network_charts";
import { Empty, Loaded, Panel } from "../../ui/panel";
import { Table } from "../../ui/table";
import { COUNT_MARKS, countColumns } from "../../ui/usage_columns";
import { useTitle } from "../../ui/use_title";
import { useView } from "../../ui/view";
import { Badge, Facts, Labels, Notice, Simulated, TenantLink, When } from "../../ui/words";
import { Counters } from "./counters";
import { Ports } from "./ports";
import { Sources } from "./sources";
import { Traces } from "./traces";

const STATES: Record<HostState, [Tone, string]> = {
  HOST_STATE_UNSPECIFIED: ["unknown", "unknown"],
  HOST_STATE_ACTIVE: ["good", "reporting"],
  HOST_STATE_SILENT: ["critical", "silent"],
  HOST_STATE_MAINTENANCE: ["warning", "rebooting"],
  HOST_STATE_DEPARTED: ["info", "departed"],
  HOST_STATE_RETIRED: ["info", "retired"],
};

function Heading({ summary, stale }: { summary: HostSummary; stale: boolean }): JSX.Element {
  const { host = {}, state = "HOST_STATE_UNSPECIFIED", last_report_time, flags = [] } = summary;
  const [tone, word] = STATES[stale ? "HOST_STATE_UNSPECIFIED" : state];
  return (
    <>
      <div class="title">
        <h1>
          <span class="muted">Host</span> <bdi>{host.name}</bdi>
        </h1>
        <Badge tone={tone}>{word}</Badge>
        <Simulated when={host.simulated} />
      </div>
      <Facts
        layout="row"
        facts={[
          ["Last report", <When key="last" time={last_report_time} />],
          ["Owner", host.tenant && <TenantLink name={host.tenant} />],
          ["Kernel", host.kernel_release],
          ["Agent", host.agent_version],
          ["Id", <code key="id">{host.id}</code>],
          ["Labels", host.labels && <Labels labels={host.labels} />],
        ]}
      />
      {state !== "HOST_STATE_ACTIVE" && !stale && (
        <Notice tone={tone}>
          This host was last heard <When time={last_report_time} ago />. What is shown is from before that, and says
          nothing of how it has been since.
        </Notice>
      )}
      {flags.map(({ detail }, i) => (
        <Notice key={i} tone="warning">
          {detail}
        </Notice>
      ))}
    </>
  );
}

function Processes({ filter, summary }: { filter: Filter; summary: HostSummary }): JSX.Element {
  const answer = useAnswer("ListResourceUsage", { filter, group_by: ["process", "device"], ...endOf(useView().range) });
  const params = { host: summary.host?.name, id: summary.host?.id };
  return (
    <Panel title="Processes" hint={COUNT_MARKS} answer={answer}>
      {({ usage, next_page_token }) =>
        usage ? (
          <Table
            label="Processes"
            rows={usage}
            first={6}
            cut={Boolean(next_page_token)}
            columns={[
              { title: "Process", cell: ({ process }) => processName(process) },
              { title: "Tenant", cell: ({ process }) => <TenantLink name={process?.tenant} params={params} /> },
              { title: "Job", cell: ({ process }) => process?.job },
              { title: "Device", cell: ({ group }) => group?.device },
              ...countColumns(usage),
            ]}
          />
        ) : (
          <Empty>None was seen to hold a verbs object at the range's end.</Empty>
        )
      }
    </Panel>
  );
}

function Whole({ answer, summary }: { answer: Answer<Response<"GetHost">>; summary: HostSummary }): JSX.Element {
  const filter = { hosts: [summary.host?.id ?? ""] };
  return (
    <>
      <Heading summary={summary} stale={isStale(answer)} />
      <IncidentsOf filter={filter} />
      <Ports answer={answer} filter={filter} />
      <NetworkCharts filter={filter} />
      <Processes filter={filter} summary={summary} />
      <Traces filter={filter} />
      <Sources answer={answer} />
      <Counters answer={answer} filter={filter} />
    </>
  );
}

export function HostPage(): JSX.Element {
  const { route, range } = useView();
  useTitle(route.name);
  const answer = useAnswer("GetHost", { host: route.params.get("id") ?? route.name, ...windowOf(range) });
  const summary = answer.data?.summary;
  if (summary) return <Whole answer={answer} summary={summary} />;
  return (
    <>
      <h1>
        <span class="muted">Host</span> <bdi>{route.name}</bdi>
      </h1>
      <Loaded answer={answer}>{() => null}</Loaded>
    </>
  );
}
