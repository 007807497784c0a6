import type { JSX } from "preact";

interface Props {
  label: string;
  options: string[];
  chosen: string;
  choose: (option: string) => void;
}

/** A choice among a few, all in view. */
export function Segments({ label, options, chosen, choose }: Props): JSX.Element {
  return (
    <fieldset class="segments">
      <legend>{label}</legend>
      {options.map((option) => (
        <button key={option} type="button" aria-pressed={option === chosen} onClick={() => choose(option)}>
          {option}
        </button>
      ))}
    </fieldset>
  );
}
