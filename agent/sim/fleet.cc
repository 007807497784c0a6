#include "agent/sim/fleet.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "agent/sim/model/simulated_host.h"
#include "agent/uplink/uplink.h"
#include "common/status_macros.h"

namespace rdmascope::sim {
namespace {

// Ticks queued together travel in few requests, yet hosts stay close in time.
constexpr int kTicksPerTurn = 30;
// Small, as there is a queue for each of thousands of hosts.
constexpr size_t kQueueBytes = size_t{512} << 10;

}  // namespace

struct Fleet::Member {
  Member(const Plan& plan, size_t index) : host(plan, index) {}

  SimulatedHost host;
  std::unique_ptr<Uplink> uplink;
};

absl::StatusOr<std::unique_ptr<Fleet>> Fleet::Create(
    const Plan& plan, const std::string& aggregators,
    const DialerOfHost& dialer_of) {
  std::unique_ptr<Fleet> fleet(new Fleet(plan));
  for (size_t index = 0; index < plan.hosts.size(); ++index) {
    auto member = std::make_unique<Member>(plan, index);
    ASSIGN_OR_RETURN(member->uplink,
                     Uplink::Create({.aggregators = aggregators,
                                     .dialer = dialer_of(member->host.id()),
                                     .max_queued_bytes = kQueueBytes,
                                     .max_backoff = absl::Seconds(3)}));
    fleet->members_.push_back(std::move(member));
  }
  return fleet;
}

Fleet::Fleet(const Plan& plan) : plan_(plan) {}

Fleet::~Fleet() = default;

absl::Time Fleet::next_time() const {
  absl::Time earliest = absl::InfiniteFuture();
  for (const auto& member : members_)
    earliest = std::min(earliest, member->host.next_time());
  return earliest;
}

absl::Status Fleet::Advance(absl::Time until, absl::Duration patience) {
  until = std::min(until, next_time() + (kTicksPerTurn - 1) * plan_.interval);
  for (const auto& member : members_) {
    while (member->host.next_time() <= until) {
      RETURN_IF_ERROR(member->uplink->WaitForRoom(patience));
      const Parcel* live = member->host.Tick();
      if (live == nullptr) continue;
      member->uplink->Send(*live);
      for (Parcel& held : member->host.TakeBacklog())
        member->uplink->Send(std::move(held));
    }
  }
  return absl::OkStatus();
}

void Fleet::Depart() {
  for (const auto& member : members_) {
    if (const Parcel* last = member->host.Depart()) member->uplink->Send(*last);
  }
}

absl::Status Fleet::Flush(absl::Duration timeout) {
  const absl::Time deadline = absl::Now() + timeout;
  for (const auto& member : members_)
    RETURN_IF_ERROR(member->uplink->Flush(deadline - absl::Now()));
  return absl::OkStatus();
}

uint64_t Fleet::lost_batches() const {
  uint64_t lost = 0;
  for (const auto& member : members_) lost += member->uplink->lost_batches();
  return lost;
}

}  // namespace rdmascope::sim
