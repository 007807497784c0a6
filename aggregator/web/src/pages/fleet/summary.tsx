// Is anything wrong, and can that answer be trusted?
import type { ComponentChildren, JSX } from "preact";
import { type Answer, isStale } from "../../api/poller";
import type { Coverage, Response } from "../../api/types";
import { exact } from "../../model/units";
import { type Verdict, verdictOf } from "../../model/verdict";
import { Icon } from "../../ui/icon";
import { useTitle } from "../../ui/use_title";
import { useView } from "../../ui/view";
import { Value, When } from "../../ui/words";

function Tile({ name, bad, children }: { name: string; bad?: boolean; children: ComponentChildren }): JSX.Element {
  return (
    <div class={bad ? "tile bad" : "tile"}>
      <dt>{name}</dt>
      <dd>
        {bad && <Icon name="warning" />}
        {children}
      </dd>
    </div>
  );
}

function Tiles({ coverage, stale }: { coverage: Coverage; stale: boolean }): JSX.Element {
  const { status, range } = useView();
  const { hosts_asked = 0, hosts_silent = 0, hosts_with_gaps = 0, hosts_blind = 0 } = coverage;
  return (
    <dl class={stale ? "tiles stale" : "tiles"} aria-label="Coverage">
      <Tile name="Reporting">
        {exact(hosts_asked - hosts_silent)} <small>of {exact(hosts_asked)}</small>
      </Tile>
      <Tile name="Silent" bad={hosts_silent > 0}>
        {exact(hosts_silent)}
      </Tile>
      <Tile name="With gaps" bad={hosts_with_gaps > 0}>
        {exact(hosts_with_gaps)}
      </Tile>
      <Tile name="Blind" bad={hosts_blind > 0}>
        {exact(hosts_blind)}
      </Tile>
      {range.end === undefined && (
        <Tile name="Judged up to">
          {status.judged_time ? <When time={status.judged_time} /> : <Value text="not yet" />}
        </Tile>
      )}
    </dl>
  );
}

export function Summary({ answer }: { answer: Answer<Response<"ListIncidents">> }): JSX.Element {
  const { status, range } = useView();
  const stale = isStale(answer);
  let verdict: Verdict = answer.error
    ? { tone: "unknown", headline: "The fleet's state is unknown", detail: `No answer: ${answer.error.message}.` }
    : { tone: "unknown", headline: "Asking the aggregator…", detail: "" };
  if (answer.data) verdict = verdictOf(answer.data, status, range.end === undefined);
  if (stale)
    verdict = {
      tone: "unknown",
      headline: "The fleet's state is unknown",
      detail: `When last heard: ${verdict.headline.toLowerCase()}.`,
    };
  useTitle(answer.data ? verdict.headline : "Fleet");
  const coverage = answer.data?.coverage;
  return (
    <div class="summary">
      <div class={`verdict ${verdict.tone}`}>
        <Icon name={verdict.tone} />
        <div>
          <h1 aria-live="polite">{verdict.headline}</h1>
          <p>{verdict.detail}</p>
        </div>
      </div>
      {coverage?.hosts_asked ? <Tiles coverage={coverage} stale={stale} /> : null}
    </div>
  );
}
