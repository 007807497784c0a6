// The heat map's canvas and legend, for the pointer and the keyboard.
import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { HostGroup, MappedHost } from "../../api/types";
import { type Cell, cellAt, cellBeside, layOut } from "../../model/heat_layout";
import { type HeatScale, LOOK_NAMES, type Look, isPartial, lookOf, readingOf } from "../../model/heat_scale";
import { exact } from "../../model/units";
import { useWidth } from "../../ui/use_width";
import { linkTo, useView } from "../../ui/view";
import { blank, cellPainter, paintMap, sizeOf } from "./heat_paint";

const ARROWS = new Map([
  ["ArrowLeft", [-1, 0]],
  ["ArrowRight", [1, 0]],
  ["ArrowUp", [0, -1]],
  ["ArrowDown", [0, 1]],
]);

interface Props {
  groups: HostGroup[];
  scale: HeatScale;
  unit: string;
  /** In lower case. Hosts without it in their name or group fade. */
  search: string;
}

export function HeatMap({ groups, scale, unit, search }: Props): JSX.Element {
  const view = useView();
  const box = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const width = useWidth(box);
  const layout = useMemo(() => layOut(groups, width), [groups, width]);
  // A place, and not a cell, so that it outlasts a refresh.
  const [place, point] = useState<{ x: number; y: number }>();
  const cell = place && cellAt(layout, place.x, place.y);

  useLayoutEffect(() => {
    const context = canvas.current && width > 0 && blank(canvas.current, width, layout.height);
    const wanted = ({ host, group }: Cell): boolean =>
      [host.name, group].some((text) => text?.toLowerCase().includes(search));
    if (context) paintMap(context, layout, scale, wanted);
  }, [layout, scale, search, width, view.dark]);

  const open = (chosen?: Cell): void => {
    if (chosen) location.assign(linkTo(view, "host", chosen.host.name, { id: chosen.host.id }));
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key === "Enter") open(cell);
    const [dx, dy] = ARROWS.get(event.key) ?? [];
    if (dx === undefined || dy === undefined) return;
    event.preventDefault();
    point(cell ? cellBeside(layout, cell, dx, dy) : layout.cells[0]);
  };
  const size = sizeOf(layout.pitch);
  return (
    <div class="heat" ref={box}>
      <canvas
        ref={canvas}
        class={cell && "pointing"}
        tabIndex={0}
        role="application"
        aria-label={`Heat map of ${exact(layout.cells.length)} hosts. The arrow keys move, and Enter opens a host.`}
        onPointerMove={({ offsetX, offsetY }) => point({ x: offsetX, y: offsetY })}
        onPointerLeave={() => point(undefined)}
        onBlur={() => point(undefined)}
        onClick={({ offsetX, offsetY }) => open(cellAt(layout, offsetX, offsetY))}
        onKeyDown={onKeyDown}
      />
      <div aria-live="polite">
        {cell && (
          <>
            <span class="cursor" style={{ left: cell.x, top: cell.y, width: size, height: size }} />
            <div
              role="tooltip"
              style={{
                top: cell.y + size + 8,
                ...(cell.x < width / 2 ? { left: cell.x } : { right: width - cell.x - size }),
              }}
            >
              <strong>
                <bdi>{cell.host.name}</bdi>
              </strong>
              <span>{readingOf(cell.host, scale, unit)}</span>
              <bdi class="muted">{cell.group}</bdi>
            </div>
          </>
        )}
      </div>
    </div>
  );
}

const SWATCH_SIZE = 13;

export function Swatch({ look, partial = false }: { look: Look; partial?: boolean }): JSX.Element {
  const { dark } = useView();
  const canvas = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    const context = canvas.current && blank(canvas.current, SWATCH_SIZE, SWATCH_SIZE);
    if (context) cellPainter(context, SWATCH_SIZE)(0, 0, look, partial);
  }, [look, partial, dark]);
  return <canvas ref={canvas} aria-hidden="true" />;
}

export function Legend({ hosts, scale }: { hosts: MappedHost[]; scale: HeatScale }): JSX.Element {
  const looks = hosts.map((host) => lookOf(host, scale));
  const others = (["silent", "blind", "none", "left"] as const)
    .map((look) => ({ look, count: looks.filter((each) => each === look).length }))
    .filter(({ count }) => count > 0);
  const partial = hosts.filter((host, i) => typeof looks[i] === "number" && isPartial(host)).length;
  return (
    <ul class="legend" aria-label="Legend">
      {looks.some((look) => typeof look === "number") &&
        scale.legend.map(({ shade, text }) => (
          <li key={shade}>
            <Swatch look={shade} /> {text}
          </li>
        ))}
      {partial > 0 && (
        <li>
          <Swatch look={3} partial /> partial ({exact(partial)})
        </li>
      )}
      {others.map(({ look, count }) => (
        <li key={look}>
          <Swatch look={look} /> {LOOK_NAMES[look]} ({exact(count)})
        </li>
      ))}
    </ul>
  );
}
