#include "agent/sources/bpf/ah/ah_tally.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "common/proto_time.h"

namespace rdmascope {

std::string ErrnoName(uint32_t error) {
  const char* name = strerrorname_np(static_cast<int>(error));
  return name != nullptr ? name : absl::StrCat("errno ", error);
}

void AhTally::Add(const live_ah& ah) {
  Holder& holder = HolderOf(ah.device, ah.owner);
  ++holder.live;
  if (ah.flags & AH_ADOPTED) ++holder.adopted;
  if (ah.flags & AH_HAS_DESTINATION) {
    holder.destinations.emplace(ah.destination[0], ah.destination[1]);
  } else {
    ++holder.without_destination;
  }
  if (ah.flags & AH_HAS_SLOT) {
    holder.slots.insert(ah.slot);
  } else {
    ++holder.without_slot;
  }
  const absl::Duration age = now_ - absl::Nanoseconds(ah.created_ns);
  holder.oldest_age = std::max(holder.oldest_age, age);
  ++holder.ages[std::ranges::count_if(
      kAgeBounds, [&](uint64_t bound) { return age > absl::Seconds(bound); })];
}

void AhTally::Add(const ah_caller& caller, const ah_call_counts& counts) {
  Holder& holder = HolderOf(caller.device, caller.owner);
  holder.creates += counts.of[AH_CREATES];
  holder.destroys += counts.of[AH_DESTROYS];
  if (caller.error != 0)
    holder.failures[caller.error] += counts.of[AH_FAILURES];
}

bool AhTally::Holds(const ah_caller& caller) const {
  const auto found =
      holders_.find({caller.device, caller.owner.tgid, caller.owner.start_ns});
  return found != holders_.end() && found->second.live > 0;
}

ResourceCensus AhTally::Census(const Request& request,
                               const OwnerLookup& look_up) const {
  const auto begin = holders_.lower_bound({request.device, 0, 0});
  const auto end = holders_.lower_bound({request.device + 1, 0, 0});
  const bool with_slots =
      request.with_slots && std::all_of(begin, end, [](const auto& entry) {
        return entry.second.without_slot == 0;
      });
  const auto set_counts = [&](uint64_t ahs, uint64_t slots,
                              v1::ResourceCounts& counts) {
    counts.set_ah(ahs);
    counts.set_ah_method(v1::AH_METHOD_EXACT);
    if (with_slots) counts.set_ah_slots(slots);
  };

  ResourceCensus census = {.monotonic_time = now_};
  uint64_t ahs = 0;
  // Processes that share a PD can share slots.
  absl::flat_hash_set<uint32_t> slots;
  for (auto entry = begin; entry != end; ++entry) {
    const Holder& holder = entry->second;
    Owner& owner = census.owners.emplace_back();
    owner.process = look_up(holder.owner, now_);
    if (holder.owner.tgid == 0)
      owner.process.set_command("(since tracing began)");
    set_counts(holder.live, holder.slots.size(), owner.counts);
    owner.ah_detail = DetailOf(holder, request.with_history);
    ahs += holder.live;
    slots.insert(holder.slots.begin(), holder.slots.end());
  }
  set_counts(ahs, slots.size(), census.total);
  return census;
}

AhTally::Holder& AhTally::HolderOf(uint32_t device, const traced_owner& owner) {
  const auto [entry, added] =
      holders_.try_emplace({device, owner.tgid, owner.start_ns});
  if (added) entry->second.owner = owner;
  return entry->second;
}

v1::AhDetail AhTally::DetailOf(const Holder& holder, bool with_history) {
  v1::AhDetail detail;
  detail.set_older_than_tracing(holder.adopted);
  detail.set_unknown_destinations(holder.without_destination);
  if (!holder.destinations.empty() || holder.live == 0) {
    detail.set_distinct_destinations(holder.destinations.size());
  }
  if (!with_history) return detail;

  detail.set_creates(holder.creates);
  detail.set_destroys(holder.destroys);
  for (const auto& [error, count] : holder.failures) {
    (*detail.mutable_failures())[ErrnoName(error)] = count;
  }
  if (holder.live > 0) {
    v1::Histogram& ages = *detail.mutable_age_seconds();
    ages.mutable_upper_bounds()->Add(kAgeBounds.begin(), kAgeBounds.end());
    ages.mutable_counts()->Add(holder.ages.begin(), holder.ages.end());
    *detail.mutable_oldest_age() = ToProto(holder.oldest_age);
  }
  return detail;
}

}  // namespace rdmascope
