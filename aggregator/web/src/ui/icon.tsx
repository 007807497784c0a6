import type { JSX } from "preact";

// Each tone has a shape of its own, so that colour is never the only cue.
const PATHS = {
  critical: "M5.3 1.5h5.4l3.8 3.8v5.4l-3.8 3.8H5.3l-3.8-3.8V5.3zM8 4.8v3.8M8 11.2v.1",
  warning: "M8 1.8l6.7 12H1.3zM8 6.3v3.2M8 11.7v.1",
  info: "M8 1.5a6.5 6.5 0 100 13 6.5 6.5 0 000-13zM8 7.4v3.8M8 4.9v.1",
  good: "M8 1.5a6.5 6.5 0 100 13 6.5 6.5 0 000-13zM5.2 8.2l2 2 3.6-4",
  unknown: "M8 1.5a6.5 6.5 0 100 13 6.5 6.5 0 000-13zM6.1 6.3c.2-2.2 3.8-2.2 3.8 0 0 1.4-1.9 1.3-1.9 2.8M8 11.4v.1",
  clock: "M8 1.5a6.5 6.5 0 100 13 6.5 6.5 0 000-13zM8 4.5V8l2.5 1.5",
  refresh: "M13.5 8a5.5 5.5 0 11-1.8-4.1l1.8 1.8M13.5 2v3.7H9.8",
  pause: "M5.5 3v10M10.5 3v10",
  play: "M4.5 2.8v10.4L13 8z",
  link: "M6.7 9.3l2.6-2.6M7.3 4.3l1.2-1.2a3.1 3.1 0 014.4 4.4l-1.2 1.2M8.7 11.7l-1.2 1.2a3.1 3.1 0 01-4.4-4.4l1.2-1.2",
  settings:
    "M2 4.5h6.5M12.5 4.5H14M2 11.5h1.5M7.5 11.5H14M10.5 2.5a2 2 0 100 4 2 2 0 000-4zM5.5 9.5a2 2 0 100 4 2 2 0 000-4z",
  silence: "M4 6.5V9l-1.5 2.5H11M5.2 3.6A4 4 0 0112 6.5V9M6.5 13.8h3M2 2l12 12",
  close: "M4 4l8 8M12 4l-8 8",
  next: "M6 3.5L10.5 8 6 12.5",
  flask: "M6 2h4M6.5 2v4.5L3 12.7c-.3.6.1 1.3.8 1.3h8.4c.7 0 1.1-.7.8-1.3L9.5 6.5V2M4.7 10h6.6",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): JSX.Element {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
