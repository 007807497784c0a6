#include "aggregator/diagnosis/watch/engine.h"

#include <algorithm>
#include <utility>

#include "aggregator/diagnosis/watch/host_clock.h"
#include "common/protocol.h"

namespace rdmascope {
namespace {

// A fault is not over because its readings stop, so its finding stays for this
// long. After that, the silence is the fault.
constexpr int64_t kFindingMemoryMs = 10 * 60'000;

// What a live host no longer lists, such as a job, is gone. Only a census lists
// a job's objects.
bool IsGone(const Place& place) {
  if (place.owner.tenant.empty() || place.IsFreshAt(place.host.time))
    return false;
  return place.scope != scope::kResources ||
         place.host.Find(scope::kDeviceResources, *place.device) != nullptr;
}

}  // namespace

struct Engine::Member {
  Member(const Lookout& lookout, Bindings& bindings, HostState& of)
      : state(of), reader(lookout, bindings, of) {}

  HostState& state;
  HostClock clock;
  PlaceReader reader;
  size_t waiting = 0;
};

Engine::Engine(const Lookout& lookout, Cadence cadence, UnixMs start)
    : lookout_(lookout), cadence_(cadence), bindings_(lookout.signals) {
  StartAt(start);
}

Engine::~Engine() = default;

void Engine::StartAt(UnixMs start) {
  next_ = start - start % cadence_.interval_ms + cadence_.interval_ms;
  next_survey_ = next_;
  fleet_.listening_since = start;
}

void Engine::Add(const std::shared_ptr<const HostSchema>& schema,
                 v1::Batch& batch, UnixMs arrival, bool sparse) {
  const v1::Host& host = *schema->inventory->host;
  std::unique_ptr<Member>& member = members_[host.id()];
  if (member == nullptr) {
    member =
        std::make_unique<Member>(lookout_, bindings_, fleet_.hosts[host.id()]);
  }
  const std::optional<UnixMs> time = member->clock.Place(host, batch, arrival);
  if (!time) return;
  if (*time <= next_ && member->waiting == 0) {
    member->state.arrival = arrival;
    return member->reader.Read(schema, batch, *time, sparse);
  }
  ++member->waiting;
  waiting_.push_back(
      {member.get(), {schema, std::move(batch)}, *time, arrival});
}

void Engine::AdvanceTo(UnixMs now, Sink sink) {
  while (next_due() <= now) {
    std::erase_if(waiting_, [&](const Waiting& each) {
      if (each.time > next_) return false;
      --each.member->waiting;
      each.member->state.arrival = each.arrival;
      each.member->reader.Read(each.tick.schema, each.tick.batch, each.time,
                               /*sparse=*/false);
      return true;
    });
    Evaluate(sink);
    next_ += cadence_.interval_ms;
  }
}

void Engine::Evaluate(Sink sink) {
  fleet_.now = next_;
  if (fleet_.now >= next_survey_) Survey();
  findings_.clear();
  for (const auto& [id, host] : fleet_.hosts) {
    if (host.farewell == v1::FAREWELL_HOST_DEPARTING) continue;
    for (const auto& place : host.places) {
      if (!place->active || fleet_.now - place->span.last > kFindingMemoryMs ||
          IsGone(*place)) {
        continue;
      }
      for (const auto& [kind, watcher] : place->watches) {
        size_t added = findings_.size();
        watcher->Report(*place, findings_);
        for (; added < findings_.size(); ++added) {
          findings_[added].kind = kind;
          findings_[added].place = place.get();
        }
      }
    }
  }
  for (const auto& detector : lookout_.detectors) {
    detector->Review(fleet_, findings_);
  }
  sink(fleet_.now, findings_);
}

void Engine::Survey() {
  next_survey_ = fleet_.now + cadence_.survey_ms();
  for (auto entry = fleet_.hosts.begin(); entry != fleet_.hosts.end();) {
    HostState& host = entry->second;
    const auto member = members_.find(entry->first);
    if (fleet_.now - host.arrival > kHostMemoryMs &&
        member->second->waiting == 0) {
      members_.erase(member);
      entry = fleet_.hosts.erase(entry);
      continue;
    }
    ++entry;
    if (!host.IsReportingAt(fleet_.now)) continue;
    for (const auto& place : host.places) {
      if (!place->IsFreshAt(fleet_.now)) continue;
      for (const auto& [kind, watcher] : place->watches) {
        watcher->Survey(*place, fleet_.peers);
      }
    }
  }
  fleet_.peers.FinishSurvey();
  bindings_.Sweep();
}

}  // namespace rdmascope
