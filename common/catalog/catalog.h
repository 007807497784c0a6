// What each driver's counters mean. History is stored under raw names and
// looked up here when it is read, so a fix to the catalogue corrects the past.

#ifndef RDMASCOPE_COMMON_CATALOG_CATALOG_H_
#define RDMASCOPE_COMMON_CATALOG_CATALOG_H_

#include <cstdint>
#include <span>
#include <string>

#include "absl/strings/string_view.h"

namespace rdmascope {

enum class CounterKind {
  kUnknown,     // May be a level or a count: a fall proves nothing.
  kCumulative,  // Counts up, and wraps at its width.
  kSaturating,  // Counts up, and sticks at the maximum of its width.
  kGauge,       // A level.
};

// One quantity under one name for all drivers, such as "cnp_received".
struct SignalInfo {
  absl::string_view name;
  CounterKind kind;        // kCumulative or kGauge.
  absl::string_view unit;  // Plural, such as "bytes".
  absl::string_view description;
};

struct CounterInfo {
  CounterKind kind = CounterKind::kUnknown;
  int bits = 64;
  // 64 bits wide on most devices, but 32 and saturating on some.
  bool may_stick_at_32_bits = false;
  // Of the raw value. Empty if unknown.
  absl::string_view unit;
  // The signal that it feeds, or null.
  const SignalInfo* signal = nullptr;
  // The raw value times this is in the signal's unit.
  double scale = 1;
  // A port's signal is the sum of its counters with the lowest tier. Counters
  // that see the same events therefore have different tiers.
  int tier = 0;

  // Whether a counter with this value has stopped counting.
  bool IsSaturated(uint64_t value) const;
};

// Never fails: a counter that is not in the catalogue is of unknown kind. If
// `driver` is empty or unknown, a name maps where all drivers agree on it.
CounterInfo LookUpCounter(absl::string_view driver, absl::string_view scope,
                          absl::string_view name);

std::span<const SignalInfo> Signals();

// Null if there is none.
const SignalInfo* FindSignal(absl::string_view name);

// The one driver that these counters of the scope "port" point to, or empty.
// It knows at least half of them, and more than any other does.
absl::string_view GuessDriver(std::span<const std::string> port_counters);

struct CatalogEntry {
  absl::string_view driver;  // Empty if the name holds for every driver.
  absl::string_view scope;
  absl::string_view name;  // '#' stands for each priority, 0 to 7.
  CounterInfo info;
};

// The whole catalogue.
std::span<const CatalogEntry> CatalogEntries();

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_CATALOG_CATALOG_H_
