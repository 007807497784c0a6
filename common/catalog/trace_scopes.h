// The scopes that tracing and the operator's counter sets fill.

#ifndef RDMASCOPE_COMMON_CATALOG_TRACE_SCOPES_H_
#define RDMASCOPE_COMMON_CATALOG_TRACE_SCOPES_H_

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "common/protocol.h"

namespace rdmascope {

struct TraceScope {
  absl::string_view name;
  // The agent's source. Empty if it may be any that traces.
  absl::string_view source;
  // For a scope that is listed only while it has events: a counter of the same
  // probes that is always listed, and so tells "none" from "not traced".
  absl::string_view witness_scope;
  absl::string_view witness_counter;
};

inline constexpr TraceScope kTraceScopes[] = {
    {scope::kAhCalls, "ah"},
    {scope::kAhErrors, "ah", scope::kAhCalls, "creates"},
    {scope::kCq, "cq"},
    {scope::kCqPolls, "cq"},
    {scope::kBusiestCqs, "cq", scope::kCqPolls, "polls"},
    {scope::kCm, "cm"},
    {scope::kCmEvents, "cm"},
    {scope::kCmRejects, "cm", scope::kCm, "attempts"},
    {scope::kCmMadErrors, "cm", scope::kCm, "attempts"},
    {scope::kCmPeers, "cm", scope::kCm, "attempts"},
    {scope::kTracing},
};

// Null if tracing does not fill it.
inline const TraceScope* FindTraceScope(absl::string_view name) {
  for (const TraceScope& traced : kTraceScopes) {
    if (traced.name == name) return &traced;
  }
  return nullptr;
}

// The source of the scopes for which this holds.
inline constexpr char kSetsSource[] = "sets";

inline bool IsSetScope(absl::string_view name) {
  return absl::StartsWith(name, scope::kSetPrefix);
}

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_CATALOG_TRACE_SCOPES_H_
