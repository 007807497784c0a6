// For commands that go to every aggregator.

#ifndef RDMASCOPE_AGGREGATOR_CLI_COMMANDS_EVERYWHERE_H_
#define RDMASCOPE_AGGREGATOR_CLI_COMMANDS_EVERYWHERE_H_

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "aggregator/cli/client/aggregators.h"
#include "aggregator/cli/output/answer.h"

namespace rdmascope::cli {

// Each of `outcomes` has a `connection` and a `status`.

// An error if all failed: that of one which answered, if any did.
template <typename Outcomes>
absl::Status AnySucceeded(const Outcomes& outcomes) {
  for (const auto& each : outcomes) {
    if (each.status.ok()) return absl::OkStatus();
  }
  std::vector<std::string> down;
  for (const auto& each : outcomes) {
    if (!absl::IsUnavailable(each.status)) return each.status;
    down.push_back(absl::StrCat("cannot reach ",
                                From(each.connection, each.status).message()));
  }
  return absl::UnavailableError(absl::StrJoin(down, "; "));
}

// Says `what`, such as "Not set on", of each that failed, and then `remedy`. If
// any did, the verdict is that the command was partial.
template <typename Outcomes>
void ReportFailures(const Outcomes& outcomes, const char* what,
                    const std::string& remedy, Answer& answer) {
  for (const auto& each : outcomes) {
    if (each.status.ok()) continue;
    answer.caveats.push_back(
        {absl::StrCat(what, " ", From(each.connection, each.status).message()),
         Tone::kBad});
    answer.verdict = ExitCode::kPartial;
  }
  if (answer.verdict == ExitCode::kPartial && !remedy.empty()) {
    answer.caveats.push_back({remedy});
  }
}

}  // namespace rdmascope::cli

#endif  // RDMASCOPE_AGGREGATOR_CLI_COMMANDS_EVERYWHERE_H_
