// What belongs to a browser and not to a link: the theme and the time zone.
import { useEffect, useLayoutEffect, useMemo, useState } from "preact/hooks";
import { Zone } from "../model/time";

/** A value, and the way to change it. */
export type Choice = [string, (value: string) => void];

export function useStored(name: string, usual: string): Choice {
  const key = `rdmascope.${name}`;
  const [value, setValue] = useState(localStorage.getItem(key) ?? usual);
  const store = (next: string): void => {
    localStorage.setItem(key, next);
    setValue(next);
  };
  return [value, store];
}

export interface Preferences {
  theme: Choice;
  times: Choice;
  dark: boolean;
  zone: Zone;
}

const systemDark = matchMedia("(prefers-color-scheme: dark)");

export function usePreferences(): Preferences {
  const theme = useStored("theme", "System");
  const times = useStored("times", "Local");
  const [system, setSystem] = useState(systemDark.matches);
  useEffect(() => {
    systemDark.onchange = ({ matches }) => setSystem(matches);
  }, []);
  const wanted = theme[0] === "System" ? system : theme[0] === "Dark";
  // Canvases read their colours from the page, so they hear of a theme only once it is there.
  const [dark, setDark] = useState(wanted);
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = wanted ? "dark" : "light";
    setDark(wanted);
  }, [wanted]);
  const utc = times[0] === "UTC";
  return { theme, times, dark, zone: useMemo(() => new Zone(utc), [utc]) };
}
