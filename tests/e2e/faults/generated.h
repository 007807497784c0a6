// The counter values that the shim makes up for an agent. Each names its tick,
// so any stored value can be checked alone.

#ifndef RDMASCOPE_TESTS_E2E_FAULTS_GENERATED_H_
#define RDMASCOPE_TESTS_E2E_FAULTS_GENERATED_H_

#include <compare>
#include <cstdint>

namespace rdmascope {

// A file that holds this and a counter's number reads as that counter.
inline constexpr char kGeneratedMark[] = "generated ";
inline constexpr int kMaxGeneratedCounters = 256;

struct GeneratedTick {
  uint64_t run;  // Counts the starts of one host's agent.
  uint64_t sequence;
  auto operator<=>(const GeneratedTick&) const = default;
};

inline uint64_t GeneratedValue(GeneratedTick tick, uint64_t counter) {
  const uint64_t name = tick.run << 20 | tick.sequence;
  const uint64_t mixed = (name * kMaxGeneratedCounters + counter + 1) *
                         uint64_t{0x9e3779b97f4a7c15};
  return name << 28 | mixed >> 36;
}

inline GeneratedTick TickOf(uint64_t value) {
  return {value >> 48, value >> 28 & 0xfffff};
}

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_E2E_FAULTS_GENERATED_H_
