// Meters and histograms.
import type { JSX } from "preact";
import type { Histogram } from "../api/types";
import { amount, percent } from "../model/units";

/** It only pictures a figure that stands beside it. A share above 0 is always visible. */
export function Meter({ share }: { share: number }): JSX.Element {
  return (
    <span class="meter" aria-hidden="true">
      <span style={{ width: share > 0 ? `max(2px, ${Math.min(1, share) * 100}%)` : 0 }} />
    </span>
  );
}

interface Props {
  label: string;
  histogram: Histogram;
  bound: (value: number) => string;
}

/** A row for each bucket, from the first that has a count to the last. */
export function Buckets({ label, histogram, bound }: Props): JSX.Element {
  const bounds = (histogram.upper_bounds ?? []).map(Number);
  const counts = (histogram.counts ?? []).map(Number);
  const total = counts.reduce((sum, count) => sum + count, 0);
  const most = Math.max(...counts);
  const name = (i: number): string => {
    const upper = bounds[i];
    return upper === undefined ? `> ${bound(bounds.at(-1) ?? 0)}` : `≤ ${bound(upper)}`;
  };
  const rows = counts.map((count, i) => (
    <tr key={i}>
      <th scope="row">{name(i)}</th>
      <td class="bar">
        <Meter share={count / most} />
      </td>
      <td>{amount(count)}</td>
      <td class="muted">{percent(count / total)}</td>
    </tr>
  ));
  return (
    <table class="buckets" aria-label={label}>
      <tbody>{rows.slice(counts.findIndex(Boolean), counts.findLastIndex(Boolean) + 1)}</tbody>
    </table>
  );
}
