// Ports that pause their switch, and ports that are paused.

#include <algorithm>

#include "aggregator/diagnosis/detectors/parts.h"
#include "aggregator/diagnosis/detectors/registry.h"

namespace rdmascope {
namespace {

class PfcStorm final : public Watcher {
 public:
  struct Settings {
    double share, min_frames;
    Patience patience;
    Slot sent, received, sent_frames, rx_bytes, link_rate;
  };

  static Kind Describe() {
    return {
        .name = "pfc_storm",
        .title = "PFC storm",
        .advice =
            "A port that sends pauses and takes in nothing is stuck: shut "
            "its switch port or reset its card. Ports that pause under load "
            "cannot drain their buffers: look at PCIe, memory and what "
            "changed in the job.",
        .network = true,
        .depth = Kind::kCongestion,
        .causes = HostFaults({"cnp_storm", "congestion_control_broken"}),
        .critical_hosts = 8,
        .source_noun = "pausing port",
        .victim_noun = "paused port"};
  }

  static Settings Read(Knobs& knobs) {
    return {knobs.Share("paused_share", 0.2),
            knobs.Number("min_idle_frame_rate", 1000),
            knobs.Wait(absl::Seconds(30), absl::Minutes(2)),
            knobs.Signal("pause_sent_seconds"),
            knobs.Signal("pause_received_seconds"),
            knobs.Signal("pause_sent"),
            knobs.Signal("rx_bytes"),
            knobs.Signal("link_rate")};
  }

  static bool Watches(const Place& place) { return place.is_port(); }

  explicit PfcStorm(const Settings& settings) : settings_(settings) {}

  bool Observe(const Place& place) override {
    const bool idle =
        place[settings_.rx_bytes] < kIdleShare * place[settings_.link_rate];
    Figure sent{"pause_sent_seconds", "seconds/s", place[settings_.sent],
                settings_.share};
    // How long a frame pauses depends on the link's speed, so frames count only
    // where the driver gives no time, and only with no traffic to explain them.
    if (std::isnan(sent.value)) {
      sent = {"pause_sent", "frames/s", idle * place[settings_.sent_frames],
              settings_.min_frames};
    }
    if (sent.value >= sent.threshold) stuck_ = idle;
    const Figure received{"pause_received_seconds", "seconds/s",
                          place[settings_.received], settings_.share};
    bool active = pausing_.Observe(place.span, sent);
    active |= paused_.Observe(place.span, received);
    return active;
  }

  void Report(const Place& place,
              std::vector<Finding>& findings) const override {
    if (Finding* finding = pausing_.Raise(findings)) {
      const Figure& worst = finding->evidence.front();
      finding->predicate = absl::StrCat(
          worst.name == "pause_sent"
              ? absl::StrCat("sends up to ", Rounded(worst.value),
                             " pauses a second")
              : absl::StrCat("pauses its switch for ", OfTheTime(worst)),
          stuck_ ? " while it takes in next to nothing" : "");
      finding->weight = finding->episode.mean / worst.threshold;
      if (stuck_) {
        finding->depth = Kind::kCause;
        finding->severity = v1::SEVERITY_CRITICAL;
      }
      TieCongestion(place, *finding);
    }
    if (Finding* finding = paused_.Raise(findings)) {
      finding->role = v1::FINDING_ROLE_VICTIM;
      finding->predicate =
          "is paused for " + OfTheTime(finding->evidence.front());
      finding->weight = finding->episode.mean / settings_.share;
      // Two bursts in a row can pass for a short storm, which is no page.
      const Episode& episode = finding->episode;
      if (episode.last - episode.onset > 2 * settings_.patience.hold_ms) {
        finding->severity = v1::SEVERITY_CRITICAL;
      }
      TieCongestion(place, *finding);
    }
  }

 private:
  static constexpr double kIdleShare = 0.05;

  // Paused time is summed over priorities, so it can exceed the time.
  static std::string OfTheTime(const Figure& figure) {
    return absl::StrCat("up to ", Percent(std::min(figure.value, 1.0)),
                        " of the time");
  }

  const Settings& settings_;
  Alarm pausing_{settings_.patience};
  Alarm paused_{settings_.patience};
  bool stuck_ = false;
};

}  // namespace

std::unique_ptr<Detector> PfcStormDetector(Knobs& knobs) {
  return std::make_unique<PlaceDetector<PfcStorm>>(knobs);
}

}  // namespace rdmascope
