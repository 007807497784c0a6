// Every counter of a host with its meaning, and the plot of any one.
import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Answer } from "../../api/poller";
import type { CounterValue, Filter, Response } from "../../api/types";
import { useAnswer } from "../../api/use_answer";
import { spanOf } from "../../model/coverage";
import { placeOf } from "../../model/incidents";
import { type Line, linesOf } from "../../model/lines";
import { hrefWith } from "../../model/route";
import { MINUTE, parseTime } from "../../model/time";
import { stepOf, windowOf } from "../../model/time_range";
import { amount, exact } from "../../model/units";
import { Chart } from "../../ui/chart";
import { Icon } from "../../ui/icon";
import { Empty, Panel } from "../../ui/panel";
import { MOST_LINES } from "../../ui/plot";
import { useSearch } from "../../ui/search";
import { type Column, Table } from "../../ui/table";
import { adjust, useView } from "../../ui/view";
import { Badge, Value, When } from "../../ui/words";

function ownerOf({ tenant, job, instance }: { tenant?: string; job?: string; instance?: string }): string {
  return [tenant, job, instance].filter(Boolean).join(" ");
}

/** `owned` is whether each tenant has a counter of its own by this name. */
function CounterChart({ counter, owned, filter }: { counter: string; owned: boolean; filter: Filter }): JSX.Element {
  const view = useView();
  const group_by = ["device", "port", "instance", ...(owned ? ["tenant", "job"] : [])];
  const answer = useAnswer("QueryRange", {
    counter,
    filter,
    group_by,
    step: stepOf(view.range),
    ...windowOf(view.range),
  });
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => box.current?.scrollIntoView({ block: "nearest" }), [counter]);
  const close = (
    <button aria-label="Close the plot" onClick={() => adjust(view, { counter: undefined })}>
      <Icon name="close" />
    </button>
  );
  const series = answer.data?.series?.length ?? 0;
  const peak = ({ samples }: Line): number => Math.max(...samples.map(({ value }) => value));
  return (
    <div class="charts" ref={box}>
      <Panel
        title={counter}
        hint={series > MOST_LINES && `the highest ${MOST_LINES} of ${series}`}
        controls={close}
        answer={answer}
      >
        {(data) => {
          const lines = linesOf(
            data,
            (group) => `${placeOf({ device: group.device, port: Number(group.port) })} ${ownerOf(group)}`,
          );
          const shown =
            lines.length > MOST_LINES ? lines.sort((a, b) => peak(b) - peak(a)).slice(0, MOST_LINES) : lines;
          return (
            <Chart label={counter} zooms plot={{ lines: shown, unit: data.unit ?? "", ...spanOf(data.coverage) }} />
          );
        }}
      </Panel>
    </div>
  );
}

function rateOf({ kind, rate, unit = "", saturated }: CounterValue): JSX.Element {
  if (saturated) return <Badge tone="warning">stuck at its maximum</Badge>;
  if (kind === "COUNTER_KIND_GAUGE") return <span class="muted">a level</span>;
  return rate === 0 ? <span class="muted">0</span> : <Value text={amount(rate, `${unit}/s`)} />;
}

/** Those that rose, the hardware's before any owner's; then those that could have; then levels. */
function rankOf({ rate, saturated, kind, tenant, instance }: CounterValue): number {
  if (rate || saturated) return (tenant ?? instance) ? 1 : 0;
  return kind === "COUNTER_KIND_GAUGE" ? 3 : 2;
}

/** With its time if the host has since stopped sending it, as when a job has ended. */
function Reading({
  counter: { value, read_time },
  lastReport,
}: {
  counter: CounterValue;
  lastReport?: string;
}): JSX.Element {
  const old = (parseTime(lastReport) ?? 0) - (parseTime(read_time) ?? 0) > 2 * MINUTE;
  return (
    <>
      <Value text={exact(value)} />
      {old && (
        <div class="muted">
          at <When time={read_time} />
        </div>
      )}
    </>
  );
}

export function Counters({ answer, filter }: { answer: Answer<Response<"GetHost">>; filter: Filter }): JSX.Element {
  const view = useView();
  const search = useSearch("Find a counter");
  const plotted = view.route.params.get("counter");
  const all = (answer.data?.counters ?? []).toSorted((a, b) => rankOf(a) - rankOf(b));
  const columns: Column<CounterValue>[] = [
    {
      title: "Counter",
      cell: ({ counter, signal }) => (
        <a href={hrefWith(view.route, { counter })} title={signal && `Feeds the signal ${signal}`}>
          <code>{counter}</code>
        </a>
      ),
    },
    {
      title: "Of",
      cell: (each) => [
        placeOf(each),
        " ",
        <bdi key="owner" class="muted">
          {ownerOf(each)}
        </bdi>,
      ],
    },
    {
      title: "Reading",
      kind: "number",
      cell: (each) => <Reading counter={each} lastReport={answer.data?.summary?.last_report_time} />,
    },
    { title: "Unit", cell: ({ unit }) => <span class="muted">{unit}</span> },
    { title: "Mean rate", kind: "number", cell: rateOf },
    {
      title: "Meaning",
      kind: "prose",
      cell: ({ description }) => description ?? <span class="unknown-value">not in the catalogue</span>,
    },
  ];
  const rows = all.filter((each) =>
    search.matches(each.counter, each.signal, each.description, each.device, each.tenant),
  );
  return (
    <>
      {plotted && (
        <CounterChart
          counter={plotted}
          filter={filter}
          owned={all.some(({ counter, tenant }) => counter === plotted && tenant)}
        />
      )}
      <Panel
        title="Counters"
        hint={`${exact(rows.length)} of ${exact(all.length)}, those that rose first; choose one to plot it`}
        controls={search.box}
        answer={answer}
      >
        {() =>
          rows.length > 0 ? (
            <Table label="Counters" rows={rows} columns={columns} first={20} />
          ) : (
            <Empty>{all.length > 0 ? "No counter matches." : "No counter was read in this range."}</Empty>
          )
        }
      </Panel>
    </>
  );
}
