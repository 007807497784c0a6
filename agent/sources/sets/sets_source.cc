#include "agent/sources/sets/sets_source.h"

#include <map>
#include <memory>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "agent/sources/sets/port_reader.h"
#include "common/protocol.h"
#include "common/small_file.h"
#include "common/status_macros.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

// Outlives the source if a device hangs.
struct Shared {
  std::vector<CounterSetConfig> sets;
  std::unique_ptr<Ledger> ledger;
  ProcessLookup look_up;
};

bool Covers(const CounterSetConfig& set, const v1::Device& device) {
  return set.Matches(device.name()) || set.Matches(device.pci_address());
}

bool HasPort(const v1::Device& device, uint32_t number) {
  return absl::c_any_of(device.ports(), [&](const v1::Port& port) {
    return port.number() == number;
  });
}

std::vector<v1::Problem> SetsWithoutDevice(
    const std::vector<CounterSetConfig>& sets,
    std::span<const DeviceSnapshot> devices) {
  std::vector<v1::Problem> problems;
  for (const CounterSetConfig& set : sets) {
    if (absl::c_any_of(devices, [&](const DeviceSnapshot& each) {
          return Covers(set, each.device);
        })) {
      continue;
    }
    v1::Problem& problem = problems.emplace_back();
    problem.set_scope(set.scope());
    problem.set_cause("no device matches " +
                      absl::StrJoin(set.devices, " or "));
  }
  return problems;
}

class SetsReader : public DeviceReader {
 public:
  SetsReader(std::shared_ptr<Shared> shared, DeviceAddress address)
      : shared_(std::move(shared)), address_(std::move(address)) {}

  ~SetsReader() override {
    for (const auto& [port, reader] : ports_) {
      // A device that was only renamed or moved is not found. Its next reader
      // takes over.
      const absl::Status undone = Undo(port);
      if (undone.ok() || absl::IsNotFound(undone)) continue;
      spdlog::warn("{} port {}: counter settings are not undone: {}",
                   address_.name, port, std::string(undone.message()));
    }
  }

  void Read(const Tick& tick, DeviceReport& report) override {
    // A missing folder holds no claims, and fails only the points that need it.
    if (const absl::Status acquired = shared_->ledger->Acquire();
        !acquired.ok() && !absl::IsNotFound(acquired)) {
      return report.Fail(acquired.message());
    }
    if (!node_guid_) Plan(report.device());
    for (const CounterSetConfig* set : sets_) {
      if (HasPort(report.device(), set->port)) continue;
      report.AddProblem(0, set->scope(), "",
                        absl::StrCat("the device has no port ", set->port));
    }
    for (auto& [port, reader] : ports_) {
      if (!HasPort(report.device(), port)) continue;
      absl::StatusOr<Nldev> nldev = Connect();
      absl::StatusOr<PortSettings> settings = SettingsOf(nldev, port);
      reader.Read(tick, settings, report);
    }
  }

 private:
  void Plan(const v1::Device& device) {
    node_guid_ = device.node_guid();
    const auto reader = [&](uint32_t port) -> PortReader& {
      return ports_.try_emplace(port, address_, port, shared_->look_up)
          .first->second;
    };
    for (const CounterSetConfig& set : shared_->sets) {
      if (!Covers(set, device)) continue;
      sets_.push_back(&set);
      for (const SamplingPoint& point : set.points) reader(set.port).Add(point);
    }
    for (const Ledger::Key& key : shared_->ledger->Keys()) {
      if (key.node_guid == node_guid_) reader(key.port);
    }
  }

  // Anew for each use, as a dump that never ends spoils its socket.
  absl::StatusOr<Nldev> Connect() const {
    return Nldev::Open(ConnectNetlink, address_, *node_guid_);
  }

  absl::StatusOr<PortSettings> SettingsOf(absl::StatusOr<Nldev>& nldev,
                                          uint32_t port) const {
    RETURN_IF_ERROR(nldev.status());
    return PortSettings(*nldev, *shared_->ledger,
                        {*node_guid_, nldev->index(), port});
  }

  absl::Status Undo(uint32_t port) const {
    absl::StatusOr<Nldev> nldev = Connect();
    ASSIGN_OR_RETURN(PortSettings settings, SettingsOf(nldev, port));
    return settings.ReleaseAllBut({});
  }

  std::shared_ptr<Shared> shared_;
  DeviceAddress address_;
  // Unset until the first read.
  std::optional<std::string> node_guid_;
  std::vector<const CounterSetConfig*> sets_;
  std::map<uint32_t, PortReader> ports_;
};

// Flow rules end with the process, and other settings do not.
bool OutlivesProcess(const CounterSetConfig& set) {
  return absl::c_any_of(set.points, [](const SamplingPoint& point) {
    return point.flows.empty();
  });
}

}  // namespace

std::optional<Source> SetsSource(std::vector<CounterSetConfig> sets,
                                 const std::string& state_dir,
                                 ProcessLookup look_up) {
  auto ledger = std::make_unique<Ledger>(
      state_dir, ReadTrimmedOrEmpty("/proc/sys/kernel/random/boot_id"));
  if (sets.empty() && ledger->Keys().empty()) return std::nullopt;
  if (state_dir.empty() && absl::c_any_of(sets, OutlivesProcess)) {
    spdlog::warn(
        "without --state_dir, the settings that counter sets make stay on the "
        "devices if the agent is killed");
  }

  // The bare prefix is the scope of what is left to undo, which no query needs.
  Source source{.name = kSetsSource, .scopes = {scope::kSetPrefix}};
  for (const CounterSetConfig& set : sets) source.scopes.push_back(set.scope());
  const auto shared = std::make_shared<Shared>(
      Shared{std::move(sets), std::move(ledger), std::move(look_up)});
  source.open = [shared](const DeviceAddress& address) {
    return std::make_unique<SetsReader>(shared, address);
  };
  source.review = [shared](std::span<const DeviceSnapshot> devices) {
    return SetsWithoutDevice(shared->sets, devices);
  };
  return source;
}

}  // namespace rdmascope
