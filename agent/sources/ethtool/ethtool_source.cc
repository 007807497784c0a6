#include "agent/sources/ethtool/ethtool_source.h"

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "agent/sources/backoff.h"
#include "agent/sources/os/files.h"
#include "agent/sources/reading_builder.h"
#include "common/catalog/catalog.h"
#include "common/protocol.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

// What the readers of all devices share. Thread-safe.
class Interfaces {
 public:
  Interfaces(absl::Duration patience, std::unique_ptr<Ethtool> ethtool)
      : patience_(absl::ToChronoNanoseconds(patience)),
        ethtool_(std::move(ethtool)) {}

  // True for the first to ask for a physical port, until it is released.
  bool Claim(const std::string& physical_port) {
    const std::lock_guard lock(mutex_);
    return claimed_.insert(physical_port).second;
  }

  void Release(const std::string& physical_port) {
    const std::lock_guard lock(mutex_);
    claimed_.erase(physical_port);
  }

  // Calls `use` unless another call is stuck.
  void TakeTurn(absl::FunctionRef<void(Ethtool&)> use) {
    std::unique_lock lock(mutex_);
    while (busy_until_) {
      const Clock::time_point limit = *busy_until_;
      if (Clock::now() >= limit) return;
      freed_.wait_until(lock, limit);
    }
    busy_until_ = Clock::now() + patience_;
    lock.unlock();
    use(*ethtool_);
    lock.lock();
    busy_until_.reset();
    freed_.notify_one();
  }

 private:
  using Clock = std::chrono::steady_clock;

  const std::chrono::nanoseconds patience_;
  const std::unique_ptr<Ethtool> ethtool_;
  std::mutex mutex_;
  std::condition_variable freed_;
  // While a call is in flight, when it will count as stuck.
  std::optional<Clock::time_point> busy_until_;
  std::set<std::string> claimed_;
};

// One port's interface, for as long as it keeps its name.
class InterfaceReader {
 public:
  InterfaceReader(Interfaces& interfaces, const DeviceAddress& address,
                  const v1::Port& port, std::string physical_port)
      : interfaces_(interfaces),
        address_(address),
        netdev_(port.netdev()),
        physical_port_(std::move(physical_port)),
        builder_(port.number(), scope::kEthtool) {}
  InterfaceReader(const InterfaceReader&) = delete;
  InterfaceReader& operator=(const InterfaceReader&) = delete;
  ~InterfaceReader() {
    if (claimed_) interfaces_.Release(physical_port_);
  }

  const std::string& netdev() const { return netdev_; }

  absl::Status Read(const Tick& tick, DeviceReport& report) {
    claimed_ = claimed_ || interfaces_.Claim(physical_port_);
    if (!claimed_) return absl::OkStatus();
    absl::Status status = absl::UnavailableError(
        "the call for another interface has not returned");
    interfaces_.TakeTurn([&](Ethtool& ethtool) {
      status = backoff_.Try(tick.monotonic_time,
                            [&] { return ReadNow(ethtool, report); });
    });
    // Another function of the same port may do better.
    if (!status.ok()) {
      interfaces_.Release(physical_port_);
      claimed_ = false;
    }
    return status;
  }

 private:
  absl::Status ReadNow(Ethtool& ethtool, DeviceReport& report) {
    ASSIGN_OR_RETURN(const InterfaceStatistics statistics,
                     ethtool.Read(address_.network_namespace, netdev_));
    const size_t hash = absl::Hash<absl::string_view>()(statistics.names);
    if (hash != names_hash_) Select(statistics, report.device().driver());
    names_hash_ = hash;
    if (selected_.empty()) {
      return absl::NotFoundError("it has no pause statistics that are known");
    }
    for (const size_t index : selected_) {
      builder_.Add(Name(statistics, index), statistics.values[index]);
    }
    builder_.Finish(report.Now(), report);
    return absl::OkStatus();
  }

  static absl::string_view Name(const InterfaceStatistics& statistics,
                                size_t index) {
    constexpr size_t kSize = InterfaceStatistics::kNameBytes;
    const absl::string_view padded =
        statistics.names.substr(index * kSize, kSize);
    return padded.substr(0, padded.find('\0'));
  }

  // An interface has thousands of statistics, most of them of single queues.
  void Select(const InterfaceStatistics& statistics, absl::string_view driver) {
    selected_.clear();
    for (size_t i = 0; i < statistics.values.size(); ++i) {
      if (LookUpCounter(driver, scope::kEthtool, Name(statistics, i)).kind !=
          CounterKind::kUnknown) {
        selected_.push_back(i);
      }
    }
  }

  Interfaces& interfaces_;
  const DeviceAddress& address_;
  std::string netdev_;
  std::string physical_port_;
  bool claimed_ = false;
  Backoff backoff_;
  std::optional<size_t> names_hash_;
  std::vector<size_t> selected_;
  ReadingBuilder builder_;
};

class EthtoolReader : public DeviceReader {
 public:
  EthtoolReader(std::shared_ptr<Interfaces> interfaces, DeviceAddress address)
      : interfaces_(std::move(interfaces)),
        address_(std::move(address)),
        physical_function_(LinkName(address_.sysfs_path + "/device/physfn")) {}

  void Read(const Tick& tick, DeviceReport& report) override {
    // Pauses belong to the physical port, and asking a busy virtual function
    // for them can block in firmware.
    if (!physical_function_.empty() &&
        Exists(address_.sysfs_path + "/device/physfn/infiniband")) {
      return ports_.clear();
    }
    for (const v1::Port& port : report.device().ports()) {
      if (port.link_layer() != "Ethernet") continue;
      const absl::Status status = ReadPort(tick, port, report);
      if (status.ok()) continue;
      report.AddProblem(port.number(), scope::kEthtool, "",
                        absl::StrCat("pauses are not observed",
                                     port.netdev().empty() ? "" : " on ",
                                     port.netdev(), ": ", status.message()));
    }
  }

 private:
  absl::Status ReadPort(const Tick& tick, const v1::Port& port,
                        DeviceReport& report) {
    std::optional<InterfaceReader>& reader = ports_[port.number()];
    if (reader && reader->netdev() != port.netdev()) reader.reset();
    if (port.netdev().empty()) {
      return absl::NotFoundError("gid_attrs/ndevs/0 names no interface");
    }
    // The name is given whatever its namespace, so here it may be another
    // NIC's.
    const std::string own = address_.sysfs_path + "/device/net/";
    if (!Exists(own + port.netdev()) && Exists(own)) {
      reader.reset();
      return absl::NotFoundError(
          "it is in another network namespace, or is stacked on this device");
    }
    if (!reader) {
      reader.emplace(*interfaces_, address_, port, PhysicalPort(port));
    }
    return reader->Read(tick, report);
  }

  // The same for all RDMA ports that share one.
  std::string PhysicalPort(const v1::Port& port) const {
    return physical_function_.empty()
               ? absl::StrCat(address_.network_namespace.inode, "/",
                              port.netdev())
               : absl::StrCat(physical_function_, "/", port.number());
  }

  std::shared_ptr<Interfaces> interfaces_;
  DeviceAddress address_;
  // Empty unless this is a virtual function and the host sees its parent.
  std::string physical_function_;
  std::map<uint32_t, std::optional<InterfaceReader>> ports_;
};

}  // namespace

Source EthtoolSource(absl::Duration patience,
                     std::unique_ptr<Ethtool> ethtool) {
  auto interfaces = std::make_shared<Interfaces>(patience, std::move(ethtool));
  return {.name = "ethtool",
          .scopes = {scope::kEthtool},
          .main_scope = scope::kEthtool,
          .open = [interfaces](const DeviceAddress& address) {
            return std::make_unique<EthtoolReader>(interfaces, address);
          }};
}

}  // namespace rdmascope
