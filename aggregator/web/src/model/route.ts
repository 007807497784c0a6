// The address's fragment holds the whole view, as "#/host/node7?last=6h".

export interface Route {
  /** Empty for the fleet. */
  page: string;
  name: string;
  params: URLSearchParams;
}

/** An undefined or empty value leaves the parameter out. */
export type Params = Record<string, string | undefined>;

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function parseRoute(hash: string): Route {
  const [, page = "", name = "", query = ""] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s.exec(hash) ?? [];
  return { page, name: decoded(name), params: new URLSearchParams(query) };
}

export function hrefOf(page: string, name = "", params: Params = {}): string {
  const given = Object.entries(params).flatMap(([key, value]) => (value ? [[key, value]] : []));
  const query = new URLSearchParams(given).toString().replaceAll("%3A", ":");
  return `#/${page}${name && `/${encodeURIComponent(name)}`}${query && `?${query}`}`;
}

export function hrefWith(route: Route, changes: Params): string {
  return hrefOf(route.page, route.name, { ...Object.fromEntries(route.params), ...changes });
}
