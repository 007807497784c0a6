// Paints the heat map. What is not a reading has a shape, and no shade.
import type { Cell, HeatLayout } from "../../model/heat_layout";
import { type HeatScale, type Look, SHADES, isPartial, lookOf } from "../../model/heat_scale";
import { colour } from "../../ui/view";

/** Sized for the screen's pixels, and blank. */
export function blank(canvas: HTMLCanvasElement, width: number, height: number): CanvasRenderingContext2D | null {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = canvas.getContext("2d");
  context?.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

export function sizeOf(pitch: number): number {
  return pitch - (pitch > 20 ? 3 : pitch > 10 ? 2 : 1);
}

/** Gives a function that paints one cell of `size`. */
export function cellPainter(
  context: CanvasRenderingContext2D,
  size: number,
): (x: number, y: number, look: Look, partial: boolean) => void {
  const shades = Array.from({ length: SHADES }, (_, shade) => colour(`heat-${shade}`));
  const [paper, edge, critical, warning] = [colour("surface"), colour("edge"), colour("critical"), colour("warning")];
  const [near, far] = [size * 0.27, size * 0.73];
  const square = new Path2D();
  square.roundRect(0, 0, size, size, size / 6);
  const outline = new Path2D();
  outline.roundRect(0.5, 0.5, size - 1, size - 1, size / 6);
  const slash = new Path2D(`M${near} ${far}L${far} ${near}`);
  const cross = new Path2D(`M${near} ${far}L${far} ${near}M${near} ${near}L${far} ${far}`);
  const dash = new Path2D(`M${near} ${size / 2}H${far}`);
  const corner = new Path2D(`M${size * 0.5} 0H${size}V${size * 0.5}z`);
  const fill = (ink: string, path: Path2D): void => {
    context.fillStyle = ink;
    context.fill(path);
  };
  const stroke = (ink: string, path: Path2D, width = Math.max(1.2, size / 10)): void => {
    context.strokeStyle = ink;
    context.lineWidth = width;
    context.stroke(path);
  };
  return (x, y, look, partial) => {
    context.translate(x, y);
    if (typeof look === "number") {
      fill(shades[look] ?? edge, square);
      if (partial) fill(paper, corner);
    } else if (look === "silent") {
      fill(critical, square);
      stroke(paper, cross);
    } else if (look === "blind") {
      stroke(warning, outline, 1);
      stroke(warning, slash);
    } else {
      // Thousands of small outlines must not drown the readings.
      stroke(size < 12 ? `${edge}70` : edge, look === "left" ? dash : outline, 1);
    }
    context.translate(-x, -y);
  };
}

function fitted(context: CanvasRenderingContext2D, text: string, width: number): string {
  if (context.measureText(text).width <= width) return text;
  // Names of a kind mostly differ at their ends.
  let end = text.slice(-80);
  while (end && context.measureText(`…${end}`).width > width) end = end.slice(1);
  return `…${end}`;
}

/** Cells that are not `wanted` fade. */
export function paintMap(
  context: CanvasRenderingContext2D,
  layout: HeatLayout,
  scale: HeatScale,
  wanted: (cell: Cell) => boolean,
): void {
  context.font = `500 11px ${getComputedStyle(document.body).fontFamily}`;
  context.fillStyle = colour("muted");
  for (const { x, y, width, text } of layout.captions) context.fillText(fitted(context, text, width + 6), x, y + 12);
  const paint = cellPainter(context, sizeOf(layout.pitch));
  for (const cell of layout.cells) {
    context.globalAlpha = wanted(cell) ? 1 : 0.12;
    paint(cell.x, cell.y, lookOf(cell.host, scale), isPartial(cell.host));
  }
}
