// Hosts with fewer devices than they had, or than their like.

#include <algorithm>

#include "absl/strings/str_join.h"
#include "aggregator/diagnosis/detectors/parts.h"
#include "aggregator/diagnosis/detectors/registry.h"

namespace rdmascope {
namespace {

class DeviceMissing final : public Watcher {
 public:
  struct Settings {
    Patience patience;
    int64_t forget_ms;
  };

  static Kind Describe() {
    return {
        .name = "device_missing",
        .title = "Device missing",
        .advice =
            "Look for the card in lspci, and for its driver's errors in the "
            "kernel log. Keep jobs off the host until it is back.",
        .network = true,
        .causes = HostFaults(),
        .source_noun = "host"};
  }

  static Settings Read(Knobs& knobs) {
    return {knobs.Wait(absl::Minutes(1), absl::Minutes(1)),
            knobs.Ms("forget_after", absl::Hours(24))};
  }

  static bool Watches(const Place& place) { return place.scope == kHostPlace; }

  explicit DeviceMissing(const Settings& settings) : settings_(settings) {}

  // Devices are counted, as names and addresses can change at a boot.
  bool Observe(const Place& place) override {
    const auto& inventory = place.host.inventory;
    if (fullest_ == nullptr ||
        inventory->devices.size() >= fullest_->devices.size() ||
        place.span.last - fullest_time_ > settings_.forget_ms) {
      if (fullest_ != inventory) fullest_ = inventory;
      fullest_time_ = place.span.last;
    }
    if (place.settling && !alarm_.firm()) return false;
    Figure count{.name = "devices",
                 .unit = "devices",
                 .value = static_cast<double>(inventory->devices.size()),
                 .usual = static_cast<double>(fullest_->devices.size())};
    if (peers_ != nullptr && peers_->count >= kMinPeers) {
      count.peers = peers_->lower_quartile;
    }
    count.threshold = std::fmax(count.usual, count.peers);
    std::optional<bool> missing = count.value < count.threshold;
    if (*missing && CannotListDevices(*inventory)) missing.reset();
    return alarm_.Observe(place.span, missing, count);
  }

  void Survey(const Place& place, Peers& peers) override {
    const std::string& type = LabelOf(place.host.host(), "instance_type");
    if (type.empty() || place.settling) return;
    peers_ =
        peers.Add("devices\n" + type,
                  static_cast<double>(place.host.inventory->devices.size()));
  }

  void Report(const Place& place,
              std::vector<Finding>& findings) const override {
    Finding* finding = alarm_.Raise(findings);
    if (finding == nullptr) return;
    const Figure& count = finding->evidence.front();
    std::vector<absl::string_view> lost;
    for (const auto& device : fullest_->devices) {
      if (std::ranges::none_of(place.host.inventory->devices,
                               [&](const auto& present) {
                                 return present->id() == device->id();
                               })) {
        lost.push_back(device->name());
      }
    }
    finding->predicate = absl::StrCat(
        "has ", count.value, " of ", count.threshold, " RDMA devices",
        count.usual < count.threshold ? " that its instance type has" : "",
        lost.empty() ? "" : ": it has lost ", absl::StrJoin(lost, ", "));
    if (count.value < count.usual) finding->severity = v1::SEVERITY_CRITICAL;
    finding->weight = kDeviceWeight + 1;
    TieToHost(place, *finding);
  }

 private:
  // A problem of every device, and of no one source's reach, is the listing's.
  static bool CannotListDevices(const Inventory& inventory) {
    return std::ranges::any_of(inventory.sources, [](const auto& source) {
      return source.source() == "sysfs" &&
             std::ranges::any_of(source.problems(), [](const auto& problem) {
               return problem.device().empty();
             });
    });
  }

  const Settings& settings_;
  Alarm alarm_{settings_.patience};
  std::shared_ptr<const Inventory> fullest_;
  UnixMs fullest_time_ = 0;
  std::shared_ptr<const Spread> peers_;
};

}  // namespace

std::unique_ptr<Detector> DeviceMissingDetector(Knobs& knobs) {
  return std::make_unique<PlaceDetector<DeviceMissing>>(knobs);
}

}  // namespace rdmascope
