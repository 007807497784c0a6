#include "agent/sources/resources/resource_source.h"

#include <unistd.h>

#include <optional>
#include <utility>
#include <vector>

#include "agent/sources/netlink/nldev.h"
#include "common/protocol.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

class ResourceReader : public DeviceReader {
 public:
  ResourceReader(ProcessLookup look_up, NetlinkConnector connect,
                 DeviceAddress address, CgroupRoots cgroup_roots)
      : taker_(std::move(look_up), getpid()),
        connect_(std::move(connect)),
        address_(std::move(address)),
        limits_(std::move(cgroup_roots), address_.name) {}

  void Read(const Tick& tick, DeviceReport& report) override {
    if (tick.census_due || !status_) {
      status_ = TakeCensus(report);
      if (!status_->ok() || !address_.network_namespace.is_own()) {
        nldev_.reset();
      }
    }
    // What the last census lacked is lacking until the next.
    if (!status_->ok()) return report.Fail(status_->message());
    for (const auto& [type, cause] : gaps_) {
      report.AddProblem(0, scope::kResources, type, cause);
    }
    limits_.Read(report);
  }

 private:
  absl::Status TakeCensus(DeviceReport& report) {
    if (!nldev_) {
      ASSIGN_OR_RETURN(
          nldev_, Nldev::Open(connect_, address_, report.device().node_guid()));
    }
    ASSIGN_OR_RETURN(CensusTaker::Result result,
                     taker_.Take(*nldev_, report.device(), report.Now()));
    gaps_ = std::move(result.gaps);
    limits_.Find(result.census);
    report.SetCensus(
        std::make_shared<const ResourceCensus>(std::move(result.census)));
    return absl::OkStatus();
  }

  CensusTaker taker_;
  NetlinkConnector connect_;
  DeviceAddress address_;
  CgroupLimits limits_;
  std::optional<Nldev> nldev_;
  // Of the last census, if there was one.
  std::optional<absl::Status> status_;
  std::vector<CensusTaker::Gap> gaps_;
};

}  // namespace

Source ResourceSource(ProcessLookup look_up, NetlinkConnector connect,
                      CgroupRoots cgroup_roots) {
  return {
      .name = "resources",
      .scopes = {scope::kResources, scope::kDeviceResources, scope::kCgroup},
      .main_scope = scope::kResources,
      .open = [look_up = std::move(look_up), connect = std::move(connect),
               roots = std::move(cgroup_roots)](const DeviceAddress& address) {
        return std::make_unique<ResourceReader>(look_up, connect, address,
                                                roots);
      }};
}

}  // namespace rdmascope
