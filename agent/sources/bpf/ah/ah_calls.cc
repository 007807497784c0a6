#include "agent/sources/bpf/ah/ah_calls.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "common/protocol.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

bool HasEnded(const traced_owner& owner) {
  return owner.tgid != 0 && kill(static_cast<pid_t>(owner.tgid), 0) != 0 &&
         errno == ESRCH;
}

}  // namespace

// The names are in the order of enum ah_call.
AhCalls::AhCalls(const ah_control& control, OwnerLookup look_up)
    : look_up_(std::move(look_up)),
      began_ns_(control.began_ns),
      calls_(scope::kAhCalls, {"creates", "destroys"},
             absl::Nanoseconds(control.reported_ns)),
      efa_calls_(scope::kAhCalls,
                 {"creates", "destroys", "efa_com_create_ah",
                  "efa_com_destroy_ah", "efa_com_destroy_ah_failed"},
                 absl::Nanoseconds(control.reported_ns)),
      errors_(scope::kAhErrors, {"failures"},
              absl::Nanoseconds(control.reported_ns)),
      losses_(scope::kTracing, {"dropped", "corrections"},
              absl::Nanoseconds(control.reported_ns)) {}

absl::StatusOr<AhCalls> AhCalls::Resume(const AhProbes& probes,
                                        OwnerLookup look_up) {
  const AhMaps& maps = probes.maps();
  ASSIGN_OR_RETURN(const auto control,
                   maps.control.Get<ah_control>(AhMaps::kOnlyKey));
  AhCalls calls(control, std::move(look_up));
  const auto note = [&](const ah_caller& caller, const ah_call_counts& counts) {
    calls.reported_[caller].counts = counts;
  };
  RETURN_IF_ERROR((maps.reported.ForEach<ah_caller, ah_call_counts>(note)));
  ASSIGN_OR_RETURN(calls.missed_events_, probes.MissedEvents());
  return calls;
}

bool AhCalls::Follow(const AhProbes& probes) {
  missed_events_ = probes.MissedEvents().value_or(0);
  const auto control = probes.maps().control.Get<ah_control>(AhMaps::kOnlyKey);
  return control.ok() && control->began_ns == began_ns_;
}

absl::Status AhCalls::Report(const AhProbes& probes, const HostTick& tick,
                             const std::set<uint32_t>& efa_devices,
                             HostFindings& findings) {
  const AhMaps& maps = probes.maps();
  std::vector<std::pair<ah_caller, ah_call_counts>> grown;
  const auto compare = [&](const ah_caller& caller,
                           const ah_call_counts& counts) {
    Reported& reported = reported_[caller];
    reported.grew = !std::ranges::equal(counts.of, reported.counts.of);
    if (reported.grew) grown.emplace_back(caller, counts);
  };
  RETURN_IF_ERROR((maps.calls.ForEach<ah_caller, ah_call_counts>(compare)));
  const absl::Duration now = tick.now();

  const auto is_efa = [&](const TraceSets::Key& key) {
    return efa_devices.contains(*key.device);
  };
  calls_.End(is_efa);
  efa_calls_.End(std::not_fn(is_efa));
  for (const auto& [caller, counts] : grown) {
    const ah_call_counts before =
        std::exchange(reported_[caller].counts, counts);
    // Should this fail, only the next agent is misled, and only by this much.
    maps.reported.Set(caller, counts).IgnoreError();
    std::array<uint64_t, AH_CALL_KINDS> increases;
    std::ranges::transform(counts.of, before.of, increases.begin(),
                           std::minus());
    const v1::Process process = look_up_(caller.owner, now);
    TraceSets::Key key = {caller.device, process.tenant(), process.job()};
    if (caller.error == 0) {
      (is_efa(key) ? efa_calls_ : calls_).Add(key, increases);
    } else {
      key.instance = ErrnoName(caller.error);
      errors_.Add(key, std::span(increases).subspan(AH_FAILURES));
    }
  }
  for (const TracedDevice& device : tick.devices) {
    const TraceSets::Key key = {device.index, kKernelTenant};
    (is_efa(key) ? efa_calls_ : calls_).Keep(key);
  }
  for (TraceSets* sets : {&calls_, &efa_calls_, &errors_}) {
    sets->Report(now, findings);
  }
  return ReportLosses(probes, now, findings);
}

absl::Status AhCalls::ReportLosses(const AhProbes& probes, absl::Duration now,
                                   HostFindings& findings) {
  const AhMaps& maps = probes.maps();
  ASSIGN_OR_RETURN(const auto losses,
                   maps.losses.Get<ah_losses>(AhMaps::kOnlyKey));
  ASSIGN_OR_RETURN(auto control,
                   maps.control.Get<ah_control>(AhMaps::kOnlyKey));
  ASSIGN_OR_RETURN(const uint64_t missed, probes.MissedEvents());
  const ah_losses before = std::exchange(control.reported_losses, losses);
  control.reported_ns = absl::ToInt64Nanoseconds(now);
  RETURN_IF_ERROR(maps.control.Set(AhMaps::kOnlyKey, control));

  const uint64_t lost_calls = losses.dropped_calls - before.dropped_calls +
                              missed - std::exchange(missed_events_, missed);
  const TraceSets::Key key = {.instance = "ah"};
  losses_.Keep(key);
  losses_.Add(key, {{lost_calls + losses.dropped_ahs - before.dropped_ahs,
                     losses.corrections - before.corrections}});
  losses_.Report(now, findings);
  if (lost_calls == 0) return absl::OkStatus();
  for (const char* lossy : {scope::kAhCalls, scope::kAhErrors}) {
    findings.AddProblem(std::nullopt, lossy, "",
                        "some calls were not counted: too many processes made "
                        "them, or the kernel skipped a probe");
  }
  return absl::OkStatus();
}

void AhCalls::AddTo(AhTally& tally, const AhMaps& maps) {
  std::erase_if(reported_, [&](const auto& entry) {
    const auto& [caller, reported] = entry;
    if (reported.grew || tally.Holds(caller) || !HasEnded(caller.owner)) {
      tally.Add(caller, reported.counts);
      return false;
    }
    // In this order, an agent killed between the two leaves no call to repeat.
    maps.calls.Erase(caller).IgnoreError();
    maps.reported.Erase(caller).IgnoreError();
    return true;
  });
}

}  // namespace rdmascope
