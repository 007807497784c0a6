// Every host by one signal, with the choice of signal and label, and the hosts that stand out.
import type { JSX } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import type { MappedHost, Response } from "../../api/types";
import { useAnswer } from "../../api/use_answer";
import { type HeatScale, isPartial, lookOf, readingOf, scaleOf } from "../../model/heat_scale";
import { endOf, windowOf } from "../../model/time_range";
import { exact } from "../../model/units";
import { Empty, Panel } from "../../ui/panel";
import { useSearch } from "../../ui/search";
import { adjust, useView } from "../../ui/view";
import { HostLink } from "../../ui/words";
import { HeatMap, Legend, Swatch } from "./heat_map";

const UNGROUPED = "(none)";

interface ListProps {
  title: string;
  hosts: MappedHost[];
  most: number;
  scale: HeatScale;
  unit: string;
}

function HostList({ title, hosts, most, scale, unit }: ListProps): JSX.Element {
  const [more, setMore] = useState(0);
  const next = Math.min(50, hosts.length - most - more);
  return (
    <>
      <h3>{title}</h3>
      <ul class="ranking" aria-label={title}>
        {hosts.slice(0, most + more).map((host) => (
          <li key={host.id ?? host.name}>
            <Swatch look={lookOf(host, scale)} partial={isPartial(host)} />
            <HostLink name={host.name} id={host.id} />
            <span>{readingOf(host, scale, unit)}</span>
          </li>
        ))}
      </ul>
      {next > 0 && (
        <button class="more" onClick={() => setMore(more + next)}>
          Show {next} more
        </button>
      )}
    </>
  );
}

function Hosts({ map, search }: { map: Response<"MapHosts">; search: ReturnType<typeof useSearch> }): JSX.Element {
  const { groups, unit = "" } = map;
  const hosts = useMemo(() => groups?.flatMap((group) => group.hosts ?? []) ?? [], [groups]);
  const scale = useMemo(() => scaleOf(hosts, unit), [hosts, unit]);
  if (!groups) return <Empty>No host was in the fleet at this time.</Empty>;
  const worstFirst = (some: MappedHost[]): MappedHost[] =>
    some.toSorted((a, b) => ((b.value ?? -1) - (a.value ?? -1)) * (unit === "state" ? -1 : 1));
  const unseen = hosts.filter((host) => ["silent", "blind"].includes(String(lookOf(host, scale))));
  const worst = worstFirst(hosts.filter((host) => Number(lookOf(host, scale)) > 0));
  const found = groups.flatMap(({ label_value, hosts: some = [] }) =>
    some.filter((host) => search.matches(host.name, label_value)),
  );
  const list = { scale, unit };
  return (
    <div class="heat-layout">
      <div>
        <Legend hosts={hosts} scale={scale} />
        <HeatMap groups={groups} scale={scale} unit={unit} search={search.text} />
      </div>
      <aside>
        {search.text ? (
          <HostList title={`Found: ${exact(found.length)}`} hosts={worstFirst(found)} most={12} {...list} />
        ) : (
          <>
            {worst.length > 0 && (
              <HostList
                title={unit === "state" ? "Not active" : "Highest"}
                hosts={worst}
                most={unseen.length > 0 ? 5 : 7}
                {...list}
              />
            )}
            {unseen.length > 0 && (
              <HostList title={`Unseen: ${exact(unseen.length)}`} hosts={unseen} most={4} {...list} />
            )}
          </>
        )}
      </aside>
    </div>
  );
}

export function HeatMapPanel(): JSX.Element {
  const view = useView();
  const { params } = view.route;
  const signal = params.get("signal") ?? "tx_bytes";
  const label = params.get("by") ?? "rack";
  const whole = params.get("over") === "range";
  const search = useSearch("Find a host");
  const answer = useAnswer("MapHosts", {
    signal,
    label: label === UNGROUPED ? undefined : label,
    ...(whole ? windowOf(view.range) : endOf(view.range)),
  });
  // The choices stay while the next answer loads.
  const labels = useRef<string[]>([]);
  if (answer.data) labels.current = answer.data.label_names ?? [];

  const select = (title: string, param: string, chosen: string, options: [string, string?][]): JSX.Element => (
    <label>
      <span>{title}</span>
      <select
        aria-label={title}
        value={chosen}
        onChange={(event) => adjust(view, { [param]: event.currentTarget.value })}
      >
        {options.map(([value, text = value]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
  const distinct = (names: string[]): [string][] => [...new Set(names)].map((name) => [name]);
  const controls = (
    <>
      {select("Signal", "signal", signal, distinct([...view.signals.map(({ name = "" }) => name), signal]))}
      {select("Group by", "by", label, distinct([UNGROUPED, ...labels.current, label]))}
      {select("Over", "over", whole ? "range" : "", [
        ["", "last 5 min"],
        ["range", "whole range"],
      ])}
      {search.box}
    </>
  );
  return (
    <Panel
      title="Hosts"
      hint={view.signals.find(({ name }) => name === signal)?.description}
      controls={controls}
      answer={answer}
    >
      {(map) => <Hosts map={map} search={search} />}
    </Panel>
  );
}
