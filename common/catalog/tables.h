// How the catalogue is written down. To teach it a counter, add the name to a
// row in driver_tables.cc or shared_tables.cc.

#ifndef RDMASCOPE_COMMON_CATALOG_TABLES_H_
#define RDMASCOPE_COMMON_CATALOG_TABLES_H_

#include <span>

#include "absl/strings/string_view.h"
#include "common/catalog/catalog.h"

namespace rdmascope::catalog {

// Where a port has several views of the same events, the first here wins.
enum Tier {
  kOwn,             // The driver's port counters.
  kOwnFallback,     // Its device counters, and estimates.
  kInterface,       // ethtool.
  kInterfaceTotal,  // ethtool's totals of what it may also give by priority.
  kPmaExtended,     // counters_ext/, which does not saturate.
  kPma,             // counters/.
  kOptional,        // Counters that anyone may switch on and off.
};

// Counters that mean the same. Those that feed one signal add up.
struct Row {
  // Separated by ", ". '#' stands for each priority, 0 to 7.
  absl::string_view names;
  absl::string_view signal;
  absl::string_view unit;  // If empty, the signal's.
  double scale = 1;
};

// Counters that behave the same.
struct Table {
  absl::string_view driver;  // Empty for every driver.
  absl::string_view scope;
  std::span<const Row> rows;
  Tier tier = kOwn;
  int bits = 64;
  CounterKind kind = CounterKind::kCumulative;
  bool may_stick_at_32_bits = false;
  absl::string_view prefix;  // Goes before each name.
};

std::span<const Table> DriverTables();
std::span<const Table> SharedTables();

}  // namespace rdmascope::catalog

#endif  // RDMASCOPE_COMMON_CATALOG_TABLES_H_
