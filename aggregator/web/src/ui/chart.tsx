// A plot with its legend, which reads out the values under the pointer or the arrow keys.
import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type uPlot from "uplot";
import { type Line, sampleAt } from "../model/lines";
import { between } from "../model/time_range";
import { amount } from "../model/units";
import { Empty } from "./panel";
import { PLOT_HEIGHT, type Plot, drawPlot, styleOf } from "./plot";
import { useWidth } from "./use_width";
import { showRange, useView } from "./view";
import { When } from "./words";

interface Props {
  label: string;
  plot: Plot;
  /** Dragging sets the page's range. */
  zooms?: boolean;
  /** The time that the legend reads at rest. By default the end. */
  restTime?: number;
  /** The legend gives its time at rest too, as that is not the page's. */
  dated?: boolean;
}

function reading(line: Line, time: number, unit: string): string {
  const sample = sampleAt(line, time);
  if (!sample) return line.projected ? "" : "no data";
  return `${sample.partial && unit !== "state" ? "≥ " : ""}${amount(sample.value, unit)}`;
}

function Canvas({ label, plot: newest, zooms, restTime, dated }: Props): JSX.Element {
  // To draw a newer plot would end a drag.
  const [dragged, drag] = useState<Plot>();
  const plot = dragged ?? newest;
  const onMouseDown = ({ button }: MouseEvent): void => {
    if (button !== 0) return;
    drag(plot);
    addEventListener("mouseup", () => drag(undefined), { once: true });
  };
  const view = useView();
  const box = useRef<HTMLDivElement>(null);
  const chart = useRef<uPlot>();
  const width = useWidth(box);
  const [hovered, hover] = useState<number>();
  const latest = useRef({ view, plot });
  latest.current = { view, plot };
  const content = JSON.stringify(plot);

  useLayoutEffect(() => {
    if (!box.current || width === 0) return undefined;
    const zoom = (start: number, end: number): void => showRange(latest.current.view, between(start, end));
    const drawn = drawPlot(box.current, width, latest.current.plot, view.zone, {
      hover,
      zoom: zooms ? zoom : undefined,
    });
    chart.current = drawn;
    return () => drawn.destroy();
  }, [content, width, zooms, view.zone, view.dark]);

  const time = hovered ?? restTime ?? plot.end;
  const moveTo = (to?: number): void =>
    chart.current?.setCursor({ left: to === undefined ? -10 : chart.current.valToPos(to, "x"), top: 0 });
  const onKeyDown = (event: KeyboardEvent): void => {
    const direction = event.key === "ArrowLeft" ? -1 : event.key === "ArrowRight" ? 1 : 0;
    if (direction !== 0)
      moveTo(Math.min(plot.end, Math.max(plot.start, time + (direction * (plot.end - plot.start)) / 60)));
  };
  return (
    <figure class="chart">
      <div
        ref={box}
        style={{ height: PLOT_HEIGHT }}
        tabIndex={0}
        role="img"
        aria-label={`${label}. The arrow keys move along it.`}
        onMouseDown={onMouseDown}
        onKeyDown={onKeyDown}
        onBlur={() => moveTo()}
      />
      <figcaption>
        {plot.lines.map((line, index) => {
          const style = styleOf(line, index);
          return (
            <span key={index}>
              <svg viewBox="0 0 20 4" class={`swatch ${style.colour}`} aria-hidden="true">
                <path d="M0 2h20" stroke-dasharray={style.dash.join(" ")} />
              </svg>
              <bdi>{line.label}</bdi> <b>{reading(line, time, plot.unit)}</b>
            </span>
          );
        })}
        {plot.lines.some((line) => line.samples.some((sample) => sample.partial)) && <span>○ partial</span>}
        {dated && hovered === undefined && (
          <span>
            at <When time={time} />
          </span>
        )}
        <span class="at">{hovered !== undefined && <When time={hovered} />}</span>
      </figcaption>
    </figure>
  );
}

/** `none` is what it says in place of a plot with nothing in it. */
export function Chart({ none = "No readings in this range.", ...props }: Props & { none?: string }): JSX.Element {
  return props.plot.lines.some((line) => line.samples.length > 0) ? <Canvas {...props} /> : <Empty>{none}</Empty>;
}
