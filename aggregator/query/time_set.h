#ifndef RDMASCOPE_AGGREGATOR_QUERY_TIME_SET_H_
#define RDMASCOPE_AGGREGATOR_QUERY_TIME_SET_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "aggregator/query/request.h"

namespace rdmascope {

// A union of windows.
class TimeSet {
 public:
  // In order, and apart from one another.
  const std::vector<Window>& parts() const { return parts_; }
  bool empty() const { return parts_.empty(); }

  int64_t length_ms() const {
    int64_t length = 0;
    for (const Window& part : parts_) length += part.length_ms();
    return length;
  }

  bool Overlaps(Window window) const {
    const auto part =
        std::ranges::upper_bound(parts_, window.start, {}, &Window::end);
    return part != parts_.end() && part->start < window.end;
  }

  // One that ends before it starts adds nothing.
  void Add(Window window) {
    if (window.length_ms() <= 0) return;
    const auto first =
        std::ranges::lower_bound(parts_, window.start, {}, &Window::end);
    auto after = first;
    for (; after != parts_.end() && after->start <= window.end; ++after) {
      window = {std::min(window.start, after->start),
                std::max(window.end, after->end)};
    }
    parts_.insert(parts_.erase(first, after), window);
  }

  void Add(const TimeSet& other) {
    for (const Window& part : other.parts_) Add(part);
  }

  TimeSet Without(const TimeSet& other) const {
    TimeSet rest;
    for (Window part : parts_) {
      for (auto cut = std::ranges::upper_bound(other.parts_, part.start, {},
                                               &Window::end);
           cut != other.parts_.end() && cut->start < part.end; ++cut) {
        rest.Add({part.start, cut->start});
        part.start = cut->end;
      }
      rest.Add(part);
    }
    return rest;
  }

  TimeSet Within(Window window) const {
    TimeSet rest;
    for (const Window& part : parts_) {
      rest.Add(
          {std::max(part.start, window.start), std::min(part.end, window.end)});
    }
    return rest;
  }

 private:
  std::vector<Window> parts_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_TIME_SET_H_
