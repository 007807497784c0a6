#include "aggregator/store/selector.h"

#include <limits>

#include "absl/strings/str_cat.h"

namespace rdmascope {

const std::vector<Selector::Wanted>& Selector::Choose(const Track& track) {
  Choice& choice = choices_[track.meanings.get()];
  choice.keeps_key_in_use = track.meanings;
  const v1::Layout& layout = *track.layout;
  positions_ += layout.names_size();
  for (int i = 0; selection_.wants_counter && i < layout.names_size(); ++i) {
    if (!selection_.wants_counter(track.device->driver(), layout.scope(),
                                  layout.names(i))) {
      continue;
    }
    const auto [counter, is_new] = counters_.try_emplace(
        absl::StrCat(layout.scope(), "/", layout.names(i)), names_.size());
    if (is_new) names_.push_back(counter->first);
    choice.wanted.push_back({i, counter->second});
  }
  return choice.wanted;
}

void Selector::Reset() {
  choices_.clear();
  counters_.clear();
  names_.clear();
  positions_ = 0;
  ++resets_;
}

Selection Everything() {
  return {.time = {0, std::numeric_limits<UnixMs>::max()},
          .wants_counter = [](auto...) { return true; },
          .wants_processes = true};
}

}  // namespace rdmascope
