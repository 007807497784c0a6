// Finds out who the caller is, and shows the page that the address names.
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useErrorBoundary, useRef, useState } from "preact/hooks";
import { asApiError, token } from "../api/client";
import { useAnswer } from "../api/use_answer";
import type { Status } from "../api/types";
import { type Route, parseRoute } from "../model/route";
import { USUAL_RANGE, parseRange } from "../model/time_range";
import { FleetPage } from "../pages/fleet/page";
import { HostPage } from "../pages/host/page";
import { IncidentPage } from "../pages/incident/page";
import { IncidentsPage } from "../pages/incidents";
import { TenantPage } from "../pages/tenant/page";
import { TenantsPage } from "../pages/tenants";
import { Loaded } from "../ui/panel";
import { ViewContext } from "../ui/view";
import { Notice } from "../ui/words";
import { Banners } from "./banners";
import { Brand, Header } from "./header";
import { type Preferences, usePreferences } from "./preferences";
import { SignIn } from "./sign_in";

const PAGES = new Map([
  ["", FleetPage],
  ["incidents", IncidentsPage],
  ["incident", IncidentPage],
  ["tenants", TenantsPage],
  ["tenant", TenantPage],
  ["host", HostPage],
]);

function NoPage(): JSX.Element {
  return (
    <Notice tone="unknown">
      There is no such page. <a href="#/">Go to the fleet</a>.
    </Notice>
  );
}

/** A page that cannot be drawn says so, as one that froze would pass for the present. */
function Guarded({ children }: { children: ComponentChildren }): JSX.Element {
  const [error, retry] = useErrorBoundary() as [unknown, () => void];
  if (error === undefined) return <>{children}</>;
  return (
    <Notice tone="critical">
      <p>
        <strong>This page could not be drawn:</strong> {asApiError(error).message}. The command line gives the same
        answers.
      </p>
      <button class="more" onClick={retry}>
        Try again
      </button>
    </Notice>
  );
}

function useRoute(): Route {
  const [route, setRoute] = useState(() => parseRoute(location.hash));
  useEffect(() => {
    const follow = (): void => setRoute(parseRoute(location.hash));
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}

interface SessionProps {
  preferences: Preferences;
  /** Forgets every answer, as the caller has changed. */
  restart: () => void;
}

function Dashboard({ status, preferences, restart }: SessionProps & { status: Status }): JSX.Element {
  const route = useRoute();
  const signals = useAnswer("ListSignals", {}).data?.signals ?? [];
  const range = parseRange(route.params);
  const Page = PAGES.get(route.page) ?? NoPage;
  const place = `${route.page}/${route.name}`;
  const main = useRef<HTMLElement>(null);
  const before = useRef(place);
  useEffect(() => {
    if (before.current === place) return;
    before.current = place;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [place]);
  const { zone, dark } = preferences;
  return (
    <ViewContext.Provider value={{ status, signals, route, range: range ?? USUAL_RANGE, zone, dark }}>
      <Header preferences={preferences} restart={restart} />
      <main ref={main} tabIndex={-1}>
        <Banners />
        {!range && <Notice tone="warning">This link's time range makes no sense, so this is the last hour.</Notice>}
        <Guarded key={place}>
          <Page />
        </Guarded>
      </main>
    </ViewContext.Provider>
  );
}

function Session(props: SessionProps): JSX.Element {
  const status = useAnswer("GetStatus", {});
  const refused = status.error && ["UNAUTHENTICATED", "PERMISSION_DENIED"].includes(status.error.code);
  if (status.data && !refused) return <Dashboard status={status.data} {...props} />;
  const refusal = token.get() === null ? undefined : status.error?.message;
  return (
    <main class="lobby">
      <div class="card">
        <Brand />
        {refused ? <SignIn refusal={refusal} restart={props.restart} /> : <Loaded answer={status}>{() => null}</Loaded>}
      </div>
    </main>
  );
}

export function App(): JSX.Element {
  const [session, setSession] = useState(0);
  return <Session key={session} preferences={usePreferences()} restart={() => setSession(session + 1)} />;
}
