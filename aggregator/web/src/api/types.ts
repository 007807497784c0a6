// The API's types, derived from those that `npm run types` makes of the .proto files.
import type { DescMessage, MessageJsonType } from "@bufbuild/protobuf";
import type * as alert from "../../generated/rdmascope/v1/alert_pb";
import type { FleetService } from "../../generated/rdmascope/v1/fleet_pb";
import type * as map from "../../generated/rdmascope/v1/host_map_pb";
import type * as host from "../../generated/rdmascope/v1/host_pb";
import type * as incident from "../../generated/rdmascope/v1/incident_pb";
import type * as query from "../../generated/rdmascope/v1/query_pb";
import type * as trace from "../../generated/rdmascope/v1/trace_pb";

type SnakeCase<Name> = Name extends `${infer First}${infer Rest}`
  ? `${First extends Lowercase<First> ? First : `_${Lowercase<First>}`}${SnakeCase<Rest>}`
  : Name;

/** As the aggregator writes it: fields named as in the .proto files, and finite numbers. */
type Wire<T> = T extends "NaN" | "Infinity" | "-Infinity"
  ? never
  : T extends (infer Item)[]
    ? Wire<Item>[]
    : T extends object
      ? { [Key in keyof T as SnakeCase<Key> & string]: Wire<T[Key]> }
      : T;

type Methods = (typeof FleetService)["method"];
type Json<Schema> = Schema extends DescMessage ? Wire<MessageJsonType<Schema>> : never;

export type Method = Capitalize<keyof Methods>;
export type Request<M extends Method> = Json<Methods[Uncapitalize<M> & keyof Methods]["input"]>;
export type Response<M extends Method> = Json<Methods[Uncapitalize<M> & keyof Methods]["output"]>;

export type CounterValue = Wire<query.CounterValueJson>;
export type Coverage = Wire<query.CoverageJson>;
export type Distribution = Wire<trace.DistributionJson>;
export type Evidence = Wire<incident.EvidenceJson>;
export type Filter = Wire<query.FilterJson>;
export type Finding = Wire<incident.FindingJson>;
export type Histogram = Wire<host.HistogramJson>;
export type HostGroup = Wire<map.HostGroupJson>;
export type HostState = query.HostStateJson;
export type HostSummary = Wire<query.HostSummaryJson>;
export type Incident = Wire<incident.IncidentJson>;
export type Leak = Wire<query.LeakJson>;
export type LeakSite = Wire<query.LeakSiteJson>;
export type MappedHost = Wire<map.MappedHostJson>;
export type Matcher = Wire<alert.MatcherJson>;
export type Point = Wire<query.PointJson>;
export type Process = Wire<host.ProcessJson>;
export type ResourceUsage = Wire<query.ResourceUsageJson>;
export type Severity = incident.SeverityJson;
export type Signal = Wire<query.SignalJson>;
export type Silence = Wire<alert.SilenceJson>;
export type Status = Wire<query.GetStatusResponseJson>;
