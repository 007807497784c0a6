// Congestion notifications far above what the port and its like usually have.

#include "aggregator/diagnosis/detectors/parts.h"
#include "aggregator/diagnosis/detectors/registry.h"
#include "aggregator/diagnosis/storm_defaults.h"

namespace rdmascope {
namespace {

class CnpStorm final : public Watcher {
 public:
  struct Settings {
    Bar bar;
    Patience patience;
    Slot sent, received, tx_bytes, timeouts, paused;
  };

  static Kind Describe() {
    return {.name = "cnp_storm",
            .title = "CNP storm",
            .advice =
                "Start with the congested receiver: many senders and one "
                "receiver is an incast, so look at what its job sends there, "
                "then at its link and its switch port.",
            .network = true,
            .depth = Kind::kCongestion,
            .causes = HostFaults({"pfc_storm", "congestion_control_broken"}),
            .critical_hosts = 8,
            .source_noun = "congested receiver",
            .victim_noun = "throttled sender"};
  }

  static Settings Read(Knobs& knobs) {
    return {
        {knobs.Number("min_rate", kCnpBar.floor), knobs.Ratio(kCnpBar.ratio)},
        knobs.Wait(kCnpHold, absl::Minutes(2)),
        knobs.Signal("cnp_sent"),
        knobs.Signal("cnp_received"),
        knobs.Signal("tx_bytes"),
        knobs.Signal("timeouts"),
        knobs.Signal("pause_received_seconds")};
  }

  static bool Watches(const Place& place) { return place.is_port(); }

  explicit CnpStorm(const Settings& settings) : settings_(settings) {}

  bool Observe(const Place& place) override {
    if (place.new_load) {
      for (Alarm* alarm : {&congested_, &throttled_, &touched_}) {
        alarm->Dismiss();
      }
    }
    const Figure sent = sent_.Judge(
        place, settings_.bar, {"cnp_sent", "packets/s", place[settings_.sent]},
        congested_);
    Figure received = received_.Judge(
        place, settings_.bar,
        {"cnp_received", "packets/s", place[settings_.received]}, throttled_);
    bool active = congested_.Observe(place.span, sent);
    active |= throttled_.Observe(place.span, received);
    // Many senders share one receiver's CNPs, so each may get few.
    received.threshold = received_.baseline().Threshold(
        {settings_.bar.floor / 100, 2.25}, place.span.last, kNoValue);
    active |= touched_.Observe(place.span, received);
    WeighHarm(place, active);
    return active;
  }

  void Survey(const Place& place, Peers& peers) override {
    sent_.Survey(place, "cnp_sent", peers);
    received_.Survey(place, "cnp_received", peers);
  }

  void Report(const Place& place,
              std::vector<Finding>& findings) const override {
    if (Finding* finding = congested_.Raise(findings)) {
      Complete(place, "is a congested receiver, sending", *finding);
    }
    Finding* finding = throttled_.firm() || !touched_.firm()
                           ? throttled_.Raise(findings)
                           : touched_.Raise(findings);
    if (finding == nullptr) return;
    finding->role = v1::FINDING_ROLE_VICTIM;
    finding->accessory = finding->episode.firm && !throttled_.firm();
    Complete(place, "is a throttled sender, receiving", *finding);
    if (!(tx_during_ < kHarmfulShare * tx_before_)) return;
    finding->evidence.push_back({.name = "tx_bytes",
                                 .unit = "bytes/s",
                                 .value = tx_during_,
                                 .usual = tx_before_});
    absl::StrAppend(&finding->predicate, ", and sends ",
                    Percent(1 - tx_during_ / tx_before_), " less than before");
    if (Persists(*finding)) finding->severity = v1::SEVERITY_CRITICAL;
  }

 private:
  // A sender that is down to this share of its traffic is hurt.
  static constexpr double kHarmfulShare = 0.7;

  // Two bursts in a row can pass for a short storm, which is no page.
  bool Persists(const Finding& finding) const {
    return finding.episode.last - finding.episode.onset >
           2 * settings_.patience.hold_ms;
  }

  void WeighHarm(const Place& place, bool active) {
    const double tx = place[settings_.tx_bytes];
    if (!active) {
      tx_before_ = Smoothed(tx_before_, tx, place.span, absl::Minutes(5));
      tx_during_ = kNoValue;
      stalled_ = false;
      return;
    }
    tx_during_ = Smoothed(tx_during_, tx, place.span, absl::Minutes(1));
    stalled_ |=
        place[settings_.timeouts] >= 1 || place[settings_.paused] >= 0.05;
  }

  void Complete(const Place& place, absl::string_view part,
                Finding& finding) const {
    const Figure& cnps = finding.evidence.front();
    finding.predicate = absl::StrCat(part, " up to ", Rounded(cnps.value),
                                     " CNPs a second", Usually(cnps));
    finding.weight = finding.episode.mean;
    if (stalled_ && Persists(finding)) finding.severity = v1::SEVERITY_CRITICAL;
    TieCongestion(place, finding);
  }

  const Settings& settings_;
  Norm sent_;
  Norm received_;
  Alarm congested_{settings_.patience};
  Alarm throttled_{settings_.patience};
  Alarm touched_{settings_.patience};
  double tx_before_ = kNoValue;
  double tx_during_ = kNoValue;
  // It has had timeouts or pauses during the episode.
  bool stalled_ = false;
};

}  // namespace

std::unique_ptr<Detector> CnpStormDetector(Knobs& knobs) {
  return std::make_unique<PlaceDetector<CnpStorm>>(knobs);
}

}  // namespace rdmascope
