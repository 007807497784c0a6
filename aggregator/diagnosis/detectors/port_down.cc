// Ports that are down and should not be.

#include "aggregator/diagnosis/detectors/parts.h"
#include "aggregator/diagnosis/detectors/registry.h"

namespace rdmascope {
namespace {

class PortDown final : public Watcher {
 public:
  struct Settings {
    Patience patience;
    Slot state;
  };

  static Kind Describe() {
    return {.name = "port_down",
            .title = "Port down",
            .advice =
                "Check the cable, the transceiver and the switch port. If a "
                "whole rack is down, start with its switch.",
            .network = true,
            .causes = HostFaults()};
  }

  static Settings Read(Knobs& knobs) {
    return {knobs.Wait(absl::Seconds(90), absl::Minutes(2)),
            knobs.Signal("port_state")};
  }

  static bool Watches(const Place& place) { return place.is_port(); }

  explicit PortDown(const Settings& settings) : settings_(settings) {}

  bool Observe(const Place& place) override {
    const double state = place[settings_.state];
    was_up_ |= state == kPortActive;
    // A port that was never up may simply have no cable.
    const bool expected =
        was_up_ || (peers_ != nullptr && peers_->count >= kMinPeers &&
                    peers_->lower_quartile == 1);
    if (place.settling && !alarm_.firm()) return false;
    return alarm_.Observe(place.span,
                          Sign(state, state != kPortActive && expected),
                          {"port_state", "state", state});
  }

  void Survey(const Place& place, Peers& peers) override {
    if (place.settling || std::isnan(place[settings_.state])) return;
    peers_ = peers.Add("up\n" + Position(place), was_up_);
  }

  void Report(const Place& place,
              std::vector<Finding>& findings) const override {
    Finding* finding = alarm_.Raise(findings);
    if (finding == nullptr) return;
    finding->predicate =
        was_up_ ? "is down" : "is down, and is up on hosts like this one";
    if (was_up_) finding->severity = v1::SEVERITY_CRITICAL;
    finding->weight = kLinkWeight;
    TieToHost(place, *finding);
  }

 private:
  const Settings& settings_;
  Alarm alarm_{settings_.patience};
  bool was_up_ = false;
  std::shared_ptr<const Spread> peers_;
};

}  // namespace

std::unique_ptr<Detector> PortDownDetector(Knobs& knobs) {
  return std::make_unique<PlaceDetector<PortDown>>(knobs);
}

}  // namespace rdmascope
