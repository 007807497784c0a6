#include "agent/sim/model/traces.h"

#include <algorithm>
#include <utility>

#include "agent/sim/model/flows.h"
#include "common/protocol.h"

namespace rdmascope::sim {
namespace {

constexpr Seconds kIdleSetLife = 5 * kMinute;

}  // namespace

Traces::Traces(const HostPlan& host, int device, uint64_t seed)
    : random_(seed) {
  for (const Flow& flow : host.flows) {
    if (flow.device != device) continue;
    Feed feed = {flow.period, flow.per_second};
    for (const Increment& increment : flow.increments) {
      const std::vector<std::string>& names = increment.layout->names;
      const size_t counter =
          std::ranges::find(names, increment.counter) - names.begin();
      feed.targets.push_back(
          {&Find(*increment.layout, flow.tenant, flow.job, increment.instance),
           counter, increment.amount});
    }
    all_feeds_.push_back(std::move(feed));
  }
  for (const Feed& feed : all_feeds_) feeds_.Add(feed);
}

Traces::Set& Traces::Find(const Layout& layout, const std::string& tenant,
                          const std::string& job, const std::string& instance) {
  return sets_
      .try_emplace({&layout, tenant, job, instance},
                   Set{&layout, tenant, job, instance})
      .first->second;
}

void Traces::List(const Moment& moment, Set& set) {
  set.listed = true;
  set.counts.assign(set.layout->names.size(), 0);
  set.start_us = std::max<int64_t>(1, moment.MonotonicUs(moment.tick.from));
  listed_.push_back(&set);
  changed_ = true;
}

void Traces::Count(const Moment& moment, Set& set, size_t counter,
                   double amount) {
  if (amount <= 0) return;
  if (!set.listed) List(moment, set);
  set.counts.at(counter) += amount;
  set.last_event = std::max(set.last_event, moment.now());
}

bool Traces::Advance(const Moment& moment) {
  if (!std::exchange(started_, true)) {
    const TraceLayouts& traced = Traced();
    for (const Layout* layout :
         {&traced.ah_calls, &traced.cq, &traced.cq_polls, &traced.cm}) {
      Set& set = Find(*layout, kKernelTenant, "");
      List(moment, set);
      set.last_event = kForever;
    }
  }
  feeds_.MoveTo(moment.tick);
  for (const Feed* feed : feeds_.current()) {
    const double events = random_.Round(random_.Around(
        feed->per_second * feed->period.Overlap(moment.tick), 0.3));
    for (const Target& target : feed->targets)
      Count(moment, *target.set, target.counter, events * target.amount);
  }
  std::erase_if(listed_, [&](Set* set) {
    set->listed = moment.now() - set->last_event < kIdleSetLife;
    changed_ |= !set->listed;
    return !set->listed;
  });
  return std::exchange(changed_, false);
}

void Traces::Restart() {
  for (Set* set : listed_) set->listed = false;
  listed_.clear();
  started_ = false;
}

void Traces::Read(Packer& packer) const {
  for (const Set* set : listed_) {
    const std::span<uint64_t> values = packer.Read({.layout = *set->layout,
                                                    .tenant = set->tenant,
                                                    .job = set->job,
                                                    .instance = set->instance,
                                                    .start_us = set->start_us});
    std::ranges::transform(set->counts, values.begin(), [](double count) {
      return static_cast<int64_t>(count);
    });
  }
}

}  // namespace rdmascope::sim
