import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { now } from "../api/client";
import { SECOND } from "../model/time";
import { PRESETS, type TimeRange, rangeBetween } from "../model/time_range";
import { length } from "../model/units";
import { Icon } from "../ui/icon";
import { showRange, useView } from "../ui/view";
import { Menu } from "./menu";

function Choices({ close }: { close: () => void }): JSX.Element {
  const view = useView();
  const { range, zone } = view;
  const last = range.end ?? now();
  const [from, setFrom] = useState(zone.wall(last - range.length));
  const [to, setTo] = useState(zone.wall(last));
  const typed = rangeBetween(zone.parseWall(from), zone.parseWall(to));
  const choose = (chosen: TimeRange): void => {
    showRange(view, chosen);
    close();
  };
  const submit = (event: Event): void => {
    event.preventDefault();
    if (typed) choose(typed);
  };
  return (
    <>
      <div class="presets" role="group" aria-label="The last">
        {PRESETS.map((preset) => (
          <button
            key={preset}
            aria-pressed={range.end === undefined && range.length === preset}
            onClick={() => choose({ length: preset })}
          >
            {length(preset / SECOND)}
          </button>
        ))}
      </div>
      <form class="form" onSubmit={submit}>
        <label>
          From ({zone.name(last)})
          <input type="datetime-local" step={1} value={from} onInput={(event) => setFrom(event.currentTarget.value)} />
        </label>
        <label>
          To
          <input type="datetime-local" step={1} value={to} onInput={(event) => setTo(event.currentTarget.value)} />
        </label>
        <p class="muted">{typed ? "Or drag across any chart." : "The start must come before the end."}</p>
        <button class="primary" disabled={!typed}>
          Show this range
        </button>
      </form>
    </>
  );
}

export function RangeMenu(): JSX.Element {
  const { range, zone } = useView();
  const start = (range.end ?? 0) - range.length;
  const text =
    range.end === undefined
      ? `Last ${length(range.length / SECOND)}`
      : `${zone.moment(start, now())} to ${zone.moment(range.end, start)}`;
  const face = (
    <>
      <Icon name="clock" />
      {text}
      <span class="muted wide">{zone.name(range.end ?? now())}</span>
    </>
  );
  return (
    <Menu name="Time range" face={face}>
      {(close) => <Choices close={close} />}
    </Menu>
  );
}
