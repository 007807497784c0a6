#include "agent/sources/registry.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "agent/sources/bpf/cm/cm_source.h"
#include "agent/sources/bpf/cq/cq_source.h"
#include "agent/sources/ethtool/ethtool_source.h"
#include "agent/sources/netlink/netlink_source.h"
#include "agent/sources/resources/resource_source.h"
#include "agent/sources/sets/sets_source.h"
#include "agent/sources/sysfs/sysfs_source.h"
#include "agent/sources/verbs/verbs_source.h"
#include "common/text.h"

namespace rdmascope {

absl::StatusOr<std::vector<Source>> MakeSources(const SourceOptions& options) {
  // sysfs fills in what netlink leaves, and the slowest come last.
  std::vector<Source> sources = {
      NetlinkSource(),
      SysfsSource(),
      VerbsSource(),
      EthtoolSource(options.device_timeout / 2),
      ResourceSource(options.look_up_process, ConnectNetlink,
                     {options.cgroup_root}),
      AhSource(options.ah, options.look_up_owner, options.once),
  };
  for (Source tracer :
       {CqSource(options.trace_cpu_percent), CmSource(options.look_up_owner)}) {
    if (options.once && !options.trial) tracer.open_host = nullptr;
    sources.push_back(std::move(tracer));
  }
  std::optional<Source> sets =
      options.once ? std::nullopt
                   : SetsSource(options.counter_sets, options.state_dir,
                                options.look_up_process);
  if (sets) sources.push_back(*sets);
  if (options.enabled.empty()) return sources;

  std::vector<absl::string_view> names;
  for (Source& source : sources) {
    names.push_back(source.name);
    if (!absl::c_linear_search(options.enabled, source.name)) {
      source.open = nullptr;
      source.open_host = nullptr;
    }
  }
  if (!sets) names.emplace_back(kSetsSource);
  for (const std::string& name : options.enabled) {
    if (!absl::c_linear_search(names, name)) {
      return absl::InvalidArgumentError(
          absl::StrCat("--sources: ", UnknownChoice("source", name, names)));
    }
  }
  return sources;
}

std::vector<std::string> SourceNames() {
  const std::vector<Source> sources = *MakeSources({.once = true});
  std::vector<std::string> names;
  names.reserve(sources.size() + 1);
  for (const Source& source : sources) names.push_back(source.name);
  names.emplace_back(kSetsSource);
  return names;
}

}  // namespace rdmascope
