import type { JSX } from "preact";
import type { Answer } from "../../api/poller";
import type { HostSummary, Response } from "../../api/types";
import { placeOf } from "../../model/incidents";
import type { Tone } from "../../model/verdict";
import { Empty, Panel } from "../../ui/panel";
import { type Column, Table } from "../../ui/table";
import { Badge } from "../../ui/words";

type Source = NonNullable<HostSummary["sources"]>[number];

const STATES: Record<NonNullable<Source["state"]>, [Tone, string]> = {
  SOURCE_STATE_UNSPECIFIED: ["unknown", "unknown"],
  SOURCE_STATE_WORKING: ["good", "working"],
  SOURCE_STATE_DEGRADED: ["warning", "degraded"],
  SOURCE_STATE_UNAVAILABLE: ["critical", "unavailable"],
  SOURCE_STATE_DISABLED: ["info", "switched off"],
};

function problemsOf({ problems = [] }: Source): JSX.Element[] {
  return problems.map((problem, i) => {
    const where = [placeOf(problem), problem.scope, problem.counter].filter(Boolean).join(" ");
    return (
      <div key={i}>
        {where && <span class="muted">{where}: </span>}
        {problem.cause}
        {problem.recovered && " (another source read it)"}
      </div>
    );
  });
}

export function Sources({ answer }: { answer: Answer<Response<"GetHost">> }): JSX.Element {
  const reporting = answer.data?.summary?.state === "HOST_STATE_ACTIVE";
  const stateOf = ({ state = "SOURCE_STATE_UNSPECIFIED" }: Source): JSX.Element => {
    const [tone, word] = STATES[state];
    return reporting ? <Badge tone={tone}>{word}</Badge> : <Badge tone="unknown">was {word}</Badge>;
  };
  const columns: Column<Source>[] = [
    { title: "Source", cell: ({ source }) => source },
    { title: "State", cell: stateOf },
    { title: "Reads", kind: "prose", cell: ({ scopes = [] }) => <span class="muted">{scopes.join(", ")}</span> },
    { title: "Problems", kind: "prose", cell: problemsOf },
  ];
  return (
    <Panel title="Sources" hint="what the agent can read here" answer={answer}>
      {({ summary }) =>
        summary?.sources ? (
          <Table label="Sources" rows={summary.sources} columns={columns} first={20} />
        ) : (
          <Empty>The agent lists none.</Empty>
        )
      }
    </Panel>
  );
}
