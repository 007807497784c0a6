// What every part of a page may need to know.
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Signal, Status } from "../api/types";
import { type Params, type Route, hrefOf, hrefWith } from "../model/route";
import type { Zone } from "../model/time";
import { type TimeRange, rangeParams } from "../model/time_range";

export interface View {
  status: Status;
  signals: Signal[];
  route: Route;
  range: TimeRange;
  zone: Zone;
  /** Whatever is painted on a canvas must be painted again when this changes. */
  dark: boolean;
}

export const ViewContext = createContext<View | undefined>(undefined);

export function useView(): View {
  const view = useContext(ViewContext);
  if (!view) throw new Error("useView() needs a ViewContext");
  return view;
}

/** A link to another page, over the same range. */
export function linkTo(view: View, page: string, name = "", params: Params = {}): string {
  return hrefOf(page, name, { ...params, ...rangeParams(view.range) });
}

/** Changes this page's parameters, and adds no step for the Back button. */
export function adjust(view: View, changes: Params): void {
  location.replace(hrefWith(view.route, changes));
}

export function showRange(view: View, range: TimeRange): void {
  location.assign(hrefWith(view.route, rangeParams(range)));
}

/** The value of one of the style sheet's colours, for a canvas. */
export function colour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}
