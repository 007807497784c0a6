// Draws lines with uPlot.
import uPlot from "uplot";
import { type Line, columnsOf, joined } from "../model/lines";
import { DAY, MINUTE, type Zone } from "../model/time";
import { amount, roundUp } from "../model/units";
import { colour } from "./view";

export interface Plot {
  lines: Line[];
  unit: string;
  start: number;
  end: number;
  /** Vertical rules, such as an onset. */
  moments?: { time: number; label: string }[];
  /** A horizontal one, such as a threshold or a limit. */
  level?: { value: number; label: string };
}

export const PLOT_HEIGHT = 176;

const DASHES = [[], [7, 3], [2, 2], [9, 3, 2, 3], [4, 4], [12, 3]];
export const MOST_LINES = DASHES.length;

/** Lines differ in their dashes too. A forecast has the colour of the first line, which it continues. */
export function styleOf(line: Line, index: number): { colour: string; dash: number[] } {
  if (line.projected) return { colour: "line-0", dash: [3, 5] };
  return { colour: `line-${index % MOST_LINES}`, dash: DASHES[index % MOST_LINES] ?? [] };
}

function font(scale: number): string {
  return `${11 * scale}px ${getComputedStyle(document.body).fontFamily}`;
}

/** From 0, so that a ripple does not look like a cliff. */
function ticksOf({ lines, level, unit }: Plot): number[] {
  const highest = Math.max(level?.value ?? 0, ...lines.flatMap((line) => line.samples.map(({ value }) => value)));
  const whole = highest === 0 || ["objects", "slots", "state"].includes(unit);
  const step = roundUp(Math.max(highest / 4, whole ? 1 : 0));
  return Array.from({ length: Math.max(1, Math.ceil(highest / step)) + 1 }, (_, i) => i * step);
}

function drawRules(chart: uPlot, { moments = [], level }: Plot): void {
  const { ctx, bbox } = chart;
  const scale = devicePixelRatio;
  ctx.font = font(scale);
  ctx.lineWidth = scale;
  ctx.textBaseline = "bottom";
  const rule = (ink: string, text: string, [x, y, toX, toY]: [number, number, number, number], shift: number): void => {
    ctx.strokeStyle = ctx.fillStyle = colour(ink);
    ctx.setLineDash([4 * scale, 3 * scale]);
    ctx.stroke(new Path2D(`M${x} ${y}L${toX} ${toY}`));
    ctx.fillText(text, x + shift * scale, y - 3 * scale);
  };
  for (const { time, label } of moments) {
    const x = Math.round(chart.valToPos(time, "x", true));
    if (x < bbox.left || x > bbox.left + bbox.width) continue;
    ctx.textAlign = "center";
    rule("text", label, [x, bbox.top, x, bbox.top + bbox.height], 0);
  }
  if (level) {
    const y = Math.round(chart.valToPos(level.value, "y", true));
    ctx.textAlign = "left";
    rule("critical", level.label, [bbox.left, y, bbox.left + bbox.width, y], 8);
  }
}

/** In a large fleet most sums are partial, and a ring on each would hide the line. */
const RING_SPACING = 20;

/** Rings on partial samples, and a dot on each that no line reaches. */
function drawSamples(chart: uPlot, { lines }: Plot): void {
  const { ctx } = chart;
  const paper = colour("surface");
  ctx.setLineDash([]);
  lines.forEach((line, index) => {
    const ink = colour(styleOf(line, index).colour);
    let lastRing = -Infinity;
    line.samples.forEach((sample, i) => {
      const alone = !joined(line, line.samples[i - 1], sample) && !joined(line, sample, line.samples[i + 1]);
      const x = chart.valToPos(sample.time, "x");
      const amid = line.samples[i - 1]?.partial && line.samples[i + 1]?.partial && x - lastRing < RING_SPACING;
      if (!alone && (!sample.partial || amid)) return;
      lastRing = x;
      const dot = new Path2D();
      dot.arc(
        chart.valToPos(sample.time, "x", true),
        chart.valToPos(sample.value, "y", true),
        2 * devicePixelRatio,
        0,
        2 * Math.PI,
      );
      ctx.strokeStyle = ink;
      ctx.fillStyle = sample.partial ? paper : ink;
      ctx.fill(dot);
      ctx.stroke(dot);
    });
  });
}

export interface PlotEvents {
  hover(time: number | undefined): void;
  /** Without this, dragging does nothing. */
  zoom?: (start: number, end: number) => void;
}

export function drawPlot(target: HTMLElement, width: number, plot: Plot, zone: Zone, events: PlotEvents): uPlot {
  const ticks = ticksOf(plot);
  const tickTexts = ticks.map((tick) => (tick > 0 ? amount(tick, plot.unit) : plot.unit === "state" ? "" : "0"));
  const axis = { stroke: colour("muted"), font: font(1), ticks: { show: false }, gap: 4 };
  const timeText = (time: number, step: number): string =>
    step >= DAY || zone.clock(time, true) === "00:00:00" ? zone.day(time) : zone.clock(time, step < MINUTE);
  const options: uPlot.Options = {
    width,
    height: PLOT_HEIGHT,
    ms: 1,
    padding: [18, 14, 0, 0],
    tzDate: (time) => (zone.utc ? uPlot.tzDate(new Date(time), "Etc/UTC") : new Date(time)),
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: events.zoom !== undefined, setScale: false, dist: 8 } },
    scales: { x: { range: [plot.start, plot.end] }, y: { range: [0, ticks.at(-1) ?? 1] } },
    axes: [
      {
        ...axis,
        gap: 7,
        size: 24,
        space: 64,
        grid: { show: false },
        values: (_c, times, _a, _s, step) => times.map((time) => timeText(time, step)),
      },
      {
        ...axis,
        size: 12 + 6.4 * Math.max(...tickTexts.map((text) => text.length)),
        grid: { stroke: colour("grid"), width: 1 },
        splits: ticks,
        values: () => tickTexts,
      },
    ],
    series: [
      {},
      ...plot.lines.map((line, index): uPlot.Series => {
        const style = styleOf(line, index);
        return {
          stroke: colour(style.colour),
          fill: index === 0 && !line.projected ? `${colour(style.colour)}14` : undefined,
          // A slope would pass through states that were never read.
          paths: plot.unit === "state" ? uPlot.paths.stepped?.({ align: 1 }) : uPlot.paths.linear?.(),
          width: 1.6,
          dash: style.dash.map((part) => part * devicePixelRatio),
          points: { show: false },
        };
      }),
    ],
    hooks: {
      draw: [(chart) => drawRules(chart, plot), (chart) => drawSamples(chart, plot)],
      setCursor: [
        (chart) =>
          events.hover((chart.cursor.left ?? -1) < 0 ? undefined : chart.posToVal(chart.cursor.left ?? 0, "x")),
      ],
      setSelect: [
        (chart) => {
          const { left, width: across } = chart.select;
          if (across > 0) events.zoom?.(chart.posToVal(left, "x"), chart.posToVal(left + across, "x"));
        },
      ],
    },
  };
  // Mode 2 widens a gap over the times that only other lines have.
  const columns = plot.lines.map(columnsOf);
  return new uPlot(
    options,
    uPlot.join(
      columns,
      columns.map(() => [2, 2]),
    ),
    target,
  );
}
