// Where the heat map's cells go: a block for each group, in rows.
import type { HostGroup, MappedHost } from "../api/types";

export interface Cell {
  x: number;
  y: number;
  host: MappedHost;
  group: string;
}

export interface HeatLayout {
  cells: Cell[];
  captions: { x: number; y: number; width: number; text: string }[];
  /** From one cell to the next. */
  pitch: number;
  height: number;
}

const CAPTION_HEIGHT = 19;
const CAPTION_WIDTH = 76;
/** Past this, captions would take more room than the hosts. */
const MOST_CAPTIONS = 120;
const PITCHES = [30, 26, 22, 18, 15, 12, 10, 8];
const WANTED_HEIGHT = 460;

function arrange(groups: HostGroup[], width: number, pitch: number, captioned: boolean): HeatLayout {
  const layout: HeatLayout = { cells: [], captions: [], pitch, height: 0 };
  const across = Math.max(1, Math.floor(width / pitch));
  const top = captioned ? CAPTION_HEIGHT : 0;
  // Groups of up to the usual size share a width, so that they line up.
  const sizes = groups.map(({ hosts = [] }) => hosts.length).sort((a, b) => a - b);
  const usual = sizes[Math.floor(sizes.length * 0.9)] ?? 1;
  const gap = captioned ? 16 : usual > 3 ? Math.ceil(pitch / 3) : 0;
  const columnsFor = (size: number): number =>
    captioned
      ? Math.max(Math.ceil(CAPTION_WIDTH / pitch), 4 * Math.ceil(Math.sqrt(size) / 3))
      : Math.ceil(Math.sqrt(size));
  let x = 0;
  let y = 0;
  for (const { label_value: group = "", hosts = [] } of groups) {
    const wanted = groups.length === 1 ? across : Math.min(across, columnsFor(Math.max(usual, hosts.length)));
    // Blocks so wide that few fit share the whole width.
    const abreast = Math.floor((width + gap) / (wanted * pitch + gap));
    const columns =
      abreast > 3 ? wanted : Math.max(wanted, Math.floor(((width + gap) / Math.max(1, abreast) - gap) / pitch));
    if (x > 0 && x + columns * pitch > width) [x, y] = [0, layout.height + (captioned ? 10 : gap)];
    if (captioned) layout.captions.push({ x, y, width: columns * pitch, text: group || "(no label)" });
    hosts.forEach((host, i) => {
      layout.cells.push({ x: x + (i % columns) * pitch, y: y + top + Math.floor(i / columns) * pitch, host, group });
    });
    layout.height = Math.max(layout.height, y + top + Math.ceil(hosts.length / columns) * pitch);
    x += columns * pitch + gap;
  }
  return layout;
}

/** With the largest cells that keep it to about a screen's height. */
export function layOut(groups: HostGroup[], width: number): HeatLayout {
  const collator = new Intl.Collator("en", { numeric: true });
  const sorted = [...groups].sort((a, b) => collator.compare(a.label_value ?? "", b.label_value ?? ""));
  const captioned = groups.length <= MOST_CAPTIONS && groups.some((group) => group.label_value);
  let layout: HeatLayout = { cells: [], captions: [], pitch: 0, height: 0 };
  for (const pitch of PITCHES) {
    layout = arrange(sorted, width, pitch, captioned);
    if (layout.height <= WANTED_HEIGHT) break;
  }
  return layout;
}

export function cellAt({ cells, pitch }: HeatLayout, x: number, y: number): Cell | undefined {
  return cells.find((cell) => x >= cell.x && x < cell.x + pitch && y >= cell.y && y < cell.y + pitch);
}

/** The nearest cell in a direction, one of whose `dx` and `dy` is 0. */
export function cellBeside({ cells }: HeatLayout, from: Cell, dx: number, dy: number): Cell {
  let best = from;
  let least = Infinity;
  for (const cell of cells) {
    const ahead = (cell.x - from.x) * dx + (cell.y - from.y) * dy;
    const distance = ahead + 4 * Math.abs((cell.x - from.x) * dy + (cell.y - from.y) * dx);
    if (ahead > 0 && distance < least) [best, least] = [cell, distance];
  }
  return best;
}
