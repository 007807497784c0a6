#include "tests/vm/support/pod.h"

#include <csignal>
#include <filesystem>
#include <stdexcept>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tests/support/environment.h"

namespace rdmascope {
namespace {

std::vector<std::string> WorkloadCommand(std::vector<std::string> flags) {
  flags.insert(flags.begin(), WORKLOAD_PATH);
  return flags;
}

}  // namespace

std::vector<std::string> InPod(const std::string& tenant,
                               const std::string& pod,
                               const std::vector<std::string>& argv) {
  std::string uid = FileContent("/proc/sys/kernel/random/uuid");
  absl::StripAsciiWhitespace(&uid);
  const std::string container(64, 'c');
  const std::string cgroup = absl::StrCat(
      "/sys/fs/cgroup/kubepods/burstable/pod", uid, "/", container);
  std::filesystem::create_directories(cgroup);
  std::filesystem::create_directories(
      absl::StrCat("/var/log/pods/", tenant, "_", pod, "_", uid, "/main"));

  std::vector<std::string> command = {
      "sh", "-ec", R"(echo $$ >"$0/cgroup.procs"; exec "$@")", cgroup};
  command.insert(command.end(), argv.begin(), argv.end());
  return command;
}

Workload::Workload(const std::string& tenant, std::vector<std::string> flags)
    : process_(InPod(tenant, "worker", WorkloadCommand(std::move(flags)))) {
  WaitFor("ready");
}

Numbers Workload::Settle() {
  kill(process_.pid(), SIGUSR1);
  return ParseNumbers(WaitFor("settled"));
}

std::string Workload::WaitFor(const std::string& word) {
  Eventually([&] {
    return absl::StrContains(process_.out(), word) || !process_.Running();
  });
  const std::string out = process_.out();
  if (!absl::StrContains(out, word)) {
    throw std::runtime_error(
        absl::StrCat("the workload is not ", word, ": ", process_.err()));
  }
  return out.substr(out.find(word));
}

}  // namespace rdmascope
