#include "agent/sources/bpf/ah/ah_source.h"

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/sources/backoff.h"
#include "agent/sources/bpf/ah/ah_calls.h"
#include "agent/sources/bpf/ah/ah_probes.h"
#include "agent/sources/bpf/ah/ah_tally.h"
#include "agent/sources/bpf/bpf_object.h"
#include "agent/sources/os/files.h"
#include "common/protocol.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

// The kernel's PROC_PID_INIT_INO.
constexpr uint64_t kHostPidNamespace = 0xEFFFFFFC;

std::string PinFolder(const std::string& pin_dir) {
  return absl::StrCat(pin_dir, "/", kAhSourceName);
}

std::set<uint32_t> EfaDevices(const HostTick& tick) {
  std::set<uint32_t> indexes;
  for (const TracedDevice& device : tick.devices) {
    if (LinkName(device.address.sysfs_path + "/device/driver") == "efa") {
      indexes.insert(device.index);
    }
  }
  return indexes;
}

class AhReader : public HostReader {
 public:
  AhReader(AhOptions options, OwnerLookup look_up, bool once)
      : options_(std::move(options)),
        look_up_(std::move(look_up)),
        once_(once) {
    if (once_) options_.pin_dir.clear();
  }

  absl::Status Read(const HostTick& tick, HostFindings& findings) override {
    RETURN_IF_ERROR(CheckCanTrace());
    if (InodeOf("/proc/self/ns/pid") != kHostPidNamespace) {
      return absl::FailedPreconditionError(
          "counting AHs exactly needs the host's pid namespace");
    }
    LockPins();
    std::set<uint32_t> efa_devices = EfaDevices(tick);
    const AhProbes::Plan plan = {
        .capacity = options_.capacity,
        .follow_events = !once_,
        .has_uverbs = Exists("/sys/class/infiniband_verbs"),
        .has_efa_device = !efa_devices.empty(),
        .pinned = pins_.has_value(),
        .module_stamps = ModuleStamps(AhProbes::Modules())};
    const bool outdated = !probes_ || probes_->plan() != plan;
    if (outdated) {
      RETURN_IF_ERROR(starting_.Try(tick.monotonic_time,
                                    [&] { return Start(plan, tick); }));
    }
    if (!pinning_.ok()) {
      findings.AddProblem(
          std::nullopt, scope::kTracing, "",
          absl::StrCat("nothing is pinned, so AHs' ages and calls will not "
                       "outlast this agent: ",
                       pinning_.message()),
          /*recovered=*/true);
    }
    if (!probes_->sees_efa()) {
      for (const uint32_t device : std::exchange(efa_devices, {})) {
        findings.AddProblem(device, scope::kResources, "ah_slots",
                            "the efa module was built without BTF");
      }
    }

    const bool census_due = tick.census_due || outdated;
    AhTally tally(tick.now());
    if (census_due) {
      exact_ahs_.clear();
      census_ = probes_->VisitLiveAhs(
          tick.now(), [&](const live_ah& ah) { tally.Add(ah); });
    }
    // Calls are read second, so that they include each live AH's create.
    if (!once_) {
      RETURN_IF_ERROR(calls_->Report(*probes_, tick, efa_devices, findings));
      if (census_due) calls_->AddTo(tally, probes_->maps());
    }
    if (!census_.ok()) {
      findings.AddProblem(
          std::nullopt, scope::kResources, "ah",
          absl::StrCat("not counted exactly: ", census_.message()),
          /*recovered=*/true);
    } else if (census_due) {
      for (const TracedDevice& device : tick.devices) {
        exact_ahs_[device.index] = std::make_shared<ResourceCensus>(
            tally.Census({.device = device.index,
                          .with_slots = efa_devices.contains(device.index),
                          .with_history = !once_},
                         look_up_));
      }
    }
    findings.exact_ahs = exact_ahs_;
    return absl::OkStatus();
  }

  // With no device there is no AH to remember, and the modules may be unloaded.
  void Retire() override {
    pins_.reset();
    UnpinAhSource(options_.pin_dir).IgnoreError();
  }

 private:
  // Tracing works without pins too, and takes them over when they become free.
  void LockPins() {
    if (pins_ || gave_up_pins_ || options_.pin_dir.empty()) return;
    absl::StatusOr<Pins> pins = Pins::Lock(PinFolder(options_.pin_dir));
    pinning_ = pins.status();
    if (pins.ok()) pins_ = *std::move(pins);
  }

  // Gives up the pins if the programs start only without them.
  absl::StatusOr<AhProbes> StartProbes(AhProbes::Plan plan,
                                       const HostTick& tick) {
    const AhProbes* previous = probes_ ? &*probes_ : nullptr;
    absl::StatusOr<AhProbes> first =
        AhProbes::Start(plan, pins_ ? &*pins_ : nullptr, previous, tick.now);
    if (first.ok() || !pins_) return first;
    plan.pinned = false;
    absl::StatusOr<AhProbes> unpinned =
        AhProbes::Start(plan, nullptr, previous, tick.now);
    if (!unpinned.ok()) return first;
    pins_->RemoveAllBut({}).IgnoreError();
    pins_.reset();
    gave_up_pins_ = true;
    pinning_ = first.status();
    return unpinned;
  }

  absl::Status Start(const AhProbes::Plan& plan, const HostTick& tick) {
    absl::StatusOr<AhProbes> probes = StartProbes(plan, tick);
    // The old programs would be wrong for the plan, and hold their modules.
    probes_.reset();
    if (!probes.ok()) {
      pins_.reset();
      return probes.status();
    }
    if (!calls_ || !calls_->Follow(*probes)) {
      ASSIGN_OR_RETURN(calls_, AhCalls::Resume(*probes, look_up_));
    }
    probes_ = *std::move(probes);
    return absl::OkStatus();
  }

  AhOptions options_;
  OwnerLookup look_up_;
  bool once_;
  std::optional<Pins> pins_;
  // Why nothing is pinned, if something should be.
  absl::Status pinning_;
  bool gave_up_pins_ = false;
  Backoff starting_;
  std::optional<AhProbes> probes_;
  std::optional<AhCalls> calls_;
  // How the last census went.
  absl::Status census_;
  std::map<uint32_t, std::shared_ptr<const ResourceCensus>> exact_ahs_;
};

}  // namespace

Source AhSource(AhOptions options, OwnerLookup look_up, bool once) {
  return {.name = kAhSourceName,
          .scopes = {scope::kAhCalls, scope::kAhErrors, scope::kTracing},
          .open_host = [options = std::move(options),
                        look_up = std::move(look_up), once] {
            return std::make_unique<AhReader>(options, look_up, once);
          }};
}

absl::Status UnpinAhSource(const std::string& pin_dir) {
  return pin_dir.empty() ? absl::OkStatus() : Pins::Remove(PinFolder(pin_dir));
}

}  // namespace rdmascope
