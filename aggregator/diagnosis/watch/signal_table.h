// The signals and raw counters that detectors read, numbered so that a reading
// needs no lookup by name.

#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_SIGNAL_TABLE_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_SIGNAL_TABLE_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "common/catalog/catalog.h"

namespace rdmascope {

// An index in Place::values.
using Slot = uint16_t;

class SignalTable {
 public:
  // One counter's part in a slot.
  struct Use {
    Slot slot;
    int tier;
    double scale;
    bool level;  // Else it is a rate a second.
  };

  // These give the same slot when asked again.
  Slot Signal(const SignalInfo& signal);
  // An empty `scope` stands for any. `level` is for a counter of unknown kind.
  Slot Counter(absl::string_view scope, absl::string_view name,
               bool level = false);

  size_t size() const { return entries_.size(); }

  std::vector<Use> UsesOf(absl::string_view driver, absl::string_view scope,
                          absl::string_view name) const;

 private:
  struct Entry {
    const SignalInfo* signal = nullptr;
    std::string scope;
    std::string name;
    bool level = false;
    bool operator==(const Entry&) const = default;
  };

  Slot Add(const Entry& entry);

  std::vector<Entry> entries_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_SIGNAL_TABLE_H_
