import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { asApiError, call } from "../../api/client";
import { refreshAll } from "../../api/poller";
import type { Silence } from "../../api/types";
import { useAnswer } from "../../api/use_answer";
import { matcherText } from "../../model/incidents";
import { Empty, Panel } from "../../ui/panel";
import { type Column, Table } from "../../ui/table";
import { useView } from "../../ui/view";
import { Notice, When } from "../../ui/words";

/** Those that have yet to end: all of them, or those with `ids`. Tenants may not ask. */
export function SilencesPanel({ ids }: { ids?: string[] }): JSX.Element {
  const answer = useAnswer("ListSilences", { window: "1s", page_size: 1000 });
  const [problem, setProblem] = useState<string>();
  const end = (id?: string): void => {
    setProblem(undefined);
    call("ExpireSilence", { id }).then(refreshAll, (thrown: unknown) => setProblem(asApiError(thrown).message));
  };
  const columns: Column<Silence>[] = [
    { title: "Reason", kind: "prose", cell: ({ comment }) => comment },
    { title: "By", cell: ({ author }) => author },
    {
      title: "Matches",
      kind: "prose",
      cell: ({ matchers = [] }) => <code class="clamped">{matchers.map(matcherText).join(" ")}</code>,
    },
    { title: "Starts", cell: ({ start_time }) => <When time={start_time} /> },
    { title: "Ends", cell: ({ end_time }) => <When time={end_time} ago /> },
  ];
  if (useView().status.role === "admin") {
    columns.push({ title: "", kind: "number", cell: ({ id }) => <button onClick={() => end(id)}>End now</button> });
  }
  return (
    <Panel title="Silences" hint="what is kept from the hooks" answer={answer}>
      {({ silences = [], next_page_token }) => {
        const rows = silences.filter(
          ({ id = "", state }) => state !== "SILENCE_STATE_EXPIRED" && (ids?.includes(id) ?? true),
        );
        return (
          <>
            {problem && <Notice tone="critical">The silence was not ended: {problem}</Notice>}
            {rows.length > 0 ? (
              <Table label="Silences" rows={rows} columns={columns} cut={Boolean(next_page_token)} />
            ) : (
              <Empty>Nothing is silenced.</Empty>
            )}
          </>
        );
      }}
    </Panel>
  );
}
