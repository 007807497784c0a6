// Links that keep going down.

#include <algorithm>

#include "aggregator/diagnosis/detectors/parts.h"
#include "aggregator/diagnosis/detectors/registry.h"

namespace rdmascope {
namespace {

class PortFlapping final : public Watcher {
 public:
  struct Settings {
    size_t flaps;
    int64_t within_ms, clear_ms;
    Slot state, link_downs, events;
  };

  static Kind Describe() {
    return {.name = "port_flapping",
            .title = "Link flapping",
            .advice =
                "Reseat or replace the cable and its transceivers. Each flap "
                "can end the jobs that use this port.",
            .network = true,
            .causes = HostFaults()};
  }

  static Settings Read(Knobs& knobs) {
    return {knobs.Count("flaps", 3),
            knobs.Ms("within", absl::Minutes(15)),
            knobs.Ms("clear", absl::Minutes(15)),
            knobs.Signal("port_state"),
            knobs.Signal("link_downs"),
            knobs.Signal("port_down_events")};
  }

  static bool Watches(const Place& place) { return place.is_port(); }

  explicit PortFlapping(const Settings& settings) : settings_(settings) {}

  bool Observe(const Place& place) override {
    const UnixMs now = place.span.last;
    if (episode_.firm && now - episode_.last >= settings_.clear_ms) {
      episode_ = {};
      times_.clear();
    }
    const size_t flaps = CountFlaps(place);
    if (flaps == 0 || place.settling) return episode_.firm;

    if (!episode_.firm) {
      std::erase_if(times_, [&](UnixMs time) {
        return now - time > settings_.within_ms;
      });
      times_.insert(times_.end(), std::min(flaps, settings_.flaps),
                    place.span.first);
      total_ = times_.size() - std::min(flaps, settings_.flaps);
      episode_.onset = times_.front();
      episode_.firm = times_.size() >= settings_.flaps;
    }
    total_ += flaps;
    episode_.last = now;
    return episode_.firm;
  }

  void Report(const Place& place,
              std::vector<Finding>& findings) const override {
    if (!episode_.firm) return;
    Finding& finding = findings.emplace_back();
    finding.episode = episode_;
    finding.predicate = absl::StrCat(
        "went down ", Count(total_, "time"), " in ",
        FormatRoughly(absl::Milliseconds(episode_.last - episode_.onset)));
    finding.evidence = {{"flaps", "events", static_cast<double>(total_),
                         static_cast<double>(settings_.flaps)},
                        {"port_state", "state", place[settings_.state]}};
    finding.weight = kLinkWeight + 1;
    TieToHost(place, finding);
  }

 private:
  // The counters see flaps between readings. Without them, only those that a
  // reading falls in can be seen.
  size_t CountFlaps(const Place& place) {
    const double state = place[settings_.state];
    const bool fell = up_ && state < kPortActive;
    if (!std::isnan(state)) up_ = state == kPortActive;
    const double rate =
        std::fmax(place[settings_.link_downs], place[settings_.events]);
    if (std::isnan(rate)) return fell;
    return std::llround(
        rate * static_cast<double>(place.span.last - place.span.first) / 1000);
  }

  const Settings& settings_;
  bool up_ = false;
  // Of the flaps that may yet make an episode.
  std::vector<UnixMs> times_;
  size_t total_ = 0;
  Episode episode_;
};

}  // namespace

std::unique_ptr<Detector> PortFlappingDetector(Knobs& knobs) {
  return std::make_unique<PlaceDetector<PortFlapping>>(knobs);
}

}  // namespace rdmascope
