// How near a count of verbs objects is to what limits it.

#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_LIMITS_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_LIMITS_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "rdmascope/v1/query.pb.h"

namespace rdmascope {

// What runs out on a device for one type of object.
inline v1::LimitKind DeviceLimitKind(absl::string_view driver,
                                     absl::string_view type) {
  return driver == "efa" && type == "ah" ? v1::LIMIT_KIND_AH_SLOTS
                                         : v1::LIMIT_KIND_DEVICE;
}

// A limit, and all that counts against it, in its own unit.
struct Quota {
  v1::LimitKind kind = v1::LIMIT_KIND_UNSPECIFIED;
  uint64_t count = 0;
  uint64_t limit = 0;
  // Of all the leaks that count against it.
  double growth_per_hour = 0;

  // Within 5% of the limit. A cgroup's may be lowered below its count, but a
  // count above a device's limit is not what that device counts.
  bool Full() const {
    return count >= limit - limit / 20 &&
           (count <= limit || kind == v1::LIMIT_KIND_CGROUP);
  }

  // In whole seconds. Infinite if it is over a century.
  absl::Duration TimeLeft() const {
    const uint64_t room = limit - std::min(limit, count);
    if (room == 0) return absl::ZeroDuration();
    constexpr double kCenturyHours = 24 * 365 * 100;
    if (static_cast<double>(room) > growth_per_hour * kCenturyHours) {
      return absl::InfiniteDuration();
    }
    return absl::Trunc(absl::Hours(static_cast<double>(room) / growth_per_hour),
                       absl::Seconds(1));
  }
};

// The one that runs out first, if any does.
inline std::optional<Quota> NearestQuota(std::span<const Quota> quotas) {
  const auto nearest = std::ranges::min_element(quotas, {}, &Quota::TimeLeft);
  if (nearest == quotas.end() ||
      nearest->TimeLeft() == absl::InfiniteDuration()) {
    return std::nullopt;
  }
  return *nearest;
}

// The limit that refused an AH with this errno, or unspecified if it was not
// for want of room. EINVAL is what rxe gives when it is full.
inline v1::LimitKind RefusingLimit(absl::string_view errno_name,
                                   absl::string_view driver, bool device_full,
                                   bool under_cgroup_limit) {
  if (errno_name == "EAGAIN" && under_cgroup_limit) {
    return v1::LIMIT_KIND_CGROUP;
  }
  if (errno_name == "ENOMEM" || (errno_name == "EINVAL" && device_full)) {
    return DeviceLimitKind(driver, "ah");
  }
  return v1::LIMIT_KIND_UNSPECIFIED;
}

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_LIMITS_H_
