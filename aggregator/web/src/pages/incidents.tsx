import type { JSX } from "preact";
import { useAnswer } from "../api/use_answer";
import { windowOf } from "../model/time_range";
import { IncidentList } from "../ui/incident_list";
import { Empty, Panel } from "../ui/panel";
import { useTitle } from "../ui/use_title";
import { useView } from "../ui/view";
import { SilencesPanel } from "./incident/silences";

export function IncidentsPage(): JSX.Element {
  const { range, status } = useView();
  useTitle("Incidents");
  const answer = useAnswer("ListIncidents", { page_size: 500, ...windowOf(range) });
  return (
    <>
      <h1>Incidents</h1>
      <Panel title="In this range" hint="open ones first, then by severity" answer={answer}>
        {({ incidents, next_page_token }) => (
          <>
            {incidents ? <IncidentList incidents={incidents} first={50} /> : <Empty>None in this range.</Empty>}
            {next_page_token && <p class="footnote">There are more. Narrow the range, or use the command line.</p>}
          </>
        )}
      </Panel>
      {status.role !== "tenant" && <SilencesPanel />}
    </>
  );
}
