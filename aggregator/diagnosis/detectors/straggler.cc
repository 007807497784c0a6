// Hosts that move far less RDMA traffic than the rest of their job.

#include <algorithm>
#include <utility>

#include "aggregator/diagnosis/detectors/parts.h"
#include "aggregator/diagnosis/detectors/registry.h"
#include "common/protocol.h"

namespace rdmascope {
namespace {

class Straggler final : public Watcher {
 public:
  struct Settings {
    double share, min_traffic;
    Patience patience;
    Slot tx_bytes, rx_bytes;
  };

  static Kind Describe() {
    return {
        .name = "straggler",
        .title = "Straggler",
        .advice =
            "With no traffic at all, the job has probably fallen back to "
            "TCP on this host: read its NCCL or libfabric log. With little, "
            "look at the host's GPUs, PCIe links and CPU load.",
        .depth = Kind::kOutcome,
        .causes = HostFaults({"cnp_storm", "pfc_storm", "credit_stall",
                              "congestion_control_broken", "transport_distress",
                              "efa_distress", "exhaustion", "leak",
                              "cm_failures", "agent_silent"}),
        .source_noun = "slow host"};
  }

  static Settings Read(Knobs& knobs) {
    return {knobs.Share("share", 0.35), knobs.Number("min_job_traffic", 1e8),
            knobs.Wait(absl::Minutes(5), absl::Minutes(3)),
            knobs.Signal("tx_bytes"), knobs.Signal("rx_bytes")};
  }

  static bool Watches(const Place& place) { return place.scope == kHostPlace; }

  explicit Straggler(const Settings& settings) : settings_(settings) {}

  bool Observe(const Place& place) override {
    // One port that is not known leaves the host's sum unknown.
    double traffic = 0;
    bool counted = false;
    for (const auto& port : place.host.places) {
      if (!port->is_port() || port->port == 0 ||
          port->span.last != place.span.last) {
        continue;
      }
      traffic += (*port)[settings_.tx_bytes] + (*port)[settings_.rx_bytes];
      counted = true;
    }
    if (!counted || place.settling) traffic = kNoValue;
    traffic_ = Smoothed(traffic_, traffic, place.span, absl::Minutes(1));
    // A mean would remember a job that has stalled for several minutes more.
    traffic_ = std::min(traffic_, RecentPeak(place.span.last, traffic));
    if (std::isnan(traffic)) traffic_ = surveyed_ = kNoValue;

    Figure figure{"traffic", "bytes/s", surveyed_};
    if (job_ != nullptr && job_->count >= kMinPeers - 1 &&
        job_->median >= settings_.min_traffic) {
      figure.peers = job_->median;
    }
    // It has caught up only once it is well clear of the threshold.
    figure.threshold =
        (alarm_.firm() ? 1.5 : 1) * settings_.share * figure.peers;
    return alarm_.Observe(
        place.span,
        Sign(alarm_.firm() ? surveyed_ + figure.threshold : surveyed_,
             surveyed_ < figure.threshold),
        figure);
  }

  void Survey(const Place& place, Peers& peers) override {
    const User& user = place.host.MainUser();
    if (user != user_) {
      alarm_.Dismiss();
      traffic_ = kNoValue;  // It was another job's.
    }
    user_ = user;
    surveyed_ = traffic_;
    // Where there are other jobs too, the traffic may be theirs.
    const bool alone =
        std::ranges::all_of(place.host.uses, [&](const auto& use) {
          return std::ranges::all_of(use.second.users, [&](const User& other) {
            return other.job.empty() || other.tenant == kKernelTenant ||
                   other == user;
          });
        });
    job_ = user.job.empty() ? nullptr
                            : peers.Add("traffic\n" + NameOf(user),
                                        alone ? traffic_ : kNoValue);
  }

  void Report(const Place& place,
              std::vector<Finding>& findings) const override {
    Finding* finding = alarm_.Raise(findings);
    if (finding == nullptr) return;
    const Figure& traffic = finding->evidence.front();
    const double share = traffic.value / traffic.peers;
    finding->predicate = absl::StrCat(
        share < 0.01 ? "moves next to no RDMA traffic"
                     : "moves " + BitRate(traffic.value),
        ", while the other hosts of its job move ", BitRate(traffic.peers));
    finding->weight = 1 - share;
    if (!user_.job.empty()) finding->users = {user_};
    TieToJob(place, *finding);
  }

 private:
  // Of the last 90 to 180 seconds.
  double RecentPeak(UnixMs time, double traffic) {
    if (time / 90'000 != period_) {
      period_ = time / 90'000;
      earlier_peak_ = std::exchange(peak_, 0);
    }
    peak_ = std::fmax(peak_, traffic);
    return std::max(peak_, earlier_peak_);
  }

  const Settings& settings_;
  Alarm alarm_{settings_.patience};
  double traffic_ = kNoValue;
  // Collectives come in bursts, so hosts compare only at one moment.
  double surveyed_ = kNoValue;
  int64_t period_ = 0;
  double peak_ = 0;
  double earlier_peak_ = 0;
  User user_;
  std::shared_ptr<const Spread> job_;
};

}  // namespace

std::unique_ptr<Detector> StragglerDetector(Knobs& knobs) {
  return std::make_unique<PlaceDetector<Straggler>>(knobs);
}

}  // namespace rdmascope
