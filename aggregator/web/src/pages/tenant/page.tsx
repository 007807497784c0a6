import type { JSX } from "preact";
import type { Filter, Leak, ResourceUsage } from "../../api/types";
import { useAnswer } from "../../api/use_answer";
import { sentence } from "../../model/incidents";
import { RESOURCE_TYPES, type ResourceType, countOf, resourceType } from "../../model/resources";
import { hrefWith } from "../../model/route";
import { endOf } from "../../model/time_range";
import { Icon } from "../../ui/icon";
import { IncidentsOf } from "../../ui/incident_list";
import { useLeaks } from "../../ui/leak_list";
import { NetworkCharts } from "../../ui/network_charts";
import { useTitle } from "../../ui/use_title";
import { useView } from "../../ui/view";
import { HostLink, Notice, Simulated, Value } from "../../ui/words";
import { Diagnosis } from "./diagnosis";
import { LimitPanel, OverTime, SitesOverTime } from "./growth";
import { Holders, LeakSites } from "./holders";

interface TabsProps {
  chosen: ResourceType;
  usage: ResourceUsage | undefined;
  /** Whether the counts are there to be shown. */
  answered: boolean;
  leaks: Leak[];
}

function TypeTabs({ chosen, usage, answered, leaks }: TabsProps): JSX.Element {
  const { route } = useView();
  return (
    <nav class="types" aria-label="Type of object">
      {RESOURCE_TYPES.map((type) => (
        <a key={type.name} href={hrefWith(route, { type: type.name })} aria-current={type === chosen}>
          <span>
            {type.label}
            {leaks.some((leak) => leak.type === type.name) && (
              <em>
                <Icon name="warning" /> leak
              </em>
            )}
          </span>
          <b>{answered ? <Value text={countOf(usage, type)} /> : "…"}</b>
        </a>
      ))}
    </nav>
  );
}

export function TenantPage(): JSX.Element {
  const { route, range } = useView();
  const tenant = route.name;
  const host = route.params.get("host") ?? undefined;
  const id = route.params.get("id") ?? host;
  const filter: Filter = { tenants: [tenant], hosts: id === undefined ? [] : [id] };
  useTitle(tenant);
  const leaks = useLeaks(filter);
  const totals = useAnswer("ListResourceUsage", { filter, ...endOf(range) });
  const usage = totals.data?.usage?.[0];
  const all = leaks.data?.leaks ?? [];
  const type = resourceType(route.params.get("type") ?? all[0]?.type);
  const leak = all.find((each) => each.type === type.name);
  return (
    <>
      <div class="title">
        <h1>
          <span class="muted">Tenant</span> <bdi>{tenant}</bdi>
        </h1>
        {host !== undefined && (
          <span class="tag filter">
            on <HostLink name={host} id={id} />
            <a
              href={hrefWith(route, { host: undefined, id: undefined })}
              aria-label="Show all hosts"
              title="Show all hosts"
            >
              <Icon name="close" />
            </a>
          </span>
        )}
        <Simulated when={usage?.simulated} />
      </div>
      {[...(leak ? [leak] : []), ...(leaks.data?.ah_shortages ?? []).slice(0, 3)].map(({ summary }, i) => (
        <Notice key={i} tone="warning">
          <p class="sentence">{sentence(summary)}</p>
        </Notice>
      ))}
      {totals.data?.coverage?.warnings?.map((warning) => (
        <Notice key={warning} tone="unknown">
          {warning}
        </Notice>
      ))}
      <TypeTabs
        chosen={type}
        usage={usage}
        answered={totals.data !== undefined || totals.error !== undefined}
        leaks={all}
      />
      <div class="grid three charts">
        {leak && <SitesOverTime leak={leak} type={type} />}
        <OverTime filter={filter} type={type} leak={leak} />
        <LimitPanel leaks={leaks} type={type} />
      </div>
      {leak && <LeakSites leaks={leaks} leak={leak} />}
      <Holders filter={filter} type={type} />
      <h2 class="section">
        The network <span class="hint">whole ports while this tenant used them, with any neighbours' traffic</span>
      </h2>
      <NetworkCharts filter={filter} />
      <div class="grid two">
        <IncidentsOf filter={filter} />
        <Diagnosis key={`${id ?? ""} ${range.length} ${range.end ?? ""}`} filter={filter} />
      </div>
    </>
  );
}
