// Agents that can no longer read what they could, or can read no counters.

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "aggregator/diagnosis/detectors/parts.h"
#include "aggregator/diagnosis/detectors/registry.h"
#include "common/catalog/trace_scopes.h"

namespace rdmascope {
namespace {

// What a source has lost: its name, the device and the scope.
using Loss = std::tuple<std::string, std::string, std::string>;

// By cause. One unreadable counter is no blindness, nor is a probe that rests
// to keep within its budget.
std::map<Loss, std::string> LossesOf(const Inventory& inventory) {
  std::map<Loss, std::string> losses;
  for (const v1::SourceStatus& source : inventory.sources) {
    const bool down = source.state() == v1::SOURCE_STATE_UNAVAILABLE;
    if (down && source.problems().empty()) {
      losses[{source.source(), "", ""}] = "unavailable";
    }
    for (const v1::Problem& problem : source.problems()) {
      if (problem.recovered() || !problem.counter().empty() ||
          (!down && FindTraceScope(problem.scope()) != nullptr)) {
        continue;
      }
      losses[{source.source(), problem.device(), problem.scope()}] =
          problem.cause();
    }
  }
  return losses;
}

class SourceBlind final : public Watcher {
 public:
  struct Settings {
    Patience patience;
  };

  static Kind Describe() {
    return {
        .name = "source_blind",
        .title = "Blind source",
        .advice =
            "Faults on these hosts can go unseen. GetHost gives each problem, "
            "and rdmascope-agent --check on the host says how to fix it.",
        .depth = Kind::kOutcome,
        .causes = {"device_missing", "device_errors"},
        .source_noun = "host"};
  }

  static Settings Read(Knobs& knobs) {
    return {knobs.Wait(absl::Minutes(5), absl::Minutes(2))};
  }

  static bool Watches(const Place& place) { return place.scope == kHostPlace; }

  explicit SourceBlind(const Settings& settings) : settings_(settings) {}

  bool Observe(const Place& place) override {
    if (place.settling && !alarm_.firm()) return false;
    if (place.host.inventory != inventory_) Compare(place.host);
    return alarm_.Observe(place.span, blind_, {});
  }

  void Report(const Place& place,
              std::vector<Finding>& findings) const override {
    Finding* finding = alarm_.Raise(findings);
    if (finding == nullptr) return;
    const auto& [source, device, scope] = loss_;
    finding->evidence.clear();
    finding->predicate =
        absl::StrCat("cannot read ", device.empty() ? "its devices" : device,
                     " through the source ", source, ": ", cause_);
    finding->scope = "source/" + source;
    finding->ties = {{finding->scope}, {"host/" + place.host.host().id()}};
  }

 private:
  // What a host never had, such as the privilege to trace, is how it was set
  // up: answers say so, and nobody need be told. Having no counters is not.
  void Compare(const HostState& host) {
    const auto losses = LossesOf(*host.inventory);
    if (std::exchange(inventory_, host.inventory) == nullptr) {
      for (const auto& [loss, cause] : losses) never_had_.insert(loss);
    }
    // With no device to read, every source works.
    if (!host.inventory->devices.empty()) {
      std::erase_if(never_had_, [&](const Loss& loss) {
        return std::ranges::none_of(losses, [&](const auto& other) {
          return std::get<0>(other.first) == std::get<0>(loss);
        });
      });
    }
    const bool reads_nothing =
        !host.inventory->sources.empty() && host.batch->sets().empty();
    blind_ = false;
    for (const auto& [loss, cause] : losses) {
      if (never_had_.contains(loss) && !reads_nothing) continue;
      blind_ = true;
      loss_ = loss;
      cause_ = cause;
      break;
    }
  }

  const Settings& settings_;
  Alarm alarm_{settings_.patience};
  std::shared_ptr<const Inventory> inventory_;
  std::set<Loss> never_had_;
  bool blind_ = false;
  // The latest.
  Loss loss_;
  std::string cause_;
};

}  // namespace

std::unique_ptr<Detector> SourceBlindDetector(Knobs& knobs) {
  return std::make_unique<PlaceDetector<SourceBlind>>(knobs);
}

}  // namespace rdmascope
