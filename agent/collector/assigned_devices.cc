#include "agent/collector/assigned_devices.h"

#include <fcntl.h>
#include <sys/mount.h>

#include <cerrno>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "agent/sources/netlink/nldev.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

// A search looks at every process, so it is otherwise made only upon a change.
constexpr absl::Duration kSearchInterval = absl::Minutes(1);

struct Sighting {
  NetworkNamespace handle;
  uint32_t lowest_pid = 0;  // 0 if no process is in it.
};

std::vector<std::string> EntriesOf(const std::string& path) {
  return ListDirectory(path).value_or(std::vector<std::string>());
}

// Every namespace but our own that has a name or a process, by inode.
std::map<uint64_t, Sighting> OtherNamespaces() {
  std::map<uint64_t, Sighting> found;
  for (const std::string& name : EntriesOf("/run/netns")) {
    const std::string path = "/run/netns/" + name;
    const uint64_t inode = InodeOf(path);
    found[inode].handle = {path, inode};
  }
  for (const std::string& name : EntriesOf("/proc")) {
    uint32_t pid = 0;
    if (!absl::SimpleAtoi(name, &pid)) continue;
    const std::string path = absl::StrCat("/proc/", pid, "/ns/net");
    const uint64_t inode = InodeOf(path);
    Sighting& sighting = found[inode];
    if (sighting.lowest_pid == 0 || pid < sighting.lowest_pid) {
      sighting = {{path, inode}, pid};
    }
  }
  found.erase(0);
  found.erase(InodeOf("/proc/self/ns/net"));
  return found;
}

bool HasDevices(const NetworkNamespace& handle) {
  const auto channel = ConnectNetlink(handle);
  if (!channel.ok()) return false;
  const auto devices = ListNetlinkDevices(**channel);
  return devices.ok() && !devices->empty();
}

// The mount is read-only and attached nowhere. Unlike a socket, it does not
// keep the namespace alive.
absl::StatusOr<DeviceAddress> MountSysfsOf(const NetworkNamespace& handle) {
  UniqueFd mount;
  RETURN_IF_ERROR(handle.Run([&] {
    const UniqueFd sysfs(fsopen("sysfs", FSOPEN_CLOEXEC));
    if (sysfs.valid() &&
        fsconfig(sysfs.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) == 0) {
      mount =
          UniqueFd(fsmount(sysfs.get(), FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY));
    }
    return absl::ErrnoToStatus(mount.valid() ? 0 : errno, "cannot mount sysfs");
  }));
  return DeviceAddress{
      .sysfs_path = absl::StrCat("/proc/self/fd/", mount.get()),
      .in_kernel = true,
      .network_namespace = handle,
      .sysfs_mount = std::make_shared<const UniqueFd>(std::move(mount))};
}

bool IsReadable(const UniqueFd& fd) {
  char byte = 0;
  return pread(fd.get(), &byte, 1, 0) == 1;
}

bool HasIncarnation(const std::vector<FoundDevice>& devices,
                    uint64_t incarnation) {
  return absl::c_any_of(devices, [&](const FoundDevice& device) {
    return device.incarnation == incarnation;
  });
}

}  // namespace

AssignedDevices::AssignedDevices(std::string sysfs_root, Exclusions exclusions,
                                 ProcessLookup look_up)
    : sysfs_root_(std::move(sysfs_root)),
      exclusions_(std::move(exclusions)),
      look_up_(std::move(look_up)) {}

void AssignedDevices::Append(absl::Duration monotonic_now,
                             std::vector<FoundDevice>& devices) {
  std::vector<uint64_t> at_home;
  at_home.reserve(devices.size());
  for (const FoundDevice& device : devices) {
    at_home.push_back(device.incarnation);
  }
  const bool changed = std::exchange(at_home_, at_home) != at_home;

  if (InExclusiveMode()) {
    const bool lost_a_way_in =
        absl::c_any_of(namespaces_, [](const auto& each) {
          return InodeOf(each.second.handle.path) != each.first;
        });
    if (changed || lost_a_way_in || monotonic_now >= next_search_time_) {
      Search(monotonic_now);
      next_search_time_ = monotonic_now + kSearchInterval;
    }
    AppendReachable(devices);
    AppendRemembered(devices);
    AppendNeverSeen(devices);
  } else {
    namespaces_.clear();
    next_search_time_ = monotonic_now;
    std::erase_if(remembered_, [&](const auto& each) {
      return !absl::c_linear_search(at_home, each.first);
    });
  }

  // In either mode: the switch and a move may both come between two ticks.
  for (const FoundDevice& device : devices) {
    if (device.address.sysfs_path.empty()) continue;
    Remembered& remembered = remembered_[device.incarnation];
    if (remembered.witness.valid() && remembered.device == device) continue;
    remembered = {device,
                  OpenForReading(device.address.sysfs_path + "/node_guid")};
  }
}

bool AssignedDevices::InExclusiveMode() const {
  return ReadAttribute(sysfs_root_ + "/module/ib_core/parameters/netns_mode") ==
         "N";
}

void AssignedDevices::Search(absl::Duration monotonic_now) {
  std::map<uint64_t, Namespace> previous = std::exchange(namespaces_, {});
  for (const auto& [inode, sighting] : OtherNamespaces()) {
    const auto& [handle, pid] = sighting;
    if (!HasDevices(handle)) continue;
    FoundDevice::Assignment assignment{absl::StrCat("net:[", inode, "]")};
    if (const auto process =
            pid == 0 ? std::nullopt : look_up_(pid, monotonic_now)) {
      assignment.tenant = process->tenant();
      assignment.job = process->job();
    }
    if (const auto known = previous.find(inode);
        known != previous.end() && known->second.handle == handle) {
      known->second.assignment = assignment;
      namespaces_.insert(previous.extract(known));
    } else if (auto root = MountSysfsOf(handle); root.ok()) {
      namespaces_.emplace(
          inode, Namespace{handle, assignment,
                           DeviceDirectory(*std::move(root), exclusions_)});
    }
  }
}

void AssignedDevices::AppendReachable(std::vector<FoundDevice>& devices) {
  for (auto& [inode, each] : namespaces_) {
    each.directory.Refresh().IgnoreError();  // It keeps what it last saw.
    std::vector<FoundDevice> found;
    each.directory.AppendDevices(found);
    for (FoundDevice& device : found) {
      // An agent in a pod finds the host's namespace among the others.
      if (HasIncarnation(devices, device.incarnation)) continue;
      device.assignment = each.assignment;
      devices.push_back(std::move(device));
    }
  }
}

void AssignedDevices::AppendRemembered(std::vector<FoundDevice>& devices) {
  std::erase_if(remembered_, [&](const auto& each) {
    return !HasIncarnation(devices, each.first) &&
           !IsReadable(each.second.witness);
  });
  for (const auto& [incarnation, remembered] : remembered_) {
    if (HasIncarnation(devices, incarnation)) continue;
    FoundDevice device = remembered.device;
    device.address = {.name = device.address.name, .in_kernel = true};
    device.assignment.emplace();
    devices.push_back(std::move(device));
  }
}

// Finds those that left before the agent started: a device's uverbs node stays
// behind in the host's sysfs.
void AssignedDevices::AppendNeverSeen(std::vector<FoundDevice>& devices) const {
  const std::string nodes = sysfs_root_ + "/class/infiniband_verbs/";
  for (const std::string& node : EntriesOf(nodes)) {
    const std::string name = ReadAttribute(nodes + node + "/ibdev");
    const bool listed = absl::c_any_of(devices, [&](const FoundDevice& device) {
      return device.address.name == name;
    });
    if (name.empty() || listed || exclusions_.Match(name) ||
        Exists(absl::StrCat(sysfs_root_, "/class/infiniband/", name))) {
      continue;
    }
    std::string parent = LinkName(nodes + node + "/device");
    if (!IsPciAddress(parent)) parent.clear();
    if (exclusions_.Match(parent)) continue;
    devices.push_back({.pci_address = parent,
                       .address = {.name = name, .in_kernel = true},
                       .assignment = FoundDevice::Assignment()});
  }
}

}  // namespace rdmascope
