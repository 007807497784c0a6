import type { JSX } from "preact";
import type { Answer } from "../../api/poller";
import type { Response } from "../../api/types";
import { useAnswer } from "../../api/use_answer";
import { windowOf } from "../../model/time_range";
import { IncidentList } from "../../ui/incident_list";
import { LeaksPanel, useLeaks } from "../../ui/leak_list";
import { NetworkCharts } from "../../ui/network_charts";
import { Card, Empty, Panel } from "../../ui/panel";
import { useView } from "../../ui/view";
import { HeatMapPanel } from "./heat_panel";
import { Summary } from "./summary";

function FirstSteps(): JSX.Element {
  return (
    <Card title="Get a host to report">
      <div class="form">
        <p>This aggregator has no history yet. On each RDMA host, run:</p>
        <pre>rdmascope-agent --aggregator=ADDRESS</pre>
        <p>Or try it with a simulated fleet:</p>
        <pre>rdmascope-sim --aggregator=ADDRESS --live</pre>
        <p class="muted">ADDRESS is the aggregator's --grpc_listen.</p>
      </div>
    </Card>
  );
}

function Troubles({ incidents }: { incidents: Answer<Response<"ListIncidents">> }): JSX.Element {
  return (
    <div class="grid lead">
      <Panel title="Incidents" hint="open ones first" answer={incidents}>
        {(data) =>
          data.incidents ? <IncidentList incidents={data.incidents} first={4} /> : <Empty>None in this range.</Empty>
        }
      </Panel>
      <LeaksPanel answer={useLeaks()} />
    </div>
  );
}

export function FleetPage(): JSX.Element {
  const { range, status } = useView();
  const incidents = useAnswer("ListIncidents", windowOf(range));
  const nobody = !incidents.data?.coverage?.hosts_asked && !incidents.data?.incidents;
  return (
    <>
      <Summary answer={incidents} />
      {nobody && status.history_start_time === undefined && status.role !== "tenant" ? (
        <FirstSteps />
      ) : (
        <>
          <Troubles incidents={incidents} />
          <NetworkCharts />
          <HeatMapPanel />
        </>
      )}
    </>
  );
}
