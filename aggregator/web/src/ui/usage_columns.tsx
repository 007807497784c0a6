import type { ResourceUsage } from "../api/types";
import { RESOURCE_TYPES, type ResourceType, countOf } from "../model/resources";
import type { Column } from "./table";
import { Value } from "./words";

export const COUNT_MARKS = "≈ is an estimate, and ≥ leaves out devices that could not count";

export function countColumn(type: ResourceType): Column<ResourceUsage> {
  return { title: type.label, kind: "number", cell: (usage) => <Value text={countOf(usage, type)} /> };
}

/** One for each type that some row has a count of. */
export function countColumns(rows: ResourceUsage[]): Column<ResourceUsage>[] {
  return RESOURCE_TYPES.filter(
    ({ name }) => name === "ah" || rows.some((usage) => usage.counts?.[name] !== undefined),
  ).map(countColumn);
}
