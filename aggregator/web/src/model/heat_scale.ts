// What a host's cell in the heat map shows.
import type { MappedHost } from "../api/types";
import { PORT_ACTIVE, amount, portState, roundUp } from "./units";

/** Shade 0 is for exactly nothing, and the others for more and more. */
export const SHADES = 6;

/** A shade, or why there is none. A host that is silent now gets none, whatever it read before. */
export type Look = number | "silent" | "left" | "blind" | "none";

export interface HeatScale {
  shadeOf(value: number): number;
  legend: { shade: number; text: string }[];
}

export function lookOf(host: MappedHost, scale: HeatScale): Look {
  if (host.state === "HOST_STATE_DEPARTED" || host.state === "HOST_STATE_RETIRED") return "left";
  if (host.state !== "HOST_STATE_ACTIVE") return "silent";
  if (host.value === undefined) return host.blind ? "blind" : "none";
  return scale.shadeOf(host.value);
}

/** Equal steps from 0 to the highest value. For ports' states, the worst is the strongest. */
export function scaleOf(hosts: MappedHost[], unit: string): HeatScale {
  const top = SHADES - 1;
  if (unit === "state") {
    const shadeOf = (state: number): number => (state === PORT_ACTIVE ? 0 : state <= 1 ? top : 3);
    const legend = [
      { shade: 0, text: portState(PORT_ACTIVE) },
      { shade: 3, text: "coming up" },
      { shade: top, text: portState(1) },
    ];
    return { shadeOf, legend };
  }
  const highest = hosts.reduce(
    (most, { state, value = 0 }) => (state === "HOST_STATE_ACTIVE" ? Math.max(most, value) : most),
    0,
  );
  const zero = { shade: 0, text: "0" };
  if (highest <= 0) return { shadeOf: () => 0, legend: [zero] };
  const grain = roundUp(highest / top) / 10;
  const step = Math.ceil(highest / top / grain) * grain;
  return {
    shadeOf: (value) => Math.min(top, Math.max(0, Math.ceil(value / step))),
    legend: [
      zero,
      ...Array.from({ length: top }, (_, i) => ({ shade: i + 1, text: `≤ ${amount((i + 1) * step, unit)}` })),
    ],
  };
}

export const LOOK_NAMES = { silent: "silent", blind: "blind source", none: "no such reading", left: "left the fleet" };

/** What the cell says, in words. */
export function readingOf(host: MappedHost, scale: HeatScale, unit: string): string {
  const look = lookOf(host, scale);
  if (host.state === "HOST_STATE_MAINTENANCE") return "silent, rebooting";
  if (typeof look !== "number") return LOOK_NAMES[look];
  return isPartial(host) ? `${amount(host.value, unit)}, partial` : amount(host.value, unit);
}

export function isPartial(host: MappedHost): boolean {
  return host.partial === true || host.blind === true;
}
