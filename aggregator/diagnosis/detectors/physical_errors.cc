// Links that damage what they carry.

#include "aggregator/diagnosis/detectors/parts.h"
#include "aggregator/diagnosis/detectors/registry.h"

namespace rdmascope {
namespace {

class PhysicalErrors final : public Watcher {
 public:
  struct Settings {
    double min_packets, min_symbols, min_recoveries;
    Patience patience;
    Slot damaged, icrc, symbols, recoveries;
  };

  static Kind Describe() {
    return {.name = "physical_errors",
            .title = "Physical errors",
            .advice =
                "Clean, reseat or replace the cable and its transceivers. "
                "Checksum errors alone can also come from a switch on the way.",
            .network = true,
            .causes = HostFaults()};
  }

  static Settings Read(Knobs& knobs) {
    return {knobs.Number("min_packet_rate", 0.1),
            knobs.Number("min_symbol_rate", 0.1),
            knobs.Number("min_recovery_rate", 0.03),
            knobs.Wait(absl::Minutes(1), absl::Minutes(10)),
            knobs.Signal("physical_errors"),
            knobs.Signal("icrc_errors"),
            knobs.Signal("symbol_errors"),
            knobs.Signal("link_recoveries")};
  }

  static bool Watches(const Place& place) { return place.is_port(); }

  explicit PhysicalErrors(const Settings& settings) : settings_(settings) {}

  bool Observe(const Place& place) override {
    // A link makes errors while it trains.
    if (place.settling && !alarm_.firm()) return false;
    const Settings& s = settings_;
    return alarm_.Observe(
        place.span,
        Worse(Worse({"physical_errors", "packets/s", place[s.damaged],
                     s.min_packets},
                    {"icrc_errors", "packets/s", place[s.icrc], s.min_packets}),
              Worse({"symbol_errors", "errors/s", place[s.symbols],
                     s.min_symbols},
                    {"link_recoveries", "events/s", place[s.recoveries],
                     s.min_recoveries})));
  }

  void Report(const Place& place,
              std::vector<Finding>& findings) const override {
    Finding* finding = alarm_.Raise(findings);
    if (finding == nullptr) return;
    const Figure& worst = finding->evidence.front();
    finding->predicate = absl::StrCat("has up to ", Rounded(worst.value), " ",
                                      worst.name, " a second");
    TieToHost(place, *finding);
  }

 private:
  const Settings& settings_;
  Alarm alarm_{settings_.patience};
};

}  // namespace

std::unique_ptr<Detector> PhysicalErrorsDetector(Knobs& knobs) {
  return std::make_unique<PlaceDetector<PhysicalErrors>>(knobs);
}

}  // namespace rdmascope
