#include "agent/sources/resources/cgroup_limits.h"

#include <memory>
#include <optional>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/protocol.h"
#include "common/small_file.h"

namespace rdmascope {
namespace {

// From a line such as "efa_0 hca_handle=2 hca_object=2000". Unset for "max".
std::optional<int64_t> ReadObjects(const std::string& file,
                                   const std::string& device) {
  const std::string text = ReadTrimmedOrEmpty(file);
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    if (!absl::ConsumePrefix(&line, device + " ")) continue;
    for (absl::string_view word : absl::StrSplit(line, ' ')) {
      if (int64_t objects = 0; absl::ConsumePrefix(&word, "hca_object=") &&
                               absl::SimpleAtoi(word, &objects)) {
        return objects;
      }
    }
  }
  return std::nullopt;
}

struct Membership {
  // Where the hierarchy is mounted, under the root of all.
  std::string mount;
  std::string path;
};

// The rdma controller is in cgroup v2, unless a v1 hierarchy has it.
Membership FindMembership(const std::string& cgroup_file) {
  Membership found;
  const std::string text = ReadTrimmedOrEmpty(cgroup_file);
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::vector<absl::string_view> controllers =
        absl::StrSplit(fields[1], ',');
    if (absl::c_linear_search(controllers, "rdma")) {
      return {"/" + fields[1], fields[2]};
    }
    if (fields[1].empty()) found.path = fields[2];
  }
  return found;
}

}  // namespace

void CgroupLimits::Find(const ResourceCensus& census) {
  folders_.clear();
  some_are_hidden_ = false;
  if (roots_.cgroups.empty()) return;
  std::map<std::string, bool> is_limited;
  for (const Owner& owner : census.owners) {
    if (owner.process.pid() == 0) continue;
    auto [mount, path] = FindMembership(
        absl::StrCat(roots_.proc, "/", owner.process.pid(), "/cgroup"));
    if (absl::StartsWith(path, "/..")) {
      some_are_hidden_ = true;
      continue;
    }
    for (; absl::StartsWith(path, "/"); path.resize(path.rfind('/'))) {
      const std::string folder = absl::StrCat(roots_.cgroups, mount, path);
      const auto [entry, added] = is_limited.try_emplace(folder);
      if (added) {
        entry->second = ReadObjects(folder + "/rdma.max", device_).has_value();
      }
      if (entry->second) {
        folders_[{TenantOf(owner), owner.process.job()}].insert(folder);
      }
    }
  }
}

void CgroupLimits::Read(DeviceReport& report) const {
  static const auto names = std::make_shared<const std::vector<std::string>>(
      std::vector<std::string>{"objects", "max_objects"});
  for (const auto& [job, folders] : folders_) {
    std::optional<int64_t> least_room;
    std::vector<uint64_t> values;
    for (const std::string& folder : folders) {
      const auto most = ReadObjects(folder + "/rdma.max", device_);
      const auto used = ReadObjects(folder + "/rdma.current", device_);
      if (!most || !used || (least_room && *most - *used >= *least_room)) {
        continue;
      }
      least_room = *most - *used;
      values = {static_cast<uint64_t>(*used), static_cast<uint64_t>(*most)};
    }
    if (!least_room) continue;
    report.Add({.scope = scope::kCgroup,
                .names = names,
                .values = std::move(values),
                .monotonic_time = report.Now(),
                .tenant = job.tenant,
                .job = job.job});
  }
  if (some_are_hidden_) {
    report.AddProblem(0, scope::kCgroup, "",
                      "rdma.max cannot be read from outside the host's cgroup "
                      "namespace");
  }
}

}  // namespace rdmascope
