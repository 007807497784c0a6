#include "agent/service/heartbeat.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"

namespace rdmascope {
namespace {

// Such as "2 devices; working: netlink, sysfs; off: cq".
std::string Summary(const Snapshot& snapshot) {
  const size_t devices = snapshot.devices.size();
  if (devices == 0) return "no RDMA device";
  std::string text =
      absl::StrCat(devices, devices == 1 ? " device" : " devices");
  for (const auto& [state, word] :
       {std::pair(v1::SOURCE_STATE_WORKING, "working"),
        std::pair(v1::SOURCE_STATE_DEGRADED, "degraded"),
        std::pair(v1::SOURCE_STATE_UNAVAILABLE, "unavailable"),
        std::pair(v1::SOURCE_STATE_DISABLED, "off")}) {
    std::vector<std::string> names;
    for (const v1::SourceStatus& status : snapshot.sources) {
      if (status.state() == state) names.push_back(status.source());
    }
    if (names.empty()) continue;
    absl::StrAppend(&text, "; ", word, ": ", absl::StrJoin(names, ", "));
  }
  return text;
}

}  // namespace

absl::StatusOr<Heartbeat> Heartbeat::Create(const std::string& file,
                                            absl::Duration period) {
  if (file.empty()) return Heartbeat(UniqueFd(), period);
  UniqueFd opened(open(file.c_str(),
                       O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK | O_CLOEXEC,
                       0644));
  if (opened.valid()) return Heartbeat(std::move(opened), period);
  const char* cause = std::strerror(errno);
  return absl::InvalidArgumentError(absl::StrCat(
      "--heartbeat_file: cannot write ", Quoted(file), ": ", cause));
}

Heartbeat::Heartbeat(UniqueFd file, absl::Duration period)
    : file_(std::move(file)), manager_(period) {}

void Heartbeat::OnTick(const Snapshot& snapshot) {
  manager_.Progress(Summary(snapshot));
  // A failure shows as a file that has grown old.
  if (file_.valid()) std::ignore = pwrite(file_.get(), "\n", 1, 0);
}

}  // namespace rdmascope
