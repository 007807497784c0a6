import type { ComponentChildren, JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

interface Props {
  /** For those who cannot see `face`. */
  name: string;
  face: ComponentChildren;
  children: (close: () => void) => ComponentChildren;
}

/** A button with a panel below it, which Escape or a click elsewhere closes. */
export function Menu({ name, face, children }: Props): JSX.Element {
  const [open, setOpen] = useState(false);
  const whole = useRef<HTMLDivElement>(null);
  const button = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    const leave = (event: Event): void => {
      if (whole.current && !event.composedPath().includes(whole.current)) setOpen(false);
    };
    const events = ["pointerdown", "focusin"];
    for (const event of events) document.addEventListener(event, leave);
    return () => events.forEach((event) => document.removeEventListener(event, leave));
  }, []);
  const close = (): void => {
    setOpen(false);
    button.current?.focus();
  };
  const onKeyDown = ({ key }: KeyboardEvent): void => {
    if (key === "Escape") close();
  };
  return (
    <div class="menu" ref={whole} onKeyDown={onKeyDown}>
      <button ref={button} title={name} aria-expanded={open} onClick={() => setOpen(!open)}>
        <span class="unseen">{name}</span>
        {face}
      </button>
      {open && <div class="sheet form">{children(close)}</div>}
    </div>
  );
}
