// Small pieces of text: badges, times, names that are links, and facts.
import type { ComponentChildren, JSX } from "preact";
import { now } from "../api/client";
import type { Severity } from "../api/types";
import type { Params } from "../model/route";
import { parseTime, relative } from "../model/time";
import { UNKNOWN } from "../model/units";
import type { Tone } from "../model/verdict";
import { Icon } from "./icon";
import { linkTo, useView } from "./view";

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }): JSX.Element {
  return (
    <span class={`badge ${tone}`}>
      <Icon name={tone} />
      {children}
    </span>
  );
}

export function toneOf(severity: Severity | undefined): Tone {
  return severity === "SEVERITY_CRITICAL" ? "critical" : severity === "SEVERITY_WARNING" ? "warning" : "info";
}

export function Simulated({ when }: { when: boolean | undefined }): JSX.Element | null {
  return when ? <span class="tag simulated">simulated</span> : null;
}

export function Notice({ tone, children }: { tone: Tone; children: ComponentChildren }): JSX.Element {
  return (
    <div class={`notice ${tone}`}>
      <Icon name={tone} />
      <div>{children}</div>
    </div>
  );
}

/** Sets "unknown" apart from figures. */
export function Value({ text }: { text: string }): JSX.Element {
  return <span class={text === UNKNOWN ? "unknown-value" : undefined}>{text}</span>;
}

/** A time by the clock, or how long ago it was. Its tooltip has the whole of it. */
export function When({ time, ago }: { time: string | number | undefined; ago?: boolean }): JSX.Element {
  const { zone } = useView();
  const at = typeof time === "number" ? time : parseTime(time);
  if (at === undefined) return <Value text={UNKNOWN} />;
  return (
    <time title={`${zone.wall(at).replace("T", " ")} ${zone.name(at)}`}>
      {ago ? relative(at, now()) : zone.moment(at, now(), true)}
    </time>
  );
}

/** Names get reused, so the link carries the id where it is known. */
export function HostLink({ name = "", id }: { name?: string; id?: string }): JSX.Element {
  return (
    <a href={linkTo(useView(), "host", name, { id: id === name ? undefined : id })}>
      <bdi>{name}</bdi>
    </a>
  );
}

/** A tenant gets no link to a page that it may not see. */
export function TenantLink({ name = "", params }: { name?: string; params?: Params }): JSX.Element {
  const view = useView();
  const text = <bdi>{name}</bdi>;
  if (view.status.role === "tenant" && name !== view.status.tenant) return text;
  return <a href={linkTo(view, "tenant", name, params)}>{text}</a>;
}

export function TenantLinks({ names = [] }: { names?: string[] }): JSX.Element {
  return <>{names.flatMap((name, i) => [i > 0 && ", ", <TenantLink key={name} name={name} />])}</>;
}

export function Labels({ labels = {} }: { labels?: Record<string, string> }): JSX.Element {
  const sorted = Object.entries(labels).sort(([a], [b]) => a.localeCompare(b));
  return (
    <span class="labels">
      {sorted.map(([name, value]) => (
        <span class="tag" key={name}>
          <bdi class="muted">{name}</bdi> <bdi>{value}</bdi>
        </span>
      ))}
    </span>
  );
}

/** A fact with nothing to show is left out. */
export function Facts({
  facts,
  layout,
}: {
  facts: [string, ComponentChildren][];
  layout: "row" | "column";
}): JSX.Element {
  return (
    <dl class={`facts ${layout}`}>
      {facts
        .filter(([, value]) => Boolean(value))
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
