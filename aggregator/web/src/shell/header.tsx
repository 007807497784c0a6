import type { JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { token } from "../api/client";
import { isStale, refreshAll, setPaused } from "../api/poller";
import { useAllAnswers } from "../api/use_answer";
import { Icon } from "../ui/icon";
import { Segments } from "../ui/segments";
import { linkTo, showRange, useView } from "../ui/view";
import { Facts, When } from "../ui/words";
import { Menu } from "./menu";
import type { Preferences } from "./preferences";
import { RangeMenu } from "./range_menu";
import { ShareMenu } from "./share_menu";

export function Brand(): JSX.Element {
  return (
    <span class="brand">
      <img src="icon.svg" alt="" width={22} height={22} />
      <span>rdmascope</span>
    </span>
  );
}

function Navigation(): JSX.Element {
  const view = useView();
  const { tenant } = view.status;
  const places = [
    { text: "Fleet", href: linkTo(view, ""), pages: ["", "host"] },
    { text: "Incidents", href: linkTo(view, "incidents"), pages: ["incidents", "incident"] },
    tenant === undefined
      ? { text: "Tenants", href: linkTo(view, "tenants"), pages: ["tenants", "tenant"] }
      : { text: "My resources", href: linkTo(view, "tenant", tenant), pages: ["tenant"] },
  ];
  return (
    <nav>
      {places.map(({ text, href, pages }) => (
        <a key={text} href={href} aria-current={pages.includes(view.route.page) ? "page" : undefined}>
          {text}
        </a>
      ))}
    </nav>
  );
}

/** Says whether the page follows the present, and stops or resumes that. */
function Liveness({ fixed }: { fixed: boolean }): JSX.Element {
  const view = useView();
  const [paused, pause] = useState(false);
  useLayoutEffect(() => {
    setPaused(paused);
    return () => setPaused(false);
  }, [paused]);
  const answers = useAllAnswers();
  if (fixed) {
    return (
      <button class="past" onClick={() => showRange(view, { length: Math.ceil(view.range.length / 60_000) * 60_000 })}>
        <Icon name="play" />
        Back to now
      </button>
    );
  }
  const state = paused ? "Paused" : answers.some(isStale) ? "Stale" : "Live";
  const updated = Math.max(...answers.map(({ time = 0 }) => time));
  return (
    <button
      class={`liveness ${state.toLowerCase()}`}
      title={paused ? "Resume" : "Pause"}
      onClick={() => pause(!paused)}
    >
      <Icon name={paused ? "play" : "pause"} />
      {state}
      <span class="muted wide">{state !== "Stale" && updated > 0 && <When time={updated} />}</span>
    </button>
  );
}

interface Props {
  preferences: Preferences;
  restart: () => void;
}

function Settings({ preferences: { theme, times }, restart }: Props): JSX.Element {
  const { status } = useView();
  const signOut = (): void => {
    token.clear();
    restart();
  };
  return (
    <>
      <Segments label="Theme" options={["System", "Light", "Dark"]} chosen={theme[0]} choose={theme[1]} />
      <Segments label="Times" options={["Local", "UTC"]} chosen={times[0]} choose={times[1]} />
      <Facts
        layout="row"
        facts={[
          ["Role", [status.role, status.tenant].join(" ")],
          ["Version", status.version],
          ["History from", status.history_start_time && <When time={status.history_start_time} />],
        ]}
      />
      {token.get() !== null && <button onClick={signOut}>Sign out</button>}
      <a href="licences.txt">Licences</a>
    </>
  );
}

export function Header(props: Props): JSX.Element {
  const { status, route, range } = useView();
  // An incident has a time of its own.
  const ranged = route.page !== "incident";
  return (
    <header class="top">
      <Brand />
      {status.cell !== "default" && <bdi class="tag">{status.cell}</bdi>}
      <Navigation />
      <div class="tools">
        {ranged && <RangeMenu />}
        <Liveness fixed={ranged && range.end !== undefined} />
        <button title="Refresh" aria-label="Refresh" onClick={refreshAll}>
          <Icon name="refresh" />
        </button>
        <ShareMenu />
        <Menu name="Settings" face={<Icon name="settings" />}>
          {() => <Settings {...props} />}
        </Menu>
      </div>
    </header>
  );
}
