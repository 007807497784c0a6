// Devices and cgroups that are running out of room for objects, or refuse them.

#include <algorithm>

#include "aggregator/diagnosis/detectors/parts.h"
#include "aggregator/diagnosis/detectors/registry.h"
#include "aggregator/diagnosis/detectors/room.h"
#include "common/protocol.h"

namespace rdmascope {
namespace {

struct Settings {
  double share;
  Patience patience;
  Room room;
  Slot ah_failures;
  // EFA counts refusals itself, without their cause.
  Slot allocation_errors, ah_errors;
};

double Used(const Quota& quota) {
  return static_cast<double>(quota.count) /
         static_cast<double>(std::max<uint64_t>(1, quota.limit));
}

// The job that holds the most of a type on the place's device.
const Place* LargestHolder(const Place& place, const Room::Type& type) {
  const Place* largest = nullptr;
  for (const auto& holder : place.host.places) {
    if (holder->scope == scope::kResources && holder->use == place.use &&
        holder->IsFreshAt(place.host.time) && (*holder)[type.held] > 0 &&
        (largest == nullptr || (*holder)[type.held] > (*largest)[type.held])) {
      largest = holder.get();
    }
  }
  return largest;
}

// A device's table, or a cgroup, that is nearly full.
class NearLimit final : public Watcher {
 public:
  explicit NearLimit(const Settings& settings) : settings_(settings) {}

  bool Observe(const Place& place) override {
    std::optional<Quota> fullest;
    const Room::Type* fullest_type = nullptr;
    if (place.scope == scope::kCgroup) {
      fullest = settings_.room.OfCgroup(place);
    } else {
      for (const Room::Type& type : settings_.room.types()) {
        const std::optional<Quota> quota = settings_.room.OfDevice(place, type);
        if (quota && (!fullest || Used(*quota) > Used(*fullest))) {
          fullest = quota;
          fullest_type = &type;
        }
      }
    }
    if (!fullest) return alarm_.Observe(place.span, std::nullopt, {});
    const bool near =
        Used(*fullest) >= settings_.share * (alarm_.firm() ? 0.95 : 1);
    if (near) {
      quota_ = *fullest;
      type_ = fullest_type;
    }
    return alarm_.Observe(
        place.span, near,
        {"used_share", "share", Used(*fullest), settings_.share});
  }

  void Report(const Place& place,
              std::vector<Finding>& findings) const override {
    Finding* finding = alarm_.Raise(findings);
    if (finding == nullptr) return;
    const std::string counts =
        absl::StrCat(Grouped(quota_.count), " of ", Grouped(quota_.limit));
    User holder = place.owner;
    if (type_ == nullptr) {
      finding->subject = "cgroup of " + NameOf(holder);
      finding->predicate = absl::StrCat(
          "has ", counts, " objects that rdma.max allows ", NameOf(holder));
    } else {
      finding->subject = "table";
      finding->predicate =
          absl::StrCat("has ", counts, " ", type_->noun, "s in use");
      if (const Place* largest = LargestHolder(place, *type_)) {
        holder = largest->owner;
        const double held = (*largest)[type_->held];
        absl::StrAppend(&finding->predicate, ", ", Rounded(held),
                        " of them by ", NameOf(holder));
        finding->evidence.push_back({type_->signal, "objects", held});
      }
    }
    finding->culprit = holder.tenant;
    finding->weight = Used(quota_);
    finding->ties = {{RoomTie(place)}};
    if (!holder.tenant.empty())
      finding->ties.push_back({"holder/" + NameOf(holder)});
  }

 private:
  const Settings& settings_;
  Alarm alarm_{settings_.patience};
  // As of the latest reading that was near. The type is null for a cgroup.
  Quota quota_;
  const Room::Type* type_ = nullptr;
};

// Creates that fail for want of room: a job's traced AHs, or all that an EFA
// device counts.
class Refusals final : public Watcher {
 public:
  explicit Refusals(const Settings& settings) : settings_(settings) {}

  bool Observe(const Place& place) override {
    const Figure refused = place.is_port() ? Counted(place) : Traced(place);
    bool active = once_.Observe(place.span, refused);
    active |= lasting_.Observe(place.span, refused);
    return active;
  }

  void Report(const Place& place,
              std::vector<Finding>& findings) const override {
    // Programs probe for what a device can do, and libfabric makes room and
    // tries again, so a few failures are only worth knowing.
    Finding* finding = (lasting_.firm() ? lasting_ : once_).Raise(findings);
    if (finding == nullptr) return;
    const double per_minute = 60 * finding->evidence.front().value;
    finding->role = v1::FINDING_ROLE_VICTIM;
    finding->severity = !lasting_.firm() || (only_ahs_ && per_minute < 30)
                            ? v1::SEVERITY_INFO
                        : only_ahs_ ? v1::SEVERITY_WARNING
                                    : v1::SEVERITY_CRITICAL;
    finding->weight = per_minute;
    finding->predicate = absl::StrCat("refuses up to ", Rounded(per_minute));
    if (place.is_port()) {
      absl::StrAppend(&finding->predicate,
                      only_ahs_ ? " AHs a minute, and may have no room for them"
                                : " new objects a minute");
    } else {
      finding->subject =
          absl::StrCat(place.instance, " of ", NameOf(place.owner));
      absl::StrAppend(&finding->predicate, " AHs a minute to ",
                      NameOf(place.owner), ", with ", place.instance);
    }
    finding->ties = {{RoomTie(place)}};
    for (const User& user :
         place.is_port() ? place.use->users : std::vector{place.owner}) {
      if (user.job.empty() || user.tenant == kKernelTenant) continue;
      finding->ties.push_back({"holder/" + NameOf(user)});
    }
  }

 private:
  static constexpr double kAny = 1e-3;

  // Without slots to count, the kernel's AHs are the most that there can be.
  bool AhsMayBeFull(const Place& place) const {
    const Place* total =
        place.host.Find(scope::kDeviceResources, *place.device);
    const auto limit = place.device->limits().find("ah");
    if (total == nullptr || limit == place.device->limits().end()) return false;
    const double slots = settings_.room.Total(*total, Room::kAhSlots);
    return (std::isnan(slots) ? settings_.room.Total(*total, Room::kAh)
                              : slots) >=
           settings_.share * static_cast<double>(limit->second);
  }

  Figure Traced(const Place& place) const {
    const double rate = place[settings_.ah_failures];
    const bool no_room =
        rate > 0 &&
        RefusingLimit(
            place.instance, place.device->driver(), AhsMayBeFull(place),
            place.host.Find(scope::kCgroup, *place.device, place.owner) !=
                nullptr) != v1::LIMIT_KIND_UNSPECIFIED;
    return {"ah_failures", "calls/s", no_room * rate, kAny};
  }

  // An AH also fails for a peer in another zone, with nothing exhausted.
  // Failures that came while there was room are of that kind, and may well go
  // on.
  Figure Counted(const Place& place) {
    double rate = place[settings_.allocation_errors];
    const double ahs = place[settings_.ah_errors];
    // They end with their job, and not as a neighbour comes or goes.
    if (place.new_load &&
        std::ranges::count(place.use->users, failing_job_) == 0) {
      ahs_with_room_ = 0;
    }
    if (ahs > 0) {
      if (!AhsMayBeFull(place)) {
        ahs_with_room_ = std::max(ahs_with_room_, ahs);
        failing_job_ = place.use->main;
      }
      if (ahs <= 5 * ahs_with_room_) rate -= ahs;
    }
    if (rate > 0) only_ahs_ = rate == ahs;
    return {"allocation_errors", "errors/s", rate, kAny};
  }

  const Settings& settings_;
  Alarm once_{{0, settings_.patience.clear_ms}};
  Alarm lasting_{settings_.patience};
  double ahs_with_room_ = 0;
  User failing_job_;
  // Only tracing could tell for sure why they failed.
  bool only_ahs_ = false;
};

class Exhaustion final : public Detector {
 public:
  explicit Exhaustion(Knobs& knobs)
      : settings_{knobs.Share("share", 0.9),
                  knobs.Wait(absl::Minutes(1), absl::Minutes(5)),
                  Room(knobs),
                  knobs.Signal("ah_failures"),
                  knobs.Signal("allocation_errors"),
                  knobs.Counter(scope::kDevice, "create_ah_err")} {
    kind = {
        .name = "exhaustion",
        .title = "Out of room",
        .advice =
            "The tenant that holds the room need not be the one that is "
            "refused. Have the holder free objects or restart, or raise its "
            "rdma.max. ListResourceUsage gives its processes.",
        .depth = Kind::kTransport,
        .causes = {"leak"},
        .source_noun = "full table",
        .victim_noun = "refusal"};
  }

  std::unique_ptr<Watcher> Watch(const Place& place) const override {
    if (place.scope == scope::kDeviceResources ||
        place.scope == scope::kCgroup) {
      return std::make_unique<NearLimit>(settings_);
    }
    if (place.scope == scope::kAhErrors || place.is_port()) {
      return std::make_unique<Refusals>(settings_);
    }
    return nullptr;
  }

 private:
  const Settings settings_;
};

}  // namespace

std::unique_ptr<Detector> ExhaustionDetector(Knobs& knobs) {
  return std::make_unique<Exhaustion>(knobs);
}

}  // namespace rdmascope
