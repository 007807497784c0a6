// A tenant's objects over time, and where a leak takes them.
import type { JSX } from "preact";
import type { Answer } from "../../api/poller";
import type { Filter, Leak, LeakSite, Response } from "../../api/types";
import { useAnswer, useAnswers } from "../../api/use_answer";
import { spanOf } from "../../model/coverage";
import { placeOf } from "../../model/incidents";
import { sampleAt, totalOf } from "../../model/lines";
import { type Limit, atPace, limitOf, toLimit } from "../../model/projection";
import type { ResourceType } from "../../model/resources";
import { SECOND, parseDuration, parseTime } from "../../model/time";
import { stepOf, windowOf } from "../../model/time_range";
import { exact, length, percent } from "../../model/units";
import { Chart } from "../../ui/chart";
import { CoverageNote, Empty, Loaded, Panel } from "../../ui/panel";
import type { Plot } from "../../ui/plot";
import { useView } from "../../ui/view";

const MOST_SITES = 4;

function onsetOf(leak: Leak | undefined): Plot["moments"] {
  const time = parseTime(leak?.onset_time);
  return time === undefined ? [] : [{ time, label: "onset" }];
}

export function OverTime({ filter, type, leak }: { filter: Filter; type: ResourceType; leak?: Leak }): JSX.Element {
  const { range } = useView();
  const answer = useAnswer("QueryRange", {
    signal: type.name,
    filter,
    group_by: ["fleet"],
    step: stepOf(range),
    ...windowOf(range),
  });
  return (
    <Panel title={`${type.label} over time`} hint={leak && "and where the leak's pace takes them"} answer={answer}>
      {(data) => {
        const { start, end } = spanOf(data.coverage);
        const held = totalOf(data, "Held");
        const last = sampleAt(held, end);
        const ahead =
          leak && last && atPace(last, leak.growth_per_hour ?? 0, range.length / 3, parseDuration(leak.time_to_limit));
        const plot = {
          lines: ahead ? [held, ahead] : [held],
          unit: data.unit ?? "",
          start,
          end: ahead ? end + range.length / 3 : end,
          moments: onsetOf(leak),
        };
        return <Chart label={`${type.label} over time`} plot={plot} restTime={end} zooms />;
      }}
    </Panel>
  );
}

/** The leak alone, which all else that the tenant holds can dwarf. */
export function SitesOverTime({ leak, type }: { leak: Leak; type: ResourceType }): JSX.Element {
  const { range } = useView();
  const sites = (leak.sites ?? []).slice(0, MOST_SITES);
  const answer = useAnswers(
    "QueryRange",
    sites.map(({ host = "", host_id = host, device = "", job }) => ({
      signal: type.name,
      filter: { hosts: [host_id], devices: [device], tenants: [leak.tenant ?? ""], jobs: job ? [job] : [] },
      group_by: ["fleet"],
      step: stepOf(range),
      ...windowOf(range),
    })),
  );
  const hint = (leak.site_count ?? 0) > sites.length && `the most urgent ${sites.length} of ${exact(leak.site_count)}`;
  return (
    <Panel title="Where it leaks" hint={hint} answer={answer}>
      {(answers) => {
        const lines = answers.map((each, i) => totalOf(each, `${placeOf(sites[i] ?? {})} ${sites[i]?.job ?? ""}`));
        const plot = { lines, unit: type.unit, moments: onsetOf(leak), ...spanOf(answers[0]?.coverage) };
        return <Chart label="Where it leaks" plot={plot} zooms />;
      }}
    </Panel>
  );
}

function Projection({ site, limit, at }: { site: LeakSite; limit: Limit; at: number }): JSX.Element {
  const { range, zone } = useView();
  const answer = useAnswer("QueryRange", {
    ...limit.history,
    group_by: ["fleet"],
    step: stepOf(range),
    ...windowOf(range),
  });
  return (
    <>
      <p class="forecast">
        <b>{limit.timeLeft < SECOND ? "Full" : `Full in about ${length(limit.timeLeft / SECOND)}`}</b> (
        {zone.moment(at + limit.timeLeft, at)}): {limit.name} on <bdi>{placeOf(site)}</bdi> has {exact(limit.count)} of{" "}
        {exact(limit.limit)}, or {percent(limit.count / limit.limit)}.
      </p>
      <Loaded answer={answer}>
        {(data) => (
          <Chart
            label="Projection to the limit"
            restTime={at}
            plot={{
              lines: [totalOf(data, "Used by all"), toLimit(limit, at)],
              unit: "objects",
              start: spanOf(data.coverage).start,
              end: at + 1.03 * limit.timeLeft,
              level: { value: limit.limit, label: `limit ${exact(limit.limit)}` },
            }}
          />
        )}
      </Loaded>
      <CoverageNote data={answer.data} />
    </>
  );
}

/** For the place where the leak is most urgent. */
export function LimitPanel({ leaks, type }: { leaks: Answer<Response<"FindLeaks">>; type: ResourceType }): JSX.Element {
  return (
    <Panel title="To the limit" answer={leaks}>
      {({ leaks: found = [], too_early_to_judge = [], coverage }) => {
        const leak = found.find((each) => each.type === type.name);
        const site = leak?.sites?.[0];
        const limit = site && limitOf(site, leak.tenant ?? "", type.name);
        if (limit) return <Projection site={site} limit={limit} at={spanOf(coverage).end} />;
        if (site) return <Empty>The time to a limit is unknown: {site.time_to_limit_unknown}.</Empty>;
        if (!type.judged) return <Empty>Leaks are looked for only among AHs, QPs, CQs, MRs and PDs.</Empty>;
        if (too_early_to_judge.some(({ types }) => types?.includes(type.name))) {
          return (
            <Empty>{type.label} are rising, but it is too early to tell a leak from a job that is starting.</Empty>
          );
        }
        return <Empty>No leak of {type.label} was found, so there is nothing to project.</Empty>;
      }}
    </Panel>
  );
}
