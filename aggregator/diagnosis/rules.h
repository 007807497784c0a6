// The detectors as an operator has set them.

#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_RULES_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_RULES_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "common/config/setting.h"

namespace rdmascope {

// Immutable, and cheap to copy.
class Rules {
 public:
  // The top-level keys of a config file that Parse() reads.
  static std::vector<absl::string_view> Keys();

  // Other keys are the caller's to check.
  static absl::StatusOr<Rules> Parse(const Setting& file);

  // The defaults.
  Rules();

  // Those of all detectors, even if switched off, and of the operator's rules.
  const std::vector<std::string>& kinds() const;

  // Whether an incident of this kind makes it the network's fault.
  bool IsNetworkFault(const std::string& kind) const;

  // The kinds that would be the network's fault, but are switched off.
  const std::vector<std::string>& unwatched_network_faults() const;

  // How far the detectors are behind the clock, at most, when they keep up.
  absl::Duration lag() const;

  // A line for each detector: its kind and the settings in force.
  const std::vector<std::string>& settings() const;

  // Whether they were read from the same text, but for its layout.
  bool operator==(const Rules& other) const;

  // See rulebook.h.
  struct Book;
  const Book& book() const { return *book_; }

 private:
  explicit Rules(std::shared_ptr<const Book> book);

  std::shared_ptr<const Book> book_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_RULES_H_
