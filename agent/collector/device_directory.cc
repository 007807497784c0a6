#include "agent/collector/device_directory.h"

#include <fnmatch.h>

#include <utility>

#include "absl/algorithm/container.h"
#include "common/text.h"

namespace rdmascope {

bool Exclusions::Match(const std::string& name_or_address) const {
  return !name_or_address.empty() &&
         absl::c_any_of(patterns, [&](const std::string& pattern) {
           return fnmatch(pattern.c_str(), name_or_address.c_str(), 0) == 0;
         });
}

bool IsPciAddress(absl::string_view text) {
  return text.find_first_not_of("0123456789abcdef:.") == text.npos &&
         fnmatch("????*:??:??.?", std::string(text).c_str(), 0) == 0;
}

DeviceDirectory::DeviceDirectory(DeviceAddress origin, Exclusions exclusions)
    : origin_(std::move(origin)),
      path_(origin_.sysfs_path + "/class/infiniband"),
      exclusions_(std::move(exclusions)) {}

absl::Status DeviceDirectory::Refresh() {
  absl::StatusOr<std::vector<std::string>> names = ListDirectory(path_);
  if (absl::IsNotFound(names.status()) && Exists(origin_.sysfs_path)) {
    names.emplace();  // ib_core is not loaded.
  }
  if (!names.ok()) return names.status();

  std::erase_if(entries_, [&](const auto& entry) {
    return !absl::c_binary_search(*names, entry.first);
  });
  dangling_.clear();
  for (const std::string& name : *names) {
    if (exclusions_.Match(name)) continue;
    auto known = entries_.find(name);
    if (known == entries_.end()) {
      known =
          entries_.emplace(name, Entry{WatchedDirectory(path_ + "/" + name)})
              .first;
    }
    Entry& entry = known->second;
    if (entry.directory.Changed()) Identify(name, entry);
    if (entry.dangling) dangling_.push_back(name);
  }
  return absl::OkStatus();
}

void DeviceDirectory::Identify(const std::string& name, Entry& entry) const {
  const std::string& path = entry.directory.path();
  const uint64_t inode = InodeOf(path + "/");
  entry.device.reset();
  entry.dangling = inode == 0 && !LinkName(path).empty();
  if (inode == 0) return;

  FoundDevice device{.address = origin_};
  device.address.name = name;
  device.address.sysfs_path = path;
  if (std::string parent = LinkName(path + "/device"); IsPciAddress(parent)) {
    if (exclusions_.Match(parent)) return;
    device.pci_address = std::move(parent);
  }
  device.node_guid = CleanName(ReadAttribute(path + "/node_guid"));
  // sysfs numbers its nodes in sequence, and a node keeps its number when it is
  // renamed or moved. The inodes of plain files mean nothing of the kind.
  if (origin_.in_kernel) device.incarnation = inode;
  // Had the device been replaced meanwhile, these facts might be of two.
  if (InodeOf(path) == inode) entry.device = std::move(device);
}

void DeviceDirectory::AppendDevices(std::vector<FoundDevice>& devices) const {
  for (const auto& [name, entry] : entries_) {
    if (entry.device) devices.push_back(*entry.device);
  }
}

}  // namespace rdmascope
