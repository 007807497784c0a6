// Connections that keep failing, and the peer that they fail to reach.

#include <algorithm>
#include <map>

#include "aggregator/diagnosis/detectors/parts.h"
#include "aggregator/diagnosis/detectors/registry.h"
#include "common/protocol.h"

namespace rdmascope {
namespace {

class CmFailures final : public Watcher {
 public:
  struct Settings {
    double min_rate, lone_rate;
    size_t hosts;
    Patience patience;
    Slot failures;
  };

  static Kind Describe() {
    return {.name = "cm_failures",
            .title = "Connections failing",
            .advice =
                "GetTraceSummary gives the reasons. Rejects mean that the peer "
                "is up and its service is not listening; timeouts, that the "
                "peer or the path to it is down.",
            .network = true,
            .depth = Kind::kOutcome,
            .causes = HostFaults({"agent_silent", "pfc_storm", "exhaustion"}),
            .critical_hosts = 6,
            .source_noun = "unreachable peer",
            .victim_noun = "caller"};
  }

  static Settings Read(Knobs& knobs) {
    return {knobs.Number("min_rate", 0.03), knobs.Number("lone_rate", 5),
            knobs.Count("hosts", 3),
            knobs.Wait(absl::Minutes(3), absl::Minutes(3)),
            knobs.Signal("cm_peer_failures")};
  }

  static bool Watches(const Place& place) {
    return place.scope == scope::kCmPeers;
  }

  explicit CmFailures(const Settings& settings) : settings_(settings) {}

  bool Observe(const Place& place) override {
    return alarm_.Observe(place.span,
                          {"cm_peer_failures", "connections/s",
                           place[settings_.failures], settings_.min_rate});
  }

  void Report(const Place& place,
              std::vector<Finding>& findings) const override {
    Finding* finding = alarm_.Raise(findings);
    if (finding == nullptr) return;
    const double rate = finding->episode.mean;
    finding->role = v1::FINDING_ROLE_VICTIM;
    finding->subject = place.instance;
    finding->predicate =
        absl::StrCat("fails to connect to ", place.instance, " ",
                     Rounded(60 * rate), " times a minute");
    finding->weight = rate;
    finding->quorum = rate >= settings_.lone_rate ? 1 : settings_.hosts;
    finding->scope = "peer/" + place.instance;
    finding->ties = {{finding->scope}};
  }

 private:
  const Settings& settings_;
  Alarm alarm_{settings_.patience};
};

bool HasAddress(const HostState& host, const std::string& address) {
  for (const auto& device : host.inventory->devices) {
    for (const v1::Port& port : device->ports()) {
      if (std::ranges::count(port.addresses(), address) > 0) return true;
    }
  }
  return false;
}

// Adds the host behind each address, as the source.
class CmDetector final : public PlaceDetector<CmFailures> {
 public:
  using PlaceDetector::PlaceDetector;

  void Review(const Fleet& fleet,
              std::vector<Finding>& findings) const override {
    std::map<std::string, Episode> failing;
    for (const Finding& finding : findings) {
      if (finding.kind != &kind || !finding.episode.firm) continue;
      Episode& all =
          failing.try_emplace(finding.subject, finding.episode).first->second;
      all.onset = std::min(all.onset, finding.episode.onset);
      all.last = std::max(all.last, finding.episode.last);
    }
    for (const auto& [address, episode] : failing) {
      // Addresses are reused, so it is the host that had it last.
      const HostState* owner = nullptr;
      for (const auto& [id, host] : fleet.hosts) {
        if (host.inventory != nullptr && HasAddress(host, address) &&
            (owner == nullptr || host.time > owner->time)) {
          owner = &host;
        }
      }
      if (owner == nullptr) continue;
      findings.push_back({.kind = &kind,
                          .place = owner->places.front().get(),
                          .episode = episode,
                          .subject = address,
                          .predicate = "cannot be connected to at " + address,
                          .ties = {{"peer/" + address}},
                          .scope = "peer/" + address,
                          .accessory = true});
    }
  }
};

}  // namespace

std::unique_ptr<Detector> CmFailuresDetector(Knobs& knobs) {
  return std::make_unique<CmDetector>(knobs);
}

}  // namespace rdmascope
