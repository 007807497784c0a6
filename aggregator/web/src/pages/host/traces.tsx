// What the kernel's tracing saw of completion queues and connections.
import type { JSX } from "preact";
import type { Distribution, Filter, Response } from "../../api/types";
import { useAnswer } from "../../api/use_answer";
import { windowOf } from "../../model/time_range";
import { type Figure, UNKNOWN, amount, exact, length } from "../../model/units";
import { Buckets } from "../../ui/bars";
import { Empty, Panel } from "../../ui/panel";
import { useView } from "../../ui/view";
import { Facts, Value } from "../../ui/words";

type Summary = Response<"GetTraceSummary">;

function microseconds(value: number): string {
  return length(value / 1e6);
}

function Spread({
  title,
  of,
  bound,
}: {
  title: string;
  of?: Distribution;
  bound: (value: number) => string;
}): JSX.Element {
  const { p99, histogram, count } = of ?? {};
  const most =
    p99?.at_most === undefined ? `over ${bound(Number(p99?.above))}` : `within ${bound(Number(p99.at_most))}`;
  return (
    <div>
      <h3>
        {title}{" "}
        {p99 && (
          <span class="hint">
            {p99.at_most === undefined ? "1%" : "99%"} {most}
          </span>
        )}
      </h3>
      {histogram && Number(count) > 0 ? (
        <Buckets label={title} histogram={histogram} bound={bound} />
      ) : (
        <p class="muted">{of ? "Nothing was counted." : <Value text={UNKNOWN} />}</p>
      )}
    </div>
  );
}

function Totals({ figures }: { figures: Record<string, Figure> }): JSX.Element {
  return (
    <Facts
      layout="row"
      facts={Object.entries(figures).map(([name, figure]) => [name, <Value key={name} text={amount(figure)} />])}
    />
  );
}

function Counts({ title, counts }: { title: string; counts: [string, Figure][] }): JSX.Element | null {
  return counts.length === 0 ? null : (
    <div>
      <h3>{title}</h3>
      <ul class="ranking">
        {counts.map(([name, count], i) => (
          <li key={i}>
            <bdi>{name}</bdi>
            <span>{exact(count)}</span>
          </li>
        ))}
      </ul>
    </div>
  );
}

function queues({ cq }: Summary): JSX.Element {
  if (!cq?.total) return <Empty>Not traced here in this range.</Empty>;
  const { total, by_module = [] } = cq;
  return (
    <div class="stack">
      <Totals
        figures={{
          Completions: total.completions,
          Polls: total.polls,
          "Over budget": total.budget_exhausted,
          "Failed allocations": total.failed,
        }}
      />
      <div class="spreads">
        <Spread title="Wait for a poll" of={total.latency_us} bound={microseconds} />
        <Spread title="Completions a poll" of={total.completions_per_poll} bound={exact} />
      </div>
      {by_module.length > 0 && (
        <p class="muted">Kernel modules: {by_module.map(({ place }) => place?.module).join(", ")}</p>
      )}
    </div>
  );
}

function connections({ cm }: Summary): JSX.Element {
  if (!cm?.total) return <Empty>Not traced here in this range.</Empty>;
  const { total, failing_peers = [] } = cm;
  const causes = Object.entries({ ...total.rejects_by_reason, ...total.mad_send_errors_by_status });
  const peers = failing_peers.map(
    ({ address = "", hosts = [], rejects = 0, timeouts = 0, errors = 0 }): [string, Figure] => [
      hosts[0] ?? address,
      Number(rejects) + Number(timeouts) + Number(errors),
    ],
  );
  return (
    <div class="stack">
      <Totals
        figures={{
          Tried: total.attempts,
          Made: total.successes,
          Rejected: total.rejects,
          "Timed out": total.timeouts,
          Errors: total.errors,
          Accepted: total.accepts,
        }}
      />
      <div class="spreads">
        <Spread title="Time to connect" of={total.connect_latency_us} bound={microseconds} />
        <div class="stack">
          <Counts title="Failures by cause" counts={causes} />
          <Counts title="Failures by peer" counts={peers} />
        </div>
      </div>
    </div>
  );
}

export function Traces({ filter }: { filter: Filter }): JSX.Element {
  const answer = useAnswer("GetTraceSummary", { filter, limit: 5, ...windowOf(useView().range) });
  return (
    <div class="grid two">
      <Panel title="Completion queues" hint="the kernel's own: polling from user space is not visible" answer={answer}>
        {queues}
      </Panel>
      <Panel title="Connections" hint="through the connection manager" answer={answer}>
        {connections}
      </Panel>
    </div>
  );
}
