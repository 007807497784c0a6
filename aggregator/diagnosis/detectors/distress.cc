// Transports that lose packets or peers. EFA shows nothing else of its network,
// and counts differently, so it has a kind and settings of its own.

#include <algorithm>

#include "aggregator/diagnosis/detectors/parts.h"
#include "aggregator/diagnosis/detectors/registry.h"

namespace rdmascope {
namespace {

// One way in which a transport shows distress.
struct Symptom {
  absl::string_view signal;
  // Completes "has up to 12 ...".
  absl::string_view noun;
  Bar bar;
  Slot slot;
  // If set, the figure is a share of these packets, where they are counted.
  std::optional<Slot> packets;
  // It means that work has failed, and not only slowed.
  bool fatal = false;
};

class Distress final : public Watcher {
 public:
  struct Settings {
    std::vector<Symptom> signs;
    Patience patience;
  };

  explicit Distress(const Settings& settings)
      : settings_(settings),
        norms_(settings.signs.size()),
        recent_packets_(settings.signs.size(), kNoValue) {}

  bool Observe(const Place& place) override {
    if (place.new_load) alarm_.Dismiss();
    Figure worst;
    for (size_t i = 0; i < norms_.size(); ++i) {
      const Symptom& sign = settings_.signs[i];
      Figure figure{sign.signal, "events/s", place[sign.slot]};
      if (std::isnan(figure.value)) continue;
      if (sign.packets) {
        counts_packets_ |= place[*sign.packets] >= 0;
        if (counts_packets_ && std::isnan(place[*sign.packets])) continue;
        // A few losses on an idle port are no large share of anything, and a
        // lull in the traffic makes steady losses no worse.
        const double packets = std::fmax(place[*sign.packets], kFewPackets);
        double& recent = recent_packets_[i];
        recent = Smoothed(recent, packets, place.span, kLull);
        const bool by_lull = figure.value >= sign.bar.floor * packets &&
                             figure.value < sign.bar.floor * recent;
        if (by_lull && !alarm_.firm()) continue;
        figure.value /= packets;
        figure.unit = kShare;
      }
      worst = Worse(worst, norms_[i].Judge(place, sign.bar, figure, alarm_));
    }
    return alarm_.Observe(place.span, worst);
  }

  void Survey(const Place& place, Peers& peers) override {
    for (size_t i = 0; i < norms_.size(); ++i) {
      norms_[i].Survey(place, settings_.signs[i].signal, peers);
    }
  }

  void Report(const Place& place,
              std::vector<Finding>& findings) const override {
    Finding* finding = alarm_.Raise(findings);
    if (finding == nullptr) return;
    const Figure& worst = finding->evidence.front();
    const Symptom& sign =
        *std::ranges::find(settings_.signs, worst.name, &Symptom::signal);
    finding->predicate =
        sign.packets ? absl::StrCat("has ", sign.noun, " for up to ",
                                    Percent(worst.value), " of its packets")
                     : absl::StrCat("has up to ", Rounded(worst.value), " ",
                                    sign.noun, " a second", Usually(worst));
    finding->weight = worst.value / sign.bar.floor;
    if (sign.fatal) finding->severity = v1::SEVERITY_CRITICAL;
    if (sign.packets) {
      finding->evidence.push_back({sign.signal, "events/s", place[sign.slot]});
    }
    TieToJob(place, *finding);
  }

 private:
  static constexpr double kFewPackets = 50'000;
  static constexpr absl::Duration kLull = absl::Minutes(5);
  static constexpr absl::string_view kShare = "share of packets";

  const Settings& settings_;
  // For each sign.
  std::vector<Norm> norms_;
  std::vector<double> recent_packets_;
  bool counts_packets_ = false;
  Alarm alarm_{settings_.patience};
};

class DistressDetector final : public Detector {
 public:
  DistressDetector(bool efa, Knobs& knobs) : efa_(efa) {
    const double ratio = knobs.Ratio(4);
    const auto add = [&](absl::string_view signal, absl::string_view noun,
                         double floor) -> Symptom& {
      return settings_.signs.emplace_back(signal, noun, Bar{floor, ratio},
                                          knobs.Signal(signal));
    };
    // EFA's transport sprays packets over many paths, and resends freely.
    const double share = knobs.Share("min_loss_share", efa ? 1e-3 : 1e-4);
    const Slot sent = knobs.Signal("tx_packets");
    const Slot received = knobs.Signal("rx_packets");
    add("retransmits", "retransmissions", share).packets = sent;
    add("rx_drops", "drops", share).packets = received;
    add("timeouts", "timeouts", knobs.Number("min_timeout_rate", efa ? 10 : 2));
    const double failures = knobs.Number("min_failure_rate", 0.03);
    if (efa) {
      add("unresponsive_peers", "unresponsive peers", failures).fatal = true;
      add("impaired_peers", "impaired paths", failures);
    } else {
      add("sequence_naks", "reported gaps", share).packets = sent;
      add("out_of_sequence", "gaps", share).packets = received;
      add("retries_exceeded", "QPs out of retries", failures).fatal = true;
    }
    settings_.patience = knobs.Wait(absl::Seconds(90), absl::Minutes(5));
    kind = {
        .name = efa ? "efa_distress" : "transport_distress",
        .title = efa ? "EFA distress" : "Transport distress",
        .advice =
            efa ? "If the other hosts point at one, replace that instance. "
                  "Otherwise check that the security group lets in all "
                  "traffic from itself, and that all hosts are in one zone."
                : "Packets are being lost. Start with the worst port's cable "
                  "and switch port, then check that PFC and ECN are set for "
                  "RoCE's priority all along the path.",
        .network = true,
        .depth = Kind::kTransport,
        .causes = HostFaults({"cnp_storm", "pfc_storm", "credit_stall",
                              "congestion_control_broken", "agent_silent"}),
        .critical_hosts = 5};
  }

  std::unique_ptr<Watcher> Watch(const Place& place) const override {
    if (!place.is_port() || (place.device->driver() == "efa") != efa_) {
      return nullptr;
    }
    return std::make_unique<Distress>(settings_);
  }

 private:
  const bool efa_;
  Distress::Settings settings_;
};

}  // namespace

std::unique_ptr<Detector> TransportDistressDetector(Knobs& knobs) {
  return std::make_unique<DistressDetector>(/*efa=*/false, knobs);
}

std::unique_ptr<Detector> EfaDistressDetector(Knobs& knobs) {
  return std::make_unique<DistressDetector>(/*efa=*/true, knobs);
}

}  // namespace rdmascope
