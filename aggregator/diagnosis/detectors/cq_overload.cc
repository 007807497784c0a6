// Kernel completion queues that fill faster than they are polled.

#include "aggregator/diagnosis/detectors/parts.h"
#include "aggregator/diagnosis/detectors/registry.h"
#include "common/protocol.h"

namespace rdmascope {
namespace {

class CqOverload final : public Watcher {
 public:
  struct Settings {
    double share, min_rate;
    Patience patience;
    Slot schedules, reschedules;
  };

  static Kind Describe() {
    return {.name = "cq_overload",
            .title = "Kernel CQ overload",
            .advice =
                "Ask GetTraceSummary for this host's busiest CQs and their "
                "latency, then spread their interrupts over more cores. "
                "User-space polling is not visible here.",
            .source_noun = "module"};
  }

  static Settings Read(Knobs& knobs) {
    return {knobs.Share("reschedule_share", 0.25),
            knobs.Number("min_rate", 100),
            knobs.Wait(absl::Minutes(2), absl::Minutes(5)),
            knobs.Signal("cq_schedules"), knobs.Signal("cq_reschedules")};
  }

  static bool Watches(const Place& place) {
    return place.scope == scope::kCqPolls;
  }

  explicit CqOverload(const Settings& settings) : settings_(settings) {}

  bool Observe(const Place& place) override {
    const double again = place[settings_.reschedules];
    const double share = again < settings_.min_rate
                             ? 0
                             : again / (again + place[settings_.schedules]);
    return alarm_.Observe(
        place.span, {"reschedule_share", "share", share, settings_.share});
  }

  void Report(const Place& place,
              std::vector<Finding>& findings) const override {
    Finding* finding = alarm_.Raise(findings);
    if (finding == nullptr) return;
    const double share = finding->evidence.front().value;
    finding->subject = place.owner.job;
    finding->predicate =
        absl::StrCat("leaves work undone in up to ", Percent(share),
                     " of its passes over the CQs of ",
                     place.owner.job.empty() ? "the kernel" : place.owner.job);
    finding->evidence.push_back(
        {"cq_reschedules", "events/s", place[settings_.reschedules]});
    finding->weight = share;
    finding->users = place.use->users;
    finding->ties = {{"host/" + place.host.host().id()}};
  }

 private:
  const Settings& settings_;
  Alarm alarm_{settings_.patience};
};

}  // namespace

std::unique_ptr<Detector> CqOverloadDetector(Knobs& knobs) {
  return std::make_unique<PlaceDetector<CqOverload>>(knobs);
}

}  // namespace rdmascope
