#include "agent/check/host.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/check/remedies.h"
#include "agent/sources/bpf/ah/ah_source.h"
#include "agent/sources/bpf/pins.h"
#include "agent/sources/os/capabilities.h"
#include "agent/sources/os/files.h"
#include "agent/sources/sets/sets_source.h"

namespace rdmascope {
namespace {

void Note(CheckItem& item, CheckItem::Result result, std::string finding,
          std::string remedy) {
  item.result = std::max(item.result, result);
  if (!absl::c_linear_search(item.findings, finding)) {
    item.findings.push_back(std::move(finding));
  }
  if (!absl::c_linear_search(item.remedies, remedy)) {
    item.remedies.push_back(std::move(remedy));
  }
}

// Why files cannot be made in `folder`, once it is made. Empty if they can.
std::string WhyUnwritable(std::filesystem::path folder) {
  while (faccessat(AT_FDCWD, folder.c_str(), W_OK, AT_EACCESS) != 0) {
    if (errno != ENOENT || !folder.has_relative_path()) {
      const char* cause = std::strerror(errno);
      return absl::StrCat("cannot write in ", folder.string(), ": ", cause);
    }
    folder = folder.parent_path();
  }
  return "";
}

CheckItem CheckDevices(const Snapshot& snapshot) {
  CheckItem item{"devices"};
  std::vector<std::string> names;
  for (const DeviceSnapshot& each : snapshot.devices) {
    const std::string& driver = each.device.driver();
    names.push_back(absl::StrCat(each.device.name(), " (",
                                 driver.empty() ? "driver unknown" : driver,
                                 ")"));
  }
  if (!names.empty()) return {"devices", {}, {absl::StrJoin(names, ", ")}};
  Note(item, CheckItem::kWarning, "no RDMA device; the agent waits for one",
       "load the device's driver, and see that `rdma link` lists it and "
       "--exclude_devices does not");
  return item;
}

CheckItem CheckSource(const v1::SourceStatus& status, bool has_devices) {
  CheckItem item{status.source()};
  if (status.state() == v1::SOURCE_STATE_DISABLED) {
    item.result = CheckItem::kOff;
  } else if (!has_devices && status.problems().empty()) {
    item.result = CheckItem::kUntried;
  }
  for (const v1::Problem& problem : status.problems()) {
    std::string where = problem.device();
    if (problem.port() != 0) absl::StrAppend(&where, " port ", problem.port());
    Note(item,
         status.state() == v1::SOURCE_STATE_UNAVAILABLE ? CheckItem::kFailure
                                                        : CheckItem::kWarning,
         absl::StrCat(where, where.empty() ? "" : ": ", problem.cause(),
                      problem.recovered() ? " (another source reads it)" : ""),
         SourceRemedy(status.source(), problem.cause()));
  }
  return item;
}

void CheckPins(const std::string& pin_dir, CheckItem& item) {
  if (pin_dir.empty()) return;
  const std::string why = InBpffs(pin_dir)
                              ? WhyUnwritable(pin_dir)
                              : pin_dir + " is not in a mounted bpffs";
  if (why.empty()) return;
  Note(item, CheckItem::kWarning,
       "AHs' ages and calls will not outlast a restart: " + why,
       "mount -t bpf bpf /sys/fs/bpf, and give the agent's user --pin_dir");
}

// To try a set would change the device's settings.
CheckItem CheckSets(const HostUnderCheck& subject) {
  CheckItem item{kSetsSource, CheckItem::kUntried};
  for (const CounterSetConfig& set : subject.counter_sets) {
    if (absl::c_none_of(subject.snapshot.devices, [&](const auto& each) {
          return set.Matches(each.device.name()) ||
                 set.Matches(each.device.pci_address());
        })) {
      Note(item, CheckItem::kWarning,
           absl::StrCat(set.name, ": no device matches ",
                        absl::StrJoin(set.devices, " or ")),
           "correct the set's devices");
    }
    for (const SamplingPoint& point : set.points) {
      const bool flows = !point.flows.empty();
      if (HasCapability(flows ? CAP_NET_RAW : CAP_NET_ADMIN)) continue;
      const char* lacking = flows ? "CAP_NET_RAW" : "CAP_NET_ADMIN";
      Note(item, CheckItem::kFailure,
           absl::StrCat(set.name, ": ", point.name, " needs ", lacking),
           HowToGrant(lacking));
    }
  }
  if (item.findings.empty()) {
    item.findings = {"devices and capabilities are there; no setting was made"};
    if (geteuid() == 0) {
      item.findings.emplace_back(
          "the packaged unit has no CAP_NET_ADMIN or CAP_NET_RAW until you add "
          "them");
    }
  }
  return item;
}

CheckItem CheckPodNames(const std::string& pod_log_dir) {
  CheckItem item{"tenants"};
  const absl::Status listed = ListDirectory(pod_log_dir).status();
  if (absl::IsNotFound(listed)) {
    item.findings = {"pods would not be named: there is no " + pod_log_dir};
  } else if (!listed.ok()) {
    Note(item, CheckItem::kWarning,
         absl::StrCat("pods have no tenant: ", listed.message()),
         HowToGrant("CAP_DAC_READ_SEARCH"));
  }
  return item;
}

CheckItem CheckStateDir(const std::string& state_dir) {
  CheckItem item{"spool"};
  if (state_dir.empty()) {
    Note(item, CheckItem::kWarning,
         "batches that are not delivered end with the agent",
         "give --state_dir");
  } else if (std::string why = WhyUnwritable(state_dir); !why.empty()) {
    Note(item, CheckItem::kFailure, std::move(why),
         "give the agent's user --state_dir, on a disk that can be written");
  }
  return item;
}

}  // namespace

Checklist CheckHost(const HostUnderCheck& subject) {
  Checklist items = {
      {"host",
       CheckItem::kOk,
       {absl::StrCat(subject.host.name(), " with the id ", subject.host.id(),
                     ", checked as uid ", geteuid())}},
      CheckDevices(subject.snapshot)};
  for (const v1::SourceStatus& status : subject.snapshot.sources) {
    CheckItem item = CheckSource(status, !subject.snapshot.devices.empty());
    if (item.subject == kAhSourceName &&
        (item.result == CheckItem::kOk || item.result == CheckItem::kWarning)) {
      CheckPins(subject.pin_dir, item);
    }
    items.push_back(std::move(item));
  }
  if (!subject.counter_sets.empty()) items.push_back(CheckSets(subject));
  items.push_back(CheckPodNames(subject.pod_log_dir));
  items.push_back(CheckStateDir(subject.state_dir));
  return items;
}

}  // namespace rdmascope
