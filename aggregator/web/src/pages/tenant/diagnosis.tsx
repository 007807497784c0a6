import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Filter } from "../../api/types";
import { useAnswer } from "../../api/use_answer";
import { sentence } from "../../model/incidents";
import { windowOf } from "../../model/time_range";
import { Card, Panel } from "../../ui/panel";
import { useView } from "../../ui/view";
import { Notice, When } from "../../ui/words";

const TITLE = "Was it the network?";

function Asked({ filter }: { filter: Filter }): JSX.Element {
  const answer = useAnswer("Diagnose", { filter, ...windowOf(useView().range) });
  const end = answer.data?.coverage?.end_time;
  return (
    <Panel title={TITLE} hint={end && ["up to ", <When key="end" time={end} />]} answer={answer}>
      {({ verdict, summary, blind_spots = [] }) => (
        <Notice tone={verdict === "VERDICT_YES" ? "critical" : verdict === "VERDICT_NO" ? "good" : "unknown"}>
          {sentence(summary)}
          <ul>
            {blind_spots.map((spot) => (
              <li key={spot}>{spot}</li>
            ))}
          </ul>
        </Notice>
      )}
    </Panel>
  );
}

/** It asks only when told to, as the answer may take a backtest of the whole fleet. */
export function Diagnosis({ filter }: { filter: Filter }): JSX.Element {
  const [asked, ask] = useState(false);
  if (asked) return <Asked filter={filter} />;
  return (
    <Card title={TITLE}>
      <div class="empty">
        <p>Check the devices that this tenant used in this range.</p>
        <button onClick={() => ask(true)}>Diagnose</button>
      </div>
    </Card>
  );
}
