import type { JSX } from "preact";
import type { Answer } from "../api/poller";
import type { Filter, Leak, Response } from "../api/types";
import { useAnswer } from "../api/use_answer";
import { processName, resourceType } from "../model/resources";
import { HOUR, SECOND, parseDuration } from "../model/time";
import { windowOf } from "../model/time_range";
import { amount, exact, length, plural } from "../model/units";
import { Empty, Panel } from "./panel";
import { linkTo, useView } from "./view";
import { Simulated, TenantLinks, When } from "./words";

/** Leaks that go on at the range's end. A short range would hide a slow one. */
export function useLeaks(filter?: Filter): Answer<Response<"FindLeaks">> {
  const { range } = useView();
  return useAnswer("FindLeaks", { filter, ...windowOf(range, Math.max(range.length, HOUR)) });
}

export function timeLeft(timeToLimit: string | undefined): string {
  const left = parseDuration(timeToLimit);
  if (left === undefined) return "time to a limit unknown";
  return left < SECOND ? "at its limit" : `limit in ${length(left / SECOND)}`;
}

function Row({ leak }: { leak: Leak }): JSX.Element {
  const site = leak.sites?.[0];
  const worst = site?.processes?.[0];
  return (
    <li class="warning">
      <a class="row-link" href={linkTo(useView(), "tenant", leak.tenant, { type: leak.type })}>
        <span class="row-head">
          <strong>
            <bdi>{leak.tenant}</bdi> leaks {resourceType(leak.type).label}
          </strong>
          <Simulated when={leak.simulated} />
          <span class="row-meta">{timeLeft(leak.time_to_limit)}</span>
        </span>
        <span class="row-text">
          {exact(leak.live_count)} live on {plural(leak.host_count ?? 0, "host")}, growing by{" "}
          {amount(leak.growth_per_hour, "objects/h")}. It began <When time={leak.onset_time} ago />.
          {worst && (
            <>
              {" "}
              Start with <bdi>{processName(worst.process)}</bdi> on <bdi>{site.host}</bdi>.
            </>
          )}
        </span>
      </a>
    </li>
  );
}

const MOST_SHOWN = 4;

/** The most urgent few, unless `all`. */
export function LeaksPanel({ answer, all }: { answer: Answer<Response<"FindLeaks">>; all?: boolean }): JSX.Element {
  const view = useView();
  return (
    <Panel title="Leaks" hint="soonest to reach a limit first" answer={answer}>
      {({ leaks = [], ah_shortages = [], too_early_to_judge = [] }) => (
        <>
          {leaks.length === 0 && <Empty>No leak found.</Empty>}
          <ul class="rows">
            {leaks.slice(0, all ? undefined : MOST_SHOWN).map((leak) => (
              <Row key={`${leak.tenant ?? ""} ${leak.type ?? ""}`} leak={leak} />
            ))}
          </ul>
          {!all && leaks.length > MOST_SHOWN && (
            <a class="more" href={linkTo(view, "tenants")}>
              See {exact(leaks.length - MOST_SHOWN)} more
            </a>
          )}
          {ah_shortages.slice(0, all ? undefined : 2).map(({ summary }) => (
            <p class="footnote" key={summary}>
              {summary}
            </p>
          ))}
          {too_early_to_judge.length > 0 && (
            <p class="footnote">
              Rising, but too early to judge:{" "}
              <TenantLinks names={too_early_to_judge.map(({ tenant = "" }) => tenant)} />
            </p>
          )}
        </>
      )}
    </Panel>
  );
}
