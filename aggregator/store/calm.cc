#include "aggregator/store/calm.h"

#include <algorithm>

#include "common/protocol.h"
#include "common/resource_types.h"

namespace rdmascope {
namespace {

bool Counts(absl::string_view counter, absl::string_view type_name) {
  const ResourceType& type = *FindResourceType(type_name);
  return counter == ResourceCounterName(type, v1::AH_METHOD_ESTIMATED) ||
         counter == ResourceCounterName(type, v1::AH_METHOD_EXACT);
}

CalmCues::Kind KindOf(const v1::Layout& layout) {
  const auto counted = [&](absl::string_view type) {
    return std::ranges::any_of(layout.names(), [&](const std::string& name) {
      return Counts(name, type);
    });
  };
  const std::string& of = layout.scope();
  if (of == scope::kResources) return CalmCues::kHoldings;
  if (of == scope::kAhErrors) return CalmCues::kAhErrors;
  if (of == scope::kAhCalls &&
      std::ranges::count(layout.names(), "creates") > 0) {
    return CalmCues::kAhCalls;
  }
  return of == scope::kDeviceResources &&
                 std::ranges::all_of(kLeakTypes, counted)
             ? CalmCues::kCensus
             : CalmCues::kOther;
}

}  // namespace

CalmCues CalmCues::Of(const v1::Layout& layout,
                      std::span<const CounterInfo> counters) {
  const SignalInfo* const sent = FindSignal("cnp_sent");
  const SignalInfo* const received = FindSignal("cnp_received");
  CalmCues cues{.kind = KindOf(layout)};
  for (int i = 0; i < layout.names_size(); ++i) {
    const SignalInfo* const signal = counters[i].signal;
    if (signal == sent || signal == received) {
      cues.cnps.push_back({i, signal == sent});
    }
    const auto counts = [&](absl::string_view type) {
      return Counts(layout.names(i), type);
    };
    if (cues.kind == kHoldings && std::ranges::any_of(kLeakTypes, counts)) {
      cues.holdings.push_back(i);
    }
  }
  return cues;
}

}  // namespace rdmascope
