#include "aggregator/diagnosis/watch/signal_table.h"

#include <algorithm>

namespace rdmascope {

Slot SignalTable::Signal(const SignalInfo& signal) {
  return Add({.signal = &signal});
}

Slot SignalTable::Counter(absl::string_view scope, absl::string_view name,
                          bool level) {
  return Add({nullptr, std::string(scope), std::string(name), level});
}

Slot SignalTable::Add(const Entry& entry) {
  const size_t index = std::ranges::find(entries_, entry) - entries_.begin();
  if (index == entries_.size()) entries_.push_back(entry);
  return static_cast<Slot>(index);
}

std::vector<SignalTable::Use> SignalTable::UsesOf(
    absl::string_view driver, absl::string_view scope,
    absl::string_view name) const {
  const CounterInfo info = LookUpCounter(driver, scope, name);
  std::vector<Use> uses;
  for (size_t index = 0; index < entries_.size(); ++index) {
    const Entry& entry = entries_[index];
    const auto slot = static_cast<Slot>(index);
    const bool level = info.kind == CounterKind::kUnknown
                           ? entry.level
                           : info.kind == CounterKind::kGauge;
    if (entry.signal != nullptr) {
      if (entry.signal == info.signal) {
        uses.push_back({slot, info.tier, info.scale, level});
      }
    } else if (entry.name == name &&
               (entry.scope.empty() || entry.scope == scope)) {
      uses.push_back({slot, info.tier, 1, level});
    }
  }
  return uses;
}

}  // namespace rdmascope
