#include <algorithm>
#include <exception>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/strings/str_cat.h"
#include "common/program.h"
#include "common/text.h"
#include "tests/bench/parts/parts.h"

ABSL_FLAG(bool, quick, false, "A tenth of the size, to see that it all runs.");
ABSL_FLAG(std::vector<std::string>, parts, {},
          "Which to run. The default is all.");
ABSL_FLAG(bool, victoria_metrics, true, "Measure it too.");
ABSL_FLAG(bool, prometheus, true, "Measure it too, which takes longest.");
ABSL_FLAG(bool, jitter, false,
          "The reference fleet's ticks and reads come up to 1 ms late.");

namespace rdmascope::bench {
namespace {

struct Part {
  absl::string_view name;
  void (*run)(const Settings&);
};

constexpr Part kParts[] = {{"stores", CompareStores}, {"agent", CompareAgents},
                           {"guest", RunInGuest},     {"scale", RunAtScale},
                           {"efa", RunWithEfa},       {"reconnect", Reconnect},
                           {"growth", Grow}};

absl::Status Main() {
  std::vector<absl::string_view> known;
  for (const Part& part : kParts) known.push_back(part.name);
  const std::vector<std::string> wanted = absl::GetFlag(FLAGS_parts);
  for (const absl::string_view name : wanted) {
    if (std::ranges::count(known, name) > 0) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("--parts: ", UnknownChoice("part", name, known)));
  }
  const Settings settings{
      absl::GetFlag(FLAGS_quick), absl::GetFlag(FLAGS_victoria_metrics),
      absl::GetFlag(FLAGS_prometheus), absl::GetFlag(FLAGS_jitter)};
  for (const Part& part : kParts) {
    if (!wanted.empty() &&
        std::ranges::count(wanted, std::string(part.name)) == 0)
      continue;
    try {
      part.run(settings);
    } catch (const std::exception& failure) {
      return absl::InternalError(absl::StrCat(part.name, ": ", failure.what()));
    }
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace rdmascope::bench

int main(int argc, char** argv) {
  return rdmascope::RunProgram(
      argc, argv,
      "measures the aggregator and the agent on simulated data, on loopback, "
      "beside other programs. docs/performance.md has the method.",
      rdmascope::bench::Main);
}
