#include "agent/collector/discovery.h"

#include <set>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"

namespace rdmascope {
namespace {

std::string FreeId(const FoundDevice& device,
                   const std::set<std::string>& taken) {
  std::vector<std::string> marks;
  if (!device.pci_address.empty()) marks.push_back(device.pci_address);
  if (device.node_guid.find_first_not_of("0:") != std::string::npos) {
    marks.push_back(device.node_guid.substr(0, 64));
  }
  marks.push_back(device.address.name.substr(0, 64));

  std::string id;
  for (const std::string& mark : marks) {
    absl::StrAppend(&id, id.empty() ? "" : "+", CleanName(mark));
    if (!taken.contains(id)) return id;
  }
  for (int n = 2;; ++n) {
    std::string numbered = absl::StrCat(id, "+", n);
    if (!taken.contains(numbered)) return numbered;
  }
}

}  // namespace

void AssignIds(const std::vector<FoundDevice>& previous,
               std::vector<FoundDevice>& devices) {
  std::set<std::string> taken;
  for (FoundDevice& device : devices) {
    for (const FoundDevice& before : previous) {
      if (device.incarnation != 0 && device.incarnation == before.incarnation &&
          taken.insert(before.id).second) {
        device.id = before.id;
      }
    }
  }
  absl::c_sort(devices, [](const FoundDevice& a, const FoundDevice& b) {
    return std::tie(a.incarnation, a.address.name) <
           std::tie(b.incarnation, b.address.name);
  });
  for (FoundDevice& device : devices) {
    if (!device.id.empty()) continue;
    device.id = FreeId(device, taken);
    taken.insert(device.id);
  }
  absl::c_sort(devices, [](const FoundDevice& a, const FoundDevice& b) {
    return a.id < b.id;
  });
}

Discovery::Discovery(const std::string& sysfs_root,
                     const Exclusions& exclusions, ProcessLookup look_up)
    : own_({.sysfs_path = sysfs_root, .in_kernel = IsSysfs(sysfs_root)},
           exclusions) {
  if (IsSysfs(sysfs_root)) {
    assigned_.emplace(sysfs_root, exclusions, std::move(look_up));
  }
}

void Discovery::Refresh(absl::Duration monotonic_now) {
  problems_.clear();
  if (const absl::Status listed = own_.Refresh(); !listed.ok()) {
    problems_.emplace_back().set_cause(
        CleanName(absl::StrCat("cannot list devices: ", listed.message())));
  }
  for (const std::string& name : own_.dangling()) {
    v1::Problem& problem = problems_.emplace_back();
    problem.set_device(CleanName(name));
    problem.set_cause(
        "its link in class/infiniband leads nowhere; in a container, mount the "
        "whole of the host's /sys and set --sysfs_root");
  }

  std::vector<FoundDevice> found;
  found.reserve(found_.size());
  own_.AppendDevices(found);
  if (assigned_) assigned_->Append(monotonic_now, found);
  if (found == found_) return;
  found_ = found;
  AssignIds(devices_, found);
  devices_ = std::move(found);
}

}  // namespace rdmascope
