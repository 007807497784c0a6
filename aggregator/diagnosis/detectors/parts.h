// What most detectors are made of.

#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_DETECTORS_PARTS_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_DETECTORS_PARTS_H_

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/strings/str_cat.h"
#include "aggregator/diagnosis/detectors/knobs.h"
#include "aggregator/diagnosis/watch/detector.h"
#include "aggregator/query/wording.h"

namespace rdmascope {

// The one that is furthest over its threshold, of those that are known.
inline const Figure& Worse(const Figure& a ABSL_ATTRIBUTE_LIFETIME_BOUND,
                           const Figure& b ABSL_ATTRIBUTE_LIFETIME_BOUND) {
  return std::isnan(a.value) || b.value * a.threshold > a.value * b.threshold
             ? b
             : a;
}

// An episode of one or more figures, with the worst that they have been.
class Alarm {
 public:
  explicit Alarm(Patience patience) : tracker_(patience) {}

  // For a figure that is a fault from its threshold on. Returns whether there
  // is an episode.
  bool Observe(TimeRange span, const Figure& figure) {
    tracker_.Observe(span, figure.value, figure.threshold);
    return Keep(figure, worst_ && &Worse(*worst_, figure) == &figure);
  }

  // For a state: it must be `faulty` without a break for the hold time. The
  // latest such `figure` is the evidence.
  bool Observe(TimeRange span, std::optional<bool> faulty,
               const Figure& figure) {
    tracker_.Observe(span, faulty ? *faulty : kNoValue, 1);
    return Keep(figure, faulty == true);
  }

  void Dismiss() { tracker_.Dismiss(); }
  bool firm() const { return tracker_.firm(); }
  const Episode* episode() const { return tracker_.current(); }

  // Adds a finding with the episode and its figure, if there is an episode.
  Finding* Raise(std::vector<Finding>& findings) const;

 private:
  bool Keep(const Figure& figure, bool worse);

  EpisodeTracker tracker_;
  std::unique_ptr<Figure> worst_;
};

// One figure of one port, held against its own past and its peers.
class Norm {
 public:
  // Fills in the figure's threshold, and learns from it. Call it before the
  // alarm observes this reading.
  Figure Judge(const Place& place, const Bar& bar, Figure figure,
               const Alarm& alarm);

  void Survey(const Place& place, absl::string_view figure, Peers& peers);

  const Baseline& baseline() const { return baseline_; }

 private:
  Baseline baseline_;
  std::shared_ptr<const Spread> peers_;
};

// For Alarm::Observe(): `faulty`, unless the figure behind it is unknown.
inline std::optional<bool> Sign(double figure, bool faulty) {
  return std::isnan(figure) ? std::nullopt : std::optional(faulty);
}

// A moving mean that forgets over about `memory`. What is unknown is skipped.
double Smoothed(double mean, double value, TimeRange span,
                absl::Duration memory);

inline constexpr double kPortActive = 4;

// The fewest, itself included, that a host or port is compared with.
inline constexpr size_t kMinPeers = 4;

// The name of the group of ports that are this one on other hosts of its type.
std::string Position(const Place& place);

// Of faults on one host, that of a device comes before that of its link.
inline constexpr double kLinkWeight = 10;
inline constexpr double kDeviceWeight = 20;

// " (usually up to 5,000)", or nothing if that is unknown.
std::string Usually(const Figure& figure);

// "12%", "0.03%".
std::string Percent(double share);

// "200 Gb/s".
std::string BitRate(double bytes_per_second);

// Adds the ties of a fault in a host's own hardware or link. It is one with
// others on that host, and with those of its rack that began at the same time.
// It explains trouble in the host's job, and failures to connect to it.
void TieToHost(const Place& place, Finding& finding);

// Adds those of a fault in a job's traffic, which is one across the job.
void TieToJob(const Place& place, Finding& finding);

// The same for congestion, whose victims may be in any job.
void TieCongestion(const Place& place, Finding& finding);

// What a leak and a lack of room on this device share.
inline std::string RoomTie(const Place& place) {
  return absl::StrCat("room/", place.host.host().id(), "/", place.device->id());
}

// The kinds that TieToHost() is for.
std::vector<std::string> HostFaults(std::vector<std::string> and_also = {});

// A detector that is one watcher at each place of some kind. `W` has:
//   static Kind Describe();
//   static Settings Read(Knobs&);
//   static bool Watches(const Place&);
//   explicit W(const Settings&);  // The settings outlive it.
template <typename W>
class PlaceDetector : public Detector {
 public:
  explicit PlaceDetector(Knobs& knobs) : settings_(W::Read(knobs)) {
    kind = W::Describe();
  }

  std::unique_ptr<Watcher> Watch(const Place& place) const override {
    return W::Watches(place) ? std::make_unique<W>(settings_) : nullptr;
  }

 protected:
  const typename W::Settings settings_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_DETECTORS_PARTS_H_
