// What --check finds, and how it is printed.

#ifndef RDMASCOPE_AGENT_CHECK_CHECKLIST_H_
#define RDMASCOPE_AGENT_CHECK_CHECKLIST_H_

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace rdmascope {

struct CheckItem {
  enum Result { kOk, kOff, kUntried, kWarning, kFailure };

  std::string subject;
  Result result = kOk;
  // A line each.
  std::vector<std::string> findings;
  std::vector<std::string> remedies;
};

using Checklist = std::vector<CheckItem>;

std::string Render(const Checklist& items);

// FailedPrecondition, with their subjects, if any items failed.
absl::Status Verdict(const Checklist& items);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_CHECK_CHECKLIST_H_
