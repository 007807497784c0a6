import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { now } from "../api/client";
import { hrefWith } from "../model/route";
import { SECOND } from "../model/time";
import { rangeParams } from "../model/time_range";
import { Icon } from "../ui/icon";
import { useView } from "../ui/view";
import { Menu } from "./menu";

function FixedLink(): JSX.Element {
  const { route, range } = useView();
  const [end] = useState(range.end ?? Math.floor(now() / SECOND) * SECOND);
  const [copied, setCopied] = useState<boolean>();
  // An incident has a time of its own.
  const ranged = route.page !== "incident";
  const link = new URL(hrefWith(route, ranged ? rangeParams({ ...range, end }) : {}), location.href).href;
  const copy = (): void => {
    navigator.clipboard.writeText(link).then(
      () => setCopied(true),
      () => setCopied(false),
    );
  };
  return (
    <>
      <label>
        Link to this view
        <input readOnly value={link} onFocus={(event) => event.currentTarget.select()} />
      </label>
      {ranged && (
        <p class="muted">Its times are fixed, so it shows the same tomorrow. The address bar has the live view.</p>
      )}
      {isSecureContext && (
        <button class="primary" aria-live="polite" onClick={copy}>
          {copied === undefined ? "Copy" : copied ? "Copied" : "The browser refused: copy it by hand"}
        </button>
      )}
    </>
  );
}

export function ShareMenu(): JSX.Element {
  return (
    <Menu name="Share" face={<Icon name="link" />}>
      {() => <FixedLink />}
    </Menu>
  );
}
