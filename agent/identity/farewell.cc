#include "agent/identity/farewell.h"

#include <unistd.h>

#include <cstdio>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/text.h"

namespace rdmascope {
namespace {

using NamedFarewell = std::pair<absl::string_view, v1::Farewell>;

constexpr NamedFarewell kFlagValues[] = {
    {"auto", v1::FAREWELL_UNSPECIFIED},
    {"agent", v1::FAREWELL_AGENT_STOPPING},
    {"reboot", v1::FAREWELL_HOST_REBOOTING},
    {"departing", v1::FAREWELL_HOST_DEPARTING}};

constexpr NamedFarewell kShutdownTargets[] = {
    {"reboot.target", v1::FAREWELL_HOST_REBOOTING},
    {"soft-reboot.target", v1::FAREWELL_HOST_REBOOTING},
    {"kexec.target", v1::FAREWELL_HOST_REBOOTING},
    {"poweroff.target", v1::FAREWELL_HOST_DEPARTING},
    {"halt.target", v1::FAREWELL_HOST_DEPARTING}};

struct ClosePipe {
  void operator()(FILE* pipe) const { pclose(pipe); }
};

}  // namespace

absl::StatusOr<v1::Farewell> ParseFarewell(absl::string_view flag) {
  std::vector<absl::string_view> names;
  for (const auto& [name, farewell] : kFlagValues) {
    if (name == flag) return farewell;
    names.push_back(name);
  }
  return absl::InvalidArgumentError(UnknownChoice("--farewell", flag, names));
}

v1::Farewell DetectFarewell(const std::string& host_root,
                            const std::string& systemctl) {
  // The test that sd_booted() makes.
  if (access((host_root + "/run/systemd/system").c_str(), F_OK) != 0) {
    return v1::FAREWELL_AGENT_STOPPING;
  }
  // Only the job queue tells a reboot from a power-off; no file does. SIGKILL,
  // because the child inherits our blocked SIGTERM.
  const std::string command = absl::StrCat(
      "timeout -s KILL 2 '", absl::StrReplaceAll(systemctl, {{"'", R"('\'')"}}),
      "' list-jobs --no-legend --no-pager --full 2>/dev/null");
  // NOLINTNEXTLINE(bugprone-command-processor): its one variable is quoted.
  const std::unique_ptr<FILE, ClosePipe> jobs(popen(command.c_str(), "re"));
  char line[512];
  while (jobs != nullptr &&
         std::fgets(line, sizeof line, jobs.get()) != nullptr) {
    // "412 reboot.target start waiting"
    const std::vector<absl::string_view> job =
        absl::StrSplit(line, ' ', absl::SkipEmpty());
    if (job.size() < 3 || job[2] != "start") continue;
    for (const auto& [target, farewell] : kShutdownTargets) {
      if (job[1] == target) return farewell;
    }
  }
  return v1::FAREWELL_AGENT_STOPPING;
}

}  // namespace rdmascope
