import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { exact } from "../model/units";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ComponentChildren;
  /** Numbers go to the right, and prose may wrap. */
  kind?: "number" | "prose";
}

interface Props<Row> {
  label: string;
  rows: Row[];
  columns: Column<Row>[];
  /** How many rows it shows until asked for more. */
  first?: number;
  /** The answer has a next page. */
  cut?: boolean;
}

export function Table<Row>({ label, rows, columns, first = 10, cut }: Props<Row>): JSX.Element {
  const [shown, setShown] = useState(first);
  const hidden = rows.length - shown;
  const next = Math.min(hidden, 500);
  return (
    <>
      <div class="scroller" tabIndex={0} role="group" aria-label={label}>
        <table>
          <thead>
            <tr>
              {columns.map(({ title, kind }) => (
                <th key={title} class={kind} scope="col">
                  {title}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.slice(0, shown).map((row, i) => (
              <tr key={i}>
                {columns.map(({ title, kind, cell }) => (
                  <td key={title} class={kind}>
                    {cell(row)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {hidden > 0 && (
        <button class="more" onClick={() => setShown(shown + next)}>
          Show {exact(next)} more
        </button>
      )}
      {hidden <= 0 && cut && (
        <p class="footnote">These are the first {exact(rows.length)}. The command line lists them all.</p>
      )}
    </>
  );
}
