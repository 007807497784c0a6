// Jobs whose floor of live objects keeps rising. JudgeFloor() says so, as it
// does for FindLeaks; this adds how long to wait before believing it.

#include <algorithm>

#include "aggregator/diagnosis/detectors/floor_history.h"
#include "aggregator/diagnosis/detectors/parts.h"
#include "aggregator/diagnosis/detectors/registry.h"
#include "aggregator/diagnosis/detectors/room.h"
#include "aggregator/diagnosis/rising_floor.h"
#include "common/protocol.h"
#include "common/resource_types.h"

namespace rdmascope {
namespace {

struct LeakRules {
  LeakSettings floor;
  // A cache that fills looks like a leak until it stops. So a rise must last
  // for this share of its time to exhaustion, or for `max_wait_ms` if that is
  // less.
  // That is longer than the upswing of a daily cycle.
  double wait_share;
  int64_t max_wait_ms;
  // In this time after its start, a job may fill anything but the last of its
  // room at any pace.
  int64_t start_up_ms;
  int64_t critical_ms;
  int64_t clear_ms;
  Room room;
  Slot ah_exact;
};

// One job's count of one type on one device.
class Holding {
 public:
  Holding(const LeakRules& settings, const Room::Type& type)
      : settings_(settings), type_(type) {}

  bool Observe(const Place& place) {
    const double count = place[type_.held];
    const UnixMs now = place.span.last;
    // Objects have been given back, as when a process ends.
    if (leak_ && count < leak_->freed_below) Forget();
    if (leak_ && (rising_ == 0 || std::isnan(count)) &&
        place.span.first - leak_->episode.last > ClearMs(count)) {
      leak_.reset();
    }
    if (std::isnan(count)) return leak_.has_value();
    if (first_seen_ == 0) first_seen_ = now;
    const unsigned grown =
        floors_.Add({now, count}, settings_.floor.min_duration_ms);
    for (int scale = 0; scale < FloorHistory::kScales; ++scale) {
      if ((grown >> scale & 1) != 0) Judge(place, scale);
    }
    if (!leak_) return false;
    // A leak that has used up its room stands still.
    const std::vector<Quota> quotas = settings_.room.Quotas(place, type_);
    if (rising_ != 0 || std::ranges::any_of(quotas, &Quota::Full)) {
      leak_->episode.last = now;
    }
    leak_->count = count;
    NoteHolder(place);
    return true;
  }

  void Forget() {
    floors_ = {};
    first_seen_ = 0;
    rising_ = 0;
    leak_.reset();
  }

  bool leaks() const { return leak_.has_value(); }

  Finding Describe(const Place& place) const {
    const double count = leak_->count;
    const absl::Duration left = TimeLeft(place, leak_->per_hour);
    Finding finding{
        .episode = leak_->episode,
        .severity = left <= absl::Milliseconds(settings_.critical_ms) &&
                            UsesShare(place, 0.5)
                        ? v1::SEVERITY_CRITICAL
                        : v1::SEVERITY_WARNING,
        .subject = absl::StrCat(type_.name, " of ", NameOf(place.owner)),
        .predicate =
            absl::StrCat("has ", Rounded(count), " ", type_.noun, "s of ",
                         NameOf(place.owner), ", growing by ",
                         Rounded(leak_->per_hour), " an hour", leak_->holder),
        .evidence = {{type_.signal, "objects", count},
                     {"growth", "objects/h", leak_->per_hour}},
        .scope = absl::StrCat("tenant/", place.owner.tenant, "/", type_.name),
        .weight = 1 / (1 + absl::ToDoubleHours(left)) + 1e-12 * leak_->per_hour,
        .culprit = place.owner.tenant};
    if (left != absl::InfiniteDuration()) {
      finding.evidence.push_back(
          {"time_to_limit", "seconds", absl::ToDoubleSeconds(left)});
      absl::StrAppend(
          &finding.predicate,
          left == absl::ZeroDuration()
              ? "; it has reached its limit"
              : "; it reaches its limit in about " + FormatRoughly(left));
    }
    finding.users = place.use->users;
    finding.ties = {{finding.scope},
                    {"leaker/" + NameOf(place.owner)},
                    {.name = RoomTie(place), .offered = true}};
    return finding;
  }

 private:
  struct Leak {
    Episode episode;
    double base = 0;  // The count at the onset.
    double count = 0;
    double per_hour = 0;
    double freed_below = 0;
    std::string holder;
  };

  // A leak that comes in bursts pauses, and the longer the slower it is.
  int64_t ClearMs(double count) const {
    const int64_t pause_ms =
        std::isnan(count) ? 0
                          : (leak_->episode.last - leak_->episode.onset) / 3;
    return std::max(settings_.clear_ms,
                    std::min(pause_ms, settings_.max_wait_ms));
  }

  absl::Duration TimeLeft(const Place& place, double per_hour) const {
    std::vector<Quota> quotas = settings_.room.Quotas(place, type_);
    for (Quota& quota : quotas) quota.growth_per_hour = per_hour;
    const std::optional<Quota> nearest = NearestQuota(quotas);
    return nearest ? nearest->TimeLeft() : absl::InfiniteDuration();
  }

  // Whether so much of some limit is in use.
  bool UsesShare(const Place& place, double share) const {
    return std::ranges::any_of(
        settings_.room.Quotas(place, type_), [&](const Quota& quota) {
          return static_cast<double>(quota.count) >=
                 share * static_cast<double>(quota.limit);
        });
  }

  void Judge(const Place& place, int scale) {
    const unsigned bit = 1U << scale;
    const bool finer_rises = (rising_ & (bit - 1)) != 0;
    rising_ &= ~bit;
    if (!floors_.Rises(scale, settings_.floor.min_growth)) return;
    const std::vector<Level> levels = floors_.Levels(scale);
    const FloorVerdict verdict = JudgeFloor(levels, settings_.floor);
    // At too fine a scale, churn would set the pace.
    if (verdict.kind != FloorVerdict::kLeak ||
        !floors_.IsNewHigh(scale, verdict.onset_ms))
      return;
    rising_ |= bit;
    const Level& last = levels.back();
    if (!leak_) {
      if (!HasLasted(place, levels, verdict)) return;
      const double hours =
          static_cast<double>(last.unix_ms - verdict.onset_ms) / 3'600'000;
      leak_ = {.episode = {.onset = verdict.onset_ms, .firm = true},
               .base = last.count - verdict.growth_per_hour * hours};
    } else if (finer_rises) {
      return;
    }
    leak_->per_hour = verdict.growth_per_hour;
    leak_->freed_below = (leak_->base + last.count) / 2;
  }

  bool HasLasted(const Place& place, std::span<const Level> levels,
                 const FloorVerdict& verdict) const {
    if (place.span.last - first_seen_ < settings_.start_up_ms &&
        !UsesShare(place, 0.75)) {
      return false;
    }
    const absl::Duration whole =
        absl::Milliseconds(place.span.last - verdict.onset_ms) +
        TimeLeft(place, verdict.growth_per_hour);
    LeakSettings longer = settings_.floor;
    longer.min_duration_ms =
        std::max(longer.min_duration_ms,
                 absl::ToInt64Milliseconds(
                     std::min(settings_.wait_share * whole,
                              absl::Milliseconds(settings_.max_wait_ms))));
    return JudgeFloor(levels, longer).kind == FloorVerdict::kLeak;
  }

  void NoteHolder(const Place& place) {
    const ResourceType& type = *FindResourceType(type_.signal);
    const v1::ProcessUsage* largest = nullptr;
    for (const v1::ProcessUsage& usage : place.host.batch->processes()) {
      const v1::Process& process = usage.process();
      if (process.pid() != 0 && process.tenant() == place.owner.tenant &&
          process.job() == place.owner.job &&
          place.host.inventory->devices[usage.device()]->id() ==
              place.device->id() &&
          (largest == nullptr ||
           type.In(usage.counts()) > type.In(largest->counts()))) {
        largest = &usage;
      }
    }
    if (largest == nullptr) return;
    leak_->holder = absl::StrCat(", the most in pid ", largest->process().pid(),
                                 " (", largest->process().command(), ")");
  }

  const LeakRules& settings_;
  const Room::Type& type_;
  UnixMs first_seen_ = 0;
  FloorHistory floors_;
  // A bit for each scale at which the floor is rising.
  unsigned rising_ = 0;
  std::optional<Leak> leak_;
};

class LeakWatcher final : public Watcher {
 public:
  using Settings = LeakRules;

  static Kind Describe() {
    return {
        .name = "leak",
        .title = "Leak",
        .advice =
            "Restarting the process frees its objects. FindLeaks gives each "
            "leaking process, and for AHs their ages and destinations, "
            "which help to find the bug.",
        .source_noun = "leak"};
  }

  static Settings Read(Knobs& knobs) {
    return {{knobs.Ms("min_duration", kLeakMinDuration, absl::Seconds(1)),
             knobs.Number("min_growth", kLeakMinGrowth)},
            knobs.Share("wait_share", 0.15),
            knobs.Ms("max_wait", absl::Hours(14)),
            knobs.Ms("start_up", absl::Minutes(20)),
            knobs.Ms("critical_within", absl::Hours(2)),
            knobs.Ms("clear", absl::Minutes(30)),
            Room(knobs),
            knobs.Counter(scope::kResources, "ah_exact")};
  }

  static bool Watches(const Place& place) {
    return place.scope == scope::kResources;
  }

  explicit LeakWatcher(const Settings& settings) : settings_(settings) {
    counts_.reserve(settings.room.types().size());
    for (const Room::Type& type : settings.room.types()) {
      counts_.emplace_back(settings, type);
    }
  }

  bool Observe(const Place& place) override {
    // Objects do not outlive a boot, and a change of method is no growth.
    const bool exact = !std::isnan(place[settings_.ah_exact]);
    if (std::exchange(exact_, exact) != exact) counts_[Room::kAh].Forget();
    bool active = false;
    for (Holding& count : counts_) {
      if (place.new_epoch) count.Forget();
      active |= count.Observe(place);
    }
    return active;
  }

  void Report(const Place& place,
              std::vector<Finding>& findings) const override {
    for (size_t i = 0; i < counts_.size(); ++i) {
      // Slots are the same AHs, and say when they run out.
      if (counts_[i].leaks() &&
          (i != Room::kAh || !counts_[Room::kAhSlots].leaks())) {
        findings.push_back(counts_[i].Describe(place));
      }
    }
  }

 private:
  const Settings& settings_;
  std::vector<Holding> counts_;
  bool exact_ = false;
};

}  // namespace

std::unique_ptr<Detector> LeakDetector(Knobs& knobs) {
  return std::make_unique<PlaceDetector<LeakWatcher>>(knobs);
}

}  // namespace rdmascope
