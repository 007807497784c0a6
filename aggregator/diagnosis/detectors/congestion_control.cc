// Congestion that is signalled and not acted on.

#include "aggregator/diagnosis/detectors/parts.h"
#include "aggregator/diagnosis/detectors/registry.h"

namespace rdmascope {
namespace {

class CongestionControl final : public Watcher {
 public:
  struct Settings {
    double min_ignored, min_marked;
    Patience patience;
    Slot ignored, marked, sent;
  };

  static Kind Describe() {
    return {
        .name = "congestion_control_broken",
        .title = "Congestion control is not working",
        .advice =
            "Compare the ECN and DCQCN settings of these ports, for the "
            "priority that RoCE uses, with a healthy host's. Until they are "
            "mended, congestion here ends in pauses or drops.",
        .network = true};
  }

  static Settings Read(Knobs& knobs) {
    return {knobs.Number("min_ignored_rate", 50),
            knobs.Number("min_marked_rate", 100),
            knobs.Wait(absl::Minutes(1), absl::Minutes(10)),
            knobs.Signal("cnp_ignored"),
            knobs.Signal("ecn_marked"),
            knobs.Signal("cnp_sent")};
  }

  static bool Watches(const Place& place) { return place.is_port(); }

  explicit CongestionControl(const Settings& settings) : settings_(settings) {}

  bool Observe(const Place& place) override {
    // One CNP answers many marks, so only none at all is a fault.
    const double sent = place[settings_.sent];
    const double unanswered = sent == 0 ? place[settings_.marked] : 0 * sent;
    return alarm_.Observe(
        place.span,
        Worse({"cnp_ignored", "packets/s", place[settings_.ignored],
               settings_.min_ignored},
              {"ecn_marked", "packets/s", unanswered, settings_.min_marked}));
  }

  void Report(const Place& place,
              std::vector<Finding>& findings) const override {
    Finding* finding = alarm_.Raise(findings);
    if (finding == nullptr) return;
    const Figure& worst = finding->evidence.front();
    finding->predicate =
        worst.name == "cnp_ignored"
            ? absl::StrCat("ignores up to ", Rounded(worst.value),
                           " CNPs a second")
            : absl::StrCat("gets up to ", Rounded(worst.value),
                           " ECN marks a second and sends no CNP");
    finding->weight = worst.value;
    TieToJob(place, *finding);
  }

 private:
  const Settings& settings_;
  Alarm alarm_{settings_.patience};
};

}  // namespace

std::unique_ptr<Detector> CongestionControlDetector(Knobs& knobs) {
  return std::make_unique<PlaceDetector<CongestionControl>>(knobs);
}

}  // namespace rdmascope
