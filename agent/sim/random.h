#ifndef RDMASCOPE_AGENT_SIM_RANDOM_H_
#define RDMASCOPE_AGENT_SIM_RANDOM_H_

#include <cstdint>
#include <random>

namespace rdmascope::sim {

// The same seed gives the same numbers, which absl::BitGen does not promise.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  double Between(double low, double high) {
    return std::uniform_real_distribution(low, high)(engine_);
  }
  // `value`, give or take a `share` of it.
  double Around(double value, double share) {
    return value * Between(1 - share, 1 + share);
  }
  size_t Below(size_t bound) { return engine_() % bound; }
  uint64_t Seed() { return engine_(); }

 private:
  std::mt19937_64 engine_;
};

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_RANDOM_H_
