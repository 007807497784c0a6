#include "agent/identity/host_identity.h"

#include <sys/utsname.h>

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "agent/identity/cloud.h"
#include "common/program.h"
#include "common/proto_time.h"
#include "common/protocol.h"
#include "common/small_file.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

absl::Status CheckName(absl::string_view flag, absl::string_view name) {
  if (CleanName(name) == name) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      flag, ": ", Quoted(name), " must be printable UTF-8 of at most ",
      kMaxNameBytes, " bytes"));
}

// The keys that Prometheus and Alertmanager take.
bool IsLabelKey(absl::string_view key) {
  return !key.empty() && key.size() <= kMaxNameBytes &&
         !absl::ascii_isdigit(key[0]) && std::ranges::all_of(key, [](char c) {
           return absl::ascii_isalnum(c) || c == '_';
         });
}

absl::Status ApplyLabels(absl::string_view flag, v1::Host& host) {
  std::set<std::string> given;
  for (const absl::string_view label :
       absl::StrSplit(flag, ',', absl::SkipWhitespace())) {
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(label, absl::MaxSplits('=', 1));
    const std::string key(absl::StripAsciiWhitespace(parts.first));
    const std::string value(absl::StripAsciiWhitespace(parts.second));
    if (!absl::StrContains(label, '=') || !IsLabelKey(key)) {
      return absl::InvalidArgumentError(
          absl::StrCat("--labels: ", Quoted(label),
                       " is not key=value with a key of letters, digits and _, "
                       "such as rack=r12"));
    }
    if (!given.insert(key).second) {
      return absl::InvalidArgumentError(
          absl::StrCat("--labels: ", Quoted(key), " is given twice"));
    }
    RETURN_IF_ERROR(CheckName("--labels", value));
    if (value.empty()) {
      host.mutable_labels()->erase(key);
    } else {
      (*host.mutable_labels())[key] = value;
    }
  }
  return absl::OkStatus();
}

// Empty if there is none, as in an image that has not booted.
std::string MachineId(const std::string& host_root) {
  const std::string id = ReadTrimmedOrEmpty(host_root + "/etc/machine-id");
  return id.size() == 32 && std::ranges::all_of(id, absl::ascii_isxdigit) ? id
                                                                          : "";
}

absl::StatusOr<std::string> BootId(const std::string& proc_root) {
  // Every mount of procfs has the same.
  for (const std::string& root : {proc_root, std::string("/proc")}) {
    const std::string id =
        ReadTrimmedOrEmpty(root + "/sys/kernel/random/boot_id");
    if (!id.empty()) return CleanName(id);
  }
  return absl::FailedPreconditionError(
      absl::StrCat("cannot read ", proc_root,
                   "/sys/kernel/random/boot_id, which tells reboots apart; is "
                   "procfs mounted?"));
}

}  // namespace

absl::StatusOr<v1::Host> IdentifyHost(const IdentityOptions& options) {
  RETURN_IF_ERROR(CheckName("--host", options.host));
  RETURN_IF_ERROR(CheckName("--tenant", options.tenant));
  if (options.interval < kMinInterval || options.interval > kMaxInterval) {
    return absl::InvalidArgumentError(
        absl::StrCat("--interval: ", absl::FormatDuration(options.interval),
                     " is not between ", absl::FormatDuration(kMinInterval),
                     " and ", absl::FormatDuration(kMaxInterval)));
  }
  const CloudInstance instance = ReadCloudInstance(
      options.host_root + "/run/cloud-init/instance-data.json",
      options.sysfs_root + "/class/dmi/id");
  utsname system = {};
  uname(&system);

  v1::Host host;
  for (const auto& [key, value] :
       {std::pair("cloud", instance.cloud),
        std::pair("region", instance.region), std::pair("zone", instance.zone),
        std::pair("instance_type", instance.type)}) {
    if (!value.empty()) (*host.mutable_labels())[key] = CleanName(value);
  }
  RETURN_IF_ERROR(ApplyLabels(options.labels, host));

  host.set_name(options.host.empty() ? CleanName(system.nodename)
                                     : options.host);
  host.set_id(options.host.empty() ? CleanName(instance.id) : options.host);
  if (host.id().empty()) host.set_id(MachineId(options.host_root));
  if (host.id().empty()) {
    spdlog::info(
        "no instance id or machine id: history is kept under the name {}",
        host.name());
    host.set_id(host.name());
  }
  if (host.id().empty()) {
    return absl::InvalidArgumentError(
        "this host has no id or name: give --host");
  }
  host.set_tenant(options.tenant);
  host.set_agent_version(std::string(Version()));
  host.set_kernel_release(CleanName(system.release));
  ASSIGN_OR_RETURN(*host.mutable_boot_id(), BootId(options.proc_root));
  *host.mutable_interval() = ToProto(options.interval);
  return host;
}

}  // namespace rdmascope
