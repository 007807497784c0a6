import type { JSX, TargetedEvent } from "preact";
import { useState } from "preact/hooks";
import { adjust, useView } from "./view";

/** A box whose text is the link's `find`. Gives the box, and a test of texts against it. */
export function useSearch(label: string): {
  box: JSX.Element;
  text: string;
  matches: (...texts: (string | undefined)[]) => boolean;
} {
  const view = useView();
  // The address follows a moment after each key, so it counts only once the typing is over.
  const [typing, setTyping] = useState<string>();
  const text = typing ?? view.route.params.get("find") ?? "";
  const onInput = ({ currentTarget: { value } }: TargetedEvent<HTMLInputElement>): void => {
    setTyping(value);
    adjust(view, { find: value });
  };
  const wanted = text.trim().toLowerCase();
  return {
    box: (
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={text}
        onInput={onInput}
        onBlur={() => setTyping(undefined)}
      />
    ),
    text: wanted,
    matches: (...texts) => texts.some((each) => each?.toLowerCase().includes(wanted)),
  };
}
