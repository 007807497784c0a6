#ifndef RDMASCOPE_AGENT_SIM_MODEL_TIMELINE_H_
#define RDMASCOPE_AGENT_SIM_MODEL_TIMELINE_H_

#include <algorithm>
#include <cmath>
#include <vector>

namespace rdmascope::sim {

// True time since a plan's start, or a length of time.
using Seconds = double;

inline constexpr Seconds kMinute = 60;
inline constexpr Seconds kHour = 60 * kMinute;
inline constexpr Seconds kDay = 24 * kHour;
inline constexpr Seconds kForever = 1e10;

struct Period {
  Seconds from = -kForever;
  Seconds until = kForever;

  Seconds length() const { return until - from; }
  bool Contains(Seconds time) const { return from <= time && time < until; }
  Seconds Overlap(const Period& other) const {
    return std::max(0.0,
                    std::min(until, other.until) - std::max(from, other.from));
  }
};

inline Period Lasting(Seconds from, Seconds length) {
  return {from, from + length};
}

// On for the first `share` of each cycle. By default, always on.
struct Rhythm {
  Seconds cycle = 0;
  double share = 1;
  Seconds origin = 0;

  // The share of `period` in which it is on.
  double ShareOf(const Period& period) const {
    if (cycle == 0) return 1;
    const auto cycles_on = [&](Seconds time) {
      const double cycles = (time - origin) / cycle;
      const double whole = std::floor(cycles);
      return whole * share + std::min(cycles - whole, share);
    };
    return std::max(0.0, cycles_on(period.until) - cycles_on(period.from)) *
           cycle / period.length();
  }
};

// Keeps track of which items, each with a `period`, touch the present tick.
template <typename Item>
class Timeline {
 public:
  void Add(const Item& item) {
    const auto later = [](const Item* a, const Item* b) {
      return a->period.from > b->period.from;
    };
    coming_.insert(
        std::lower_bound(coming_.begin(), coming_.end(), &item, later), &item);
  }

  // Ticks must not go back. Returns whether current() changed.
  bool MoveTo(const Period& tick) {
    bool changed = false;
    while (!coming_.empty() && coming_.back()->period.from <= tick.until) {
      current_.push_back(coming_.back());
      coming_.pop_back();
      changed = true;
    }
    const auto over = [&](const Item* item) {
      return item->period.until <= tick.from;
    };
    return std::erase_if(current_, over) > 0 || changed;
  }

  const std::vector<const Item*>& current() const { return current_; }

 private:
  std::vector<const Item*> coming_;  // The next one last.
  std::vector<const Item*> current_;
};

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_MODEL_TIMELINE_H_
