// What holds for the whole page: the aggregator's troubles, lost contact, simulated data.
import type { JSX } from "preact";
import { isStale } from "../api/poller";
import type { Incident } from "../api/types";
import { useAllAnswers } from "../api/use_answer";
import { coveragesOf } from "../model/coverage";
import { Icon } from "../ui/icon";
import { useView } from "../ui/view";
import { Notice } from "../ui/words";

function isSimulated(data: unknown): boolean {
  return (
    coveragesOf(data).some((coverage) => coverage.hosts_simulated) ||
    [data].flat().some((response) => (response as { incident?: Incident } | undefined)?.incident?.simulated)
  );
}

export function Banners(): JSX.Element {
  const { status } = useView();
  const answers = useAllAnswers();
  const failure = answers.find((answer) => isStale(answer) && answer.error)?.error;
  const troubles = [
    ...(status.warnings ?? []),
    ...(status.hooks ?? []).flatMap(({ name = "", error }) => (error ? `alerts do not reach ${name}: ${error}` : [])),
    ...(status.remote_writes ?? []).flatMap(({ url = "", error }) =>
      error ? `samples do not reach ${url}: ${error}` : [],
    ),
  ];
  return (
    <div class="banners" role="status">
      {answers.some(({ data }) => isSimulated(data)) && (
        <p class="simulation">
          <Icon name="flask" />
          <span>
            <strong>Simulated data.</strong> This page shows hosts that rdmascope-sim made up.
          </span>
        </p>
      )}
      {failure && (
        <Notice tone="warning">
          <strong>What you see may be out of date:</strong> {failure.message}.
        </Notice>
      )}
      {troubles.length > 0 && (
        <Notice tone={status.storing === false ? "critical" : "warning"}>
          <strong>
            {status.storing === false ? "The aggregator is not storing readings." : "The aggregator needs attention."}
          </strong>
          <ul>
            {troubles.map((trouble) => (
              <li key={trouble}>{trouble}</li>
            ))}
          </ul>
        </Notice>
      )}
    </div>
  );
}
