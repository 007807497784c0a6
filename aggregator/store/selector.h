#ifndef RDMASCOPE_AGGREGATOR_STORE_SELECTOR_H_
#define RDMASCOPE_AGGREGATOR_STORE_SELECTOR_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "aggregator/store/selection.h"

namespace rdmascope {

// Applies a selection to tracks, asking once for each driver and layout.
class Selector {
 public:
  struct Wanted {
    int position;  // In the track's layout.
    // The same for one scope and name in all layouts. It counts up from 0.
    uint32_t counter;
  };

  // `selection` must outlive this.
  explicit Selector(const Selection& selection) : selection_(selection) {}

  const Selection& selection() const { return selection_; }

  // In the order of the track's layout.
  std::span<const Wanted> Of(const Track& track) {
    const auto known = choices_.find(track.meanings.get());
    return known != choices_.end() ? known->second.wanted : Choose(track);
  }

  // "scope/name".
  const std::string& NameOf(uint32_t counter) const { return names_[counter]; }

  // Hosts may each have names of their own. After a reset, counters are
  // numbered anew.
  void ResetIfLarge() {
    if (positions_ > kMaxPositions) Reset();
  }
  uint64_t resets() const { return resets_; }

 private:
  static constexpr size_t kMaxPositions = 20'000;

  struct Choice {
    std::shared_ptr<const Meanings> keeps_key_in_use;
    std::vector<Wanted> wanted;
  };

  const std::vector<Wanted>& Choose(const Track& track);
  void Reset();

  const Selection& selection_;
  absl::flat_hash_map<const Meanings*, Choice> choices_;
  absl::flat_hash_map<std::string, uint32_t> counters_;
  std::vector<std::string> names_;
  size_t positions_ = 0;  // Of the layouts that choices_ keeps.
  uint64_t resets_ = 0;
};

// All counters and processes of all time.
Selection Everything();

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_SELECTOR_H_
