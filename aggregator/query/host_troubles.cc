#include "aggregator/query/host_troubles.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "aggregator/query/wording.h"
#include "aggregator/store/losses.h"

namespace rdmascope {
namespace {

// No agent's claim may overflow the fleet's sum.
constexpr uint64_t kMaxLostByAHost = uint64_t{1} << 40;

absl::string_view Why(v1::Loss::Cause cause) {
  switch (cause) {
    case v1::Loss::CAUSE_SPOOL_FULL:
      return "its spool was full";
    case v1::Loss::CAUSE_SPOOL_DAMAGED:
      return "its spool was damaged";
    case v1::Loss::CAUSE_SPOOL_SET_ASIDE:
      return "a later agent's spool was set aside";
    case v1::Loss::CAUSE_REFUSED:
      return "they were refused";
    default:
      return "its agent gave them up";
  }
}

}  // namespace

std::vector<v1::HostFlag> FlagsOf(const HostView& view) {
  // As a batch does, a flag speaks for the time until the next is due.
  const TimeRange window{view.window().start - IntervalMs(view.host()),
                         view.window().end};
  std::vector<v1::HostFlag> flags;
  for (const store::v1::Flag& stored : view.history().life.flags) {
    if (!window.Overlaps({stored.first_unix_ms(), stored.last_unix_ms()})) {
      continue;
    }
    v1::HostFlag& flag = flags.emplace_back();
    flag.set_kind(static_cast<v1::HostFlag::Kind>(stored.kind()));
    flag.set_detail(stored.detail());
    *flag.mutable_start_time() = ToTimestamp(stored.first_unix_ms());
    *flag.mutable_end_time() = ToTimestamp(stored.last_unix_ms());
  }
  return flags;
}

Lost LostBy(const HostView& view, UnixMs horizon) {
  Lost lost;
  std::set<absl::string_view> causes;
  for (const store::v1::Loss& loss : view.history().life.losses) {
    if (loss.last_unix_ms() <= view.window().start ||
        loss.first_unix_ms() > view.window().end) {
      continue;
    }
    // Without both numbers and times, it may be of batches that are stored, or
    // of another window. It then only explains a hole that is there.
    const bool vague = CountOf(loss) == 0 || loss.first_unix_ms() == 0;
    if (vague && !view.HasGap(horizon) && !view.FellSilent()) continue;
    lost.batches += std::min(CountOf(loss), kMaxLostByAHost - lost.batches);
    causes.insert(Why(loss.cause()));
  }
  if (causes.empty()) return lost;
  lost.text = absl::StrCat(lost.batches == 0 ? "batches were"
                           : lost.batches == 1
                               ? "1 batch was"
                               : Grouped(lost.batches) + " batches were",
                           " lost, as ", absl::StrJoin(causes, " and "));
  return lost;
}

}  // namespace rdmascope
