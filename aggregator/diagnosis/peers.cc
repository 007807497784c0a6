#include "aggregator/diagnosis/peers.h"

#include <algorithm>
#include <cmath>

namespace rdmascope {

Spread Spread::Of(std::vector<double>& values) {
  if (values.empty()) return {};
  const auto at = [&](size_t rank) {
    const auto nth = values.begin() + static_cast<ptrdiff_t>(rank);
    std::ranges::nth_element(values, nth);
    return *nth;
  };
  const size_t count = values.size();
  return {count, at(count / 4), at(count / 2), at(count - 1 - count / 4)};
}

std::shared_ptr<const Spread> Peers::Add(const std::string& group,
                                         double value) {
  Group& found = groups_[group];
  if (!std::isnan(value)) found.values.push_back(value);
  return found.spread;
}

void Peers::FinishSurvey() {
  for (auto entry = groups_.begin(); entry != groups_.end();) {
    Group& group = entry->second;
    *group.spread = Spread::Of(group.values);
    const bool unused = group.values.empty() && group.spread.use_count() == 1;
    group.values.clear();
    const auto visited = entry++;
    if (unused) groups_.erase(visited);
  }
}

size_t Peers::Count(const std::string& group) const {
  const auto found = groups_.find(group);
  return found == groups_.end() ? 0 : found->second.spread->count;
}

}  // namespace rdmascope
