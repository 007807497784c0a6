#include "agent/sources/netlink/netlink_source.h"

#include <map>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/sources/backoff.h"
#include "agent/sources/drivers.h"
#include "agent/sources/netlink/nldev.h"
#include "agent/sources/os/files.h"
#include "agent/sources/reading_builder.h"
#include "common/protocol.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

class NetlinkReader : public DeviceReader {
 public:
  NetlinkReader(NetlinkConnector connect, DeviceAddress address)
      : connect_(std::move(connect)), address_(std::move(address)) {}

  void Read(const Tick& tick, DeviceReport& report) override {
    const absl::Status& opened =
        opening_.Try(tick.monotonic_time, [&] { return Open(report); });
    if (!opened.ok()) return report.Fail(opened.message());
    if (!driver_named_) NameDriver(report);
    for (const v1::Port& port : report.device().ports()) {
      ReadPort(tick, port.number(), report);
    }
    if (!address_.network_namespace.is_own()) nldev_.reset();
  }

 private:
  struct Port {
    explicit Port(uint32_t number) : builder(number, scope::kPort) {}
    ReadingBuilder builder;
    Backoff backoff;
  };

  absl::Status Open(const DeviceReport& report) {
    if (nldev_) return absl::OkStatus();
    ASSIGN_OR_RETURN(
        nldev_, Nldev::Open(connect_, address_, report.device().node_guid()));
    return absl::OkStatus();
  }

  void NameDriver(DeviceReport& report) {
    if (!UverbsIsLoaded(address_.sysfs_path)) return;
    const absl::StatusOr<uint32_t> id = nldev_->DriverId();
    if (!id.ok()) return;
    driver_named_ = true;
    const absl::string_view driver = DriverWithId(*id);
    if (driver.empty()) return;
    report.Describe(
        [&](v1::Device& device) { device.set_driver(std::string(driver)); });
  }

  void ReadPort(const Tick& tick, uint32_t number, DeviceReport& report) {
    Port& port = ports_.try_emplace(number, number).first->second;
    const absl::Status& status = port.backoff.Try(tick.monotonic_time, [&] {
      return nldev_->PortCounters(number,
                                  [&](absl::string_view name, uint64_t value) {
                                    port.builder.Add(name, value);
                                  });
    });
    if (status.ok()) return port.builder.Finish(report.Now(), report);
    port.builder.Discard();
    if (HasOnlyStandardCounters(number)) return;
    report.AddProblem(number, scope::kPort, "",
                      absl::StrCat("STAT_GET failed: ", status.message()));
  }

  // The kernel gives the same EINVAL for a driver that fails and for one that
  // has no counters of its own. Only sysfs tells them apart.
  bool HasOnlyStandardCounters(uint32_t port) const {
    const std::string path = absl::StrCat(address_.sysfs_path, "/ports/", port);
    return Exists(path + "/counters") && !Exists(path + "/hw_counters");
  }

  NetlinkConnector connect_;
  DeviceAddress address_;
  std::optional<Nldev> nldev_;
  Backoff opening_;
  bool driver_named_ = false;
  std::map<uint32_t, Port> ports_;
};

}  // namespace

Source NetlinkSource(NetlinkConnector connect) {
  return {.name = "netlink",
          .scopes = {scope::kPort},
          .main_scope = scope::kPort,
          .open = [connect = std::move(connect)](const DeviceAddress& address) {
            return std::make_unique<NetlinkReader>(connect, address);
          }};
}

}  // namespace rdmascope
