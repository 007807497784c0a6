#ifndef RDMASCOPE_AGENT_REPEATS_H_
#define RDMASCOPE_AGENT_REPEATS_H_

#include <chrono>
#include <cstddef>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"

namespace rdmascope {

// Keeps lasting problems from filling the log.
class Repeats {
 public:
  using Clock = std::chrono::steady_clock;

  // False for what was said within the hour, but for its numbers, and for
  // anything once much else was.
  bool IsNews(std::string message, Clock::time_point now) {
    constexpr size_t kMostAnHour = 16;
    std::erase_if(said_, [&](const auto& said) {
      return now - said.second >= std::chrono::hours(1);
    });
    std::erase_if(message, absl::ascii_isdigit);
    return said_.size() < kMostAnHour &&
           said_.emplace(std::move(message), now).second;
  }

 private:
  std::map<std::string, Clock::time_point> said_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_REPEATS_H_
