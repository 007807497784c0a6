// Links that came up slower than they were, or than their like.

#include "aggregator/diagnosis/detectors/parts.h"
#include "aggregator/diagnosis/detectors/registry.h"

namespace rdmascope {
namespace {

class PortSlow final : public Watcher {
 public:
  struct Settings {
    Patience patience;
    int64_t forget_ms;
    Slot state, rate;
  };

  static Kind Describe() {
    return {.name = "port_slow",
            .title = "Slow link",
            .advice =
                "The link negotiated a lower speed or fewer lanes, and a "
                "collective runs at the pace of its slowest link. Reseat or "
                "replace the cable, and check the switch port's settings.",
            .network = true,
            .causes = HostFaults()};
  }

  static Settings Read(Knobs& knobs) {
    return {knobs.Wait(absl::Minutes(1), absl::Minutes(2)),
            knobs.Ms("forget_after", absl::Hours(24)),
            knobs.Signal("port_state"), knobs.Signal("link_rate")};
  }

  static bool Watches(const Place& place) { return place.is_port(); }

  explicit PortSlow(const Settings& settings) : settings_(settings) {}

  bool Observe(const Place& place) override {
    const double rate = RateOf(place);
    if (rate > 0 && (!(rate < best_) ||
                     place.span.last - best_time_ > settings_.forget_ms)) {
      best_ = rate;
      best_time_ = place.span.last;
    }
    Figure figure{
        .name = "link_rate", .unit = "bytes/s", .value = rate, .usual = best_};
    if (peers_ != nullptr && peers_->count >= kMinPeers) {
      figure.peers = peers_->median;
    }
    figure.threshold = std::fmax(figure.usual, figure.peers);
    return alarm_.Observe(place.span, Sign(rate, rate < figure.threshold),
                          figure);
  }

  void Survey(const Place& place, Peers& peers) override {
    if (std::isnan(RateOf(place))) return;
    peers_ = peers.Add("rate\n" + Position(place), RateOf(place));
  }

  void Report(const Place& place,
              std::vector<Finding>& findings) const override {
    Finding* finding = alarm_.Raise(findings);
    if (finding == nullptr) return;
    const Figure& rate = finding->evidence.front();
    finding->predicate = absl::StrCat(
        "runs at ", BitRate(rate.value),
        rate.usual == rate.threshold ? ", down from " : ", and its like at ",
        BitRate(rate.threshold));
    TieToHost(place, *finding);
  }

 private:
  // A port that is not active gives a rate that means nothing.
  double RateOf(const Place& place) const {
    const double rate = place[settings_.rate];
    return place[settings_.state] == kPortActive && rate > 0 && !place.settling
               ? rate
               : kNoValue;
  }

  const Settings& settings_;
  Alarm alarm_{settings_.patience};
  double best_ = kNoValue;
  UnixMs best_time_ = 0;
  std::shared_ptr<const Spread> peers_;
};

}  // namespace

std::unique_ptr<Detector> PortSlowDetector(Knobs& knobs) {
  return std::make_unique<PlaceDetector<PortSlow>>(knobs);
}

}  // namespace rdmascope
