// Hosts whose clock is wrong.

#include "aggregator/diagnosis/detectors/parts.h"
#include "aggregator/diagnosis/detectors/registry.h"

namespace rdmascope {
namespace {

class ClockSkew final : public Watcher {
 public:
  struct Settings {
    int64_t max_error_ms;
    Patience patience;
  };

  static Kind Describe() {
    return {.name = "clock_skew",
            .title = "Wrong clock",
            .advice =
                "Detectors allow for it, but history goes by each host's own "
                "clock. Check time synchronisation on these hosts or, if it is "
                "all of them, on the aggregator.",
            .source_noun = "host"};
  }

  static Settings Read(Knobs& knobs) {
    return {knobs.Ms("max_error", absl::Seconds(30), absl::Seconds(10)),
            knobs.Wait(absl::Minutes(10), absl::Minutes(2))};
  }

  static bool Watches(const Place& place) { return place.scope == kHostPlace; }

  explicit ClockSkew(const Settings& settings) : settings_(settings) {}

  bool Observe(const Place& place) override {
    const int64_t error_ms = place.host.clock_error_ms;
    return alarm_.Observe(
        place.span, std::abs(error_ms) >= settings_.max_error_ms,
        {"clock_error", "seconds", static_cast<double>(error_ms) / 1000});
  }

  void Report(const Place& /*place*/,
              std::vector<Finding>& findings) const override {
    Finding* finding = alarm_.Raise(findings);
    if (finding == nullptr) return;
    const double seconds = finding->evidence.front().value;
    finding->predicate = absl::StrCat(
        "has a clock that is ", FormatRoughly(absl::Seconds(std::abs(seconds))),
        seconds > 0 ? " ahead" : " behind");
    finding->severity = v1::SEVERITY_INFO;
    finding->weight = std::abs(seconds);
    finding->scope = "fleet";
    finding->users.emplace();
  }

 private:
  const Settings& settings_;
  Alarm alarm_{settings_.patience};
};

}  // namespace

std::unique_ptr<Detector> ClockSkewDetector(Knobs& knobs) {
  return std::make_unique<PlaceDetector<ClockSkew>>(knobs);
}

}  // namespace rdmascope
