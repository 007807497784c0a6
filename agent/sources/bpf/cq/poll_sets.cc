#include "agent/sources/bpf/cq/poll_sets.h"

#include <array>
#include <iterator>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/protocol.h"

namespace rdmascope {
namespace {

constexpr size_t kBusiestPerDevice = 5;

enum { kSchedules, kReschedules, kExhausted, kPolls, kCompletions };

std::vector<std::string> Names() {
  std::vector<std::string> names = {
      "schedules", "reschedules", "exhausted",
      "polls",     "completions", absl::StrCat("batch", kBucketMark, 0)};
  AddBucketNames("batch", CQ_BATCH_BUCKETS, names);
  AddBucketNames("latency_us", CQ_LATENCY_BUCKETS, names);
  return names;
}

std::vector<uint64_t> Values(const cq_counts& counts) {
  std::vector<uint64_t> values = {
      counts.schedules,
      counts.reschedules + counts.exhausted,
      counts.exhausted,
      absl::c_accumulate(counts.batch, uint64_t{counts.empty_polls}),
      counts.completions,
      counts.empty_polls};
  absl::c_copy(counts.batch, std::back_inserter(values));
  absl::c_copy(counts.latency, std::back_inserter(values));
  return values;
}

}  // namespace

PollSets::PollSets()
    : modules_(scope::kCqPolls, Names(), {}),
      busiest_(scope::kBusiestCqs, {"polls", "completions", "reschedules"}, {},
               kBusiestPerDevice) {}

bool PollSets::Report(const std::optional<PollWatcher::Watch>& watch,
                      const HostTick& tick, HostFindings& findings) {
  if (!watch) return false;
  const bool unbroken = start_.value_or(watch->start) == watch->start;
  if (start_ != watch->start) {
    start_ = watch->start;
    last_.clear();
    modules_.Restart(watch->start);
    busiest_.Restart(watch->start);
  }
  for (const auto& [name, activity] : watch->cqs) {
    std::vector<uint64_t> grown = Values(activity.counts);
    std::vector<uint64_t>& last = last_[{name.device, name.number}];
    last.resize(grown.size());
    for (size_t i = 0; i < grown.size(); ++i) {
      grown[i] -= std::exchange(last[i], grown[i]);
    }
    TraceSets::Key key = {name.device, kKernelTenant,
                          ModuleName(activity.module)};
    modules_.Add(key, grown);
    key.instance = absl::StrCat(name.number);
    busiest_.Add(
        key,
        std::array{grown[kPolls], grown[kCompletions], grown[kReschedules]},
        grown[kCompletions]);
    if (activity.freed != 0) {
      busiest_.Finish(key);
      last_.erase({name.device, name.number});
    }
  }
  modules_.KeepKernelSets(tick);
  modules_.Report(watch->time, findings);
  busiest_.Report(watch->time, findings);
  return unbroken && !watch->ended;
}

}  // namespace rdmascope
