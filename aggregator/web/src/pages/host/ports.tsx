import type { JSX } from "preact";
import type { Answer } from "../../api/poller";
import type { Filter, Response } from "../../api/types";
import { useAnswers } from "../../api/use_answer";
import { placeOf } from "../../model/incidents";
import { endOf } from "../../model/time_range";
import { PORT_ACTIVE, UNKNOWN, amount, linkRate, percent, portState } from "../../model/units";
import { Meter } from "../../ui/bars";
import { Empty, Panel } from "../../ui/panel";
import { type Column, Table } from "../../ui/table";
import { useView } from "../../ui/view";
import { Badge, Value } from "../../ui/words";

const SIGNALS = ["port_state", "link_rate", "tx_bytes", "rx_bytes"] as const;

export function Ports({ answer, filter }: { answer: Answer<Response<"GetHost">>; filter: Filter }): JSX.Element {
  const window = endOf(useView().range);
  const ranks = useAnswers(
    "Rank",
    SIGNALS.map((signal) => ({ signal, filter, group_by: ["device", "port"], limit: 1000, ...window })),
  );
  const { devices = [], state } = answer.data?.summary ?? {};
  const rows = devices.flatMap((device) => (device.ports ?? [{}]).map((port) => ({ device, port })));
  type Row = (typeof rows)[number];
  type Signal = (typeof SIGNALS)[number];
  const entryOf = ({ device, port }: Row, signal: Signal): { value?: number; partial?: boolean } | undefined =>
    ranks.data?.[SIGNALS.indexOf(signal)]?.entries?.find(
      ({ group }) => group?.device === device.name && Number(group?.port) === port.number,
    );
  const read = (row: Row, signal: Signal): number | undefined => entryOf(row, signal)?.value;

  const stateOf = (row: Row): JSX.Element => {
    const value = read(row, "port_state");
    if (value === undefined) return <Value text={UNKNOWN} />;
    if (state !== "HOST_STATE_ACTIVE") return <Badge tone="unknown">was {portState(value)}</Badge>;
    return <Badge tone={value === PORT_ACTIVE ? "good" : "critical"}>{portState(value)}</Badge>;
  };
  const speedOf = (row: Row): JSX.Element => {
    const rate = read(row, "link_rate");
    return <Value text={rate === undefined ? UNKNOWN : linkRate(rate)} />;
  };
  const traffic = (title: string, signal: "tx_bytes" | "rx_bytes"): Column<Row> => ({
    title,
    cell: (row) => {
      const bytes = read(row, signal);
      const mark = bytes !== undefined && entryOf(row, signal)?.partial ? "≥ " : "";
      const share = (bytes ?? NaN) / (read(row, "link_rate") ?? NaN);
      return (
        <>
          <Value text={mark + amount(bytes, "bytes/s")} />
          {Number.isFinite(share) && (
            <div class="muted">
              <Meter share={share} /> {mark + percent(share)}
            </div>
          )}
        </>
      );
    },
  });
  const twoLines = (first: string | undefined, ...second: (string | false | undefined)[]): JSX.Element => (
    <>
      {first}
      <div class="muted">{second.filter(Boolean).join(" · ")}</div>
    </>
  );
  const columns: Column<Row>[] = [
    {
      title: "Port",
      cell: ({ device, port }) =>
        twoLines(
          placeOf({ device: device.name, port: port.number }),
          device.driver,
          device.virtual_function && "virtual function",
        ),
    },
    { title: "State", cell: stateOf },
    { title: "Speed", cell: speedOf },
    traffic("Sent", "tx_bytes"),
    traffic("Received", "rx_bytes"),
    {
      title: "Link",
      kind: "prose",
      cell: ({ port }) => twoLines(port.link_layer, port.netdev, ...(port.addresses ?? [])),
    },
    { title: "Firmware", cell: ({ device }) => twoLines(device.firmware_version, device.hca_type, device.pci_address) },
  ];
  return (
    <Panel title="Ports" hint="traffic is the mean of the range's last 5 minutes" answer={ranks}>
      {() =>
        rows.length > 0 ? (
          <Table label="Ports" rows={rows} columns={columns} first={16} />
        ) : (
          <Empty>The agent lists no RDMA device.</Empty>
        )
      }
    </Panel>
  );
}
