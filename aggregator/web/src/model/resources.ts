// The types of verbs objects.
import type { Process, ResourceUsage } from "../api/types";
import { UNKNOWN, amount } from "./units";

/** FindLeaks looks only at those that are `judged`. */
export const RESOURCE_TYPES = [
  { name: "ah", label: "AHs", unit: "objects", judged: true },
  { name: "qp", label: "QPs", unit: "objects", judged: true },
  { name: "cq", label: "CQs", unit: "objects", judged: true },
  { name: "mr", label: "MRs", unit: "objects", judged: true },
  { name: "mr_bytes", label: "MR memory", unit: "bytes", judged: false },
  { name: "pd", label: "PDs", unit: "objects", judged: true },
  { name: "srq", label: "SRQs", unit: "objects", judged: false },
  { name: "cm_id", label: "CM ids", unit: "objects", judged: false },
  { name: "context", label: "Contexts", unit: "objects", judged: false },
] as const;

export type ResourceType = (typeof RESOURCE_TYPES)[number];

/** AHs, if there is none of that name. */
export function resourceType(name: string | null | undefined): ResourceType {
  return RESOURCE_TYPES.find((type) => type.name === name) ?? RESOURCE_TYPES[0];
}

/** Marked "≥" if some device could not count, and "≈" if it is an estimate. */
export function countOf(usage: ResourceUsage | undefined, type: ResourceType): string {
  const count = usage?.counts?.[type.name];
  if (count === undefined) return UNKNOWN;
  const estimated = type.name === "ah" && usage?.counts?.ah_method === "AH_METHOD_ESTIMATED";
  const mark = usage?.incomplete_types?.includes(type.name) ? "≥ " : estimated ? "≈ " : "";
  return mark + amount(count, type.unit);
}

export function processName(process: Process | undefined): string {
  const command = process?.command ?? "(unknown)";
  return process?.pid ? `${command} (pid ${process.pid})` : command;
}
