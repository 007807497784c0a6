#ifndef RDMASCOPE_AGENT_SIM_MODEL_RANDOM_H_
#define RDMASCOPE_AGENT_SIM_MODEL_RANDOM_H_

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

namespace rdmascope::sim {

// SplitMix64. The same seed gives the same numbers with any standard library,
// and a number costs about a nanosecond.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Seed() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  double Between(double low, double high) {
    const auto bits = static_cast<int64_t>(Seed() >> 11);
    return low + (high - low) * static_cast<double>(bits) * 0x1p-53;
  }
  // As Between(), with every order of magnitude as likely as the next.
  double Magnitude(double low, double high) {
    return low * std::pow(high / low, Between(0, 1));
  }
  // `value`, give or take a `share` of it.
  double Around(double value, double share) {
    return value * Between(1 - share, 1 + share);
  }
  // A whole number, which is `mean` on average.
  double Round(double mean) {
    return static_cast<double>(static_cast<int64_t>(mean + Between(0, 1)));
  }
  size_t Below(size_t bound) { return Seed() % bound; }
  // From `low` to `high` inclusive, mostly small.
  size_t Size(size_t low, size_t high) {
    return static_cast<size_t>(
        Magnitude(static_cast<double>(low), static_cast<double>(high + 1)));
  }
  bool Chance(double probability) { return Between(0, 1) < probability; }

  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }
  template <typename T>
  void Shuffle(std::vector<T>& items) {
    for (size_t left = items.size(); left > 1; --left)
      std::swap(items[left - 1], items[Below(left)]);
  }

 private:
  uint64_t state_;
};

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_MODEL_RANDOM_H_
