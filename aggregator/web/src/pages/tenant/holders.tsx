// From a tenant down to its hosts and processes.
import type { JSX } from "preact";
import type { Answer } from "../../api/poller";
import type { Filter, Leak, ResourceUsage, Response } from "../../api/types";
import { useAnswer } from "../../api/use_answer";
import { type ResourceType, processName, resourceType } from "../../model/resources";
import { hrefWith } from "../../model/route";
import { SECOND, parseDuration } from "../../model/time";
import { endOf } from "../../model/time_range";
import { UNKNOWN, amount, exact, length } from "../../model/units";
import { Meter } from "../../ui/bars";
import { timeLeft } from "../../ui/leak_list";
import { Empty, Panel } from "../../ui/panel";
import { type Column, Table } from "../../ui/table";
import { COUNT_MARKS, countColumn } from "../../ui/usage_columns";
import { useView } from "../../ui/view";
import { HostLink, Value } from "../../ui/words";

function age(duration: string | undefined): string {
  const ms = parseDuration(duration);
  return ms === undefined ? UNKNOWN : length(ms / SECOND);
}

/** Each place of a leak, with the process that grew most there. */
export function LeakSites({ leaks, leak }: { leaks: Answer<Response<"FindLeaks">>; leak: Leak }): JSX.Element {
  const rows = (leak.sites ?? []).map((site) => ({ site, worst: site.processes?.[0] }));
  const columns: Column<(typeof rows)[number]>[] = [
    { title: "Process", cell: ({ worst }) => (worst ? <b>{processName(worst.process)}</b> : <Value text={UNKNOWN} />) },
    { title: "Host", cell: ({ site }) => <HostLink name={site.host} id={site.host_id} /> },
    { title: "Device", cell: ({ site }) => site.device },
    { title: "Job", cell: ({ site }) => site.job },
    { title: "Holds", kind: "number", cell: ({ worst }) => <Value text={exact(worst?.live_count)} /> },
    { title: "Grew by", kind: "number", cell: ({ worst }) => <Value text={exact(worst?.growth)} /> },
    { title: "Job's pace", kind: "number", cell: ({ site }) => amount(site.growth_per_hour, "objects/h") },
  ];
  if (leak.type === "ah") {
    columns.push(
      { title: "Oldest", kind: "number", cell: ({ worst }) => <Value text={age(worst?.ah_detail?.oldest_age)} /> },
      {
        title: "Peers",
        kind: "number",
        cell: ({ worst }) => <Value text={exact(worst?.ah_detail?.distinct_destinations)} />,
      },
    );
  }
  columns.push({
    title: "Outlook",
    kind: "number",
    cell: ({ site }) => <span title={site.time_to_limit_unknown}>{timeLeft(site.time_to_limit)}</span>,
  });
  return (
    <Panel
      title="Leaking processes"
      hint={`the one whose ${resourceType(leak.type).label} grew most, for each job and device`}
      answer={leaks}
    >
      {() => (
        <Table label="Leaking processes" rows={rows} columns={columns} cut={(leak.site_count ?? 0) > rows.length} />
      )}
    </Panel>
  );
}

interface Props {
  filter: Filter;
  type: ResourceType;
}

function HoldersBy({
  filter,
  type,
  title,
  hint,
  by,
  columns,
}: Props & { title: string; hint: string; by: string[]; columns: Column<ResourceUsage>[] }): JSX.Element {
  const answer = useAnswer("ListResourceUsage", {
    filter,
    group_by: by,
    order_by: type.name,
    ...endOf(useView().range),
  });
  return (
    <Panel title={title} hint={hint} answer={answer}>
      {({ usage, next_page_token }) => {
        if (!usage) return <Empty>It was not seen to hold anything at the range's end.</Empty>;
        const count = (row?: ResourceUsage): number => Number(row?.counts?.[type.name] ?? 0);
        const bar: Column<ResourceUsage> = {
          title: "",
          cell: (row) => count(row) > 0 && <Meter share={count(row) / count(usage[0])} />,
        };
        return (
          <Table
            label={title}
            rows={usage}
            first={6}
            cut={Boolean(next_page_token)}
            columns={[...columns, countColumn(type), bar]}
          />
        );
      }}
    </Panel>
  );
}

export function Holders(props: Props): JSX.Element {
  const { route } = useView();
  const narrowed = ({ group }: ResourceUsage): JSX.Element => (
    <a href={hrefWith(route, { type: props.type.name, host: group?.host, id: group?.host_id })}>
      <bdi>{group?.host}</bdi>
    </a>
  );
  return (
    <div class="grid two">
      <HoldersBy
        {...props}
        title="By host"
        hint="choose one to narrow this page"
        by={["host", "device"]}
        columns={[
          { title: "Host", cell: narrowed },
          { title: "Device", cell: ({ group }) => group?.device },
        ]}
      />
      <HoldersBy
        {...props}
        title="By process"
        hint={COUNT_MARKS}
        by={["process"]}
        columns={[
          { title: "Process", cell: ({ process }) => processName(process) },
          { title: "Job", cell: ({ process }) => process?.job },
          { title: "Host", cell: ({ group }) => <HostLink name={group?.host} id={group?.host_id} /> },
        ]}
      />
    </div>
  );
}
