// InfiniBand ports that have data to send and no credit to send it with.

#include "aggregator/diagnosis/detectors/parts.h"
#include "aggregator/diagnosis/detectors/registry.h"

namespace rdmascope {
namespace {

class CreditStall final : public Watcher {
 public:
  struct Settings {
    Bar bar;
    Patience patience;
    Slot wait;
  };

  static Kind Describe() {
    return {.name = "credit_stall",
            .title = "Credit stall",
            .advice =
                "These ports wait for the fabric. Look for a slow receiver "
                "among their job's hosts, and for a degraded or oversubscribed "
                "link above them.",
            .network = true,
            .depth = Kind::kCongestion,
            .causes = HostFaults(),
            .critical_hosts = 5,
            .victim_noun = "stalled port"};
  }

  static Settings Read(Knobs& knobs) {
    return {{knobs.Number("min_rate", 500'000), knobs.Ratio(4)},
            knobs.Wait(absl::Minutes(1), absl::Minutes(5)),
            knobs.Signal("xmit_wait")};
  }

  static bool Watches(const Place& place) { return place.is_port(); }

  explicit CreditStall(const Settings& settings) : settings_(settings) {}

  bool Observe(const Place& place) override {
    if (place.new_load) alarm_.Dismiss();
    return alarm_.Observe(
        place.span,
        norm_.Judge(place, settings_.bar,
                    {"xmit_wait", "ticks/s", place[settings_.wait]}, alarm_));
  }

  void Survey(const Place& place, Peers& peers) override {
    norm_.Survey(place, "xmit_wait", peers);
  }

  void Report(const Place& place,
              std::vector<Finding>& findings) const override {
    Finding* finding = alarm_.Raise(findings);
    if (finding == nullptr) return;
    const Figure& worst = finding->evidence.front();
    finding->role = v1::FINDING_ROLE_VICTIM;
    finding->predicate =
        absl::StrCat("waits for credit for up to ", Rounded(worst.value),
                     " ticks a second", Usually(worst));
    finding->weight = finding->episode.mean;
    TieToJob(place, *finding);
  }

 private:
  const Settings& settings_;
  Norm norm_;
  Alarm alarm_{settings_.patience};
};

}  // namespace

std::unique_ptr<Detector> CreditStallDetector(Knobs& knobs) {
  return std::make_unique<PlaceDetector<CreditStall>>(knobs);
}

}  // namespace rdmascope
