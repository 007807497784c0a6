// Faults of jobs and kernel modules.

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/sim/model/flows.h"
#include "agent/sim/scenarios/faults.h"

namespace rdmascope::sim {
namespace {

// EFA counts refusals itself. Elsewhere only tracing does, and only of AHs.
void Refuse(const Fault& fault, Object type, const Period& period,
            Stage& stage) {
  const double per_second = stage.random.Magnitude(0.2, 20);
  for (const DeviceRef& site : fault.sources) {
    if (type == kAh) {
      AddAhFailures(stage.plan.jobs[fault.job], period, per_second, "ENOMEM",
                    stage.host(site.host));
    } else {
      stage.Add({site}, period, static_cast<Activity>(kAhRefusals + +type),
                per_second, 1);
    }
  }
}

// Hosts on which `type` can be seen, and held against its limit.
Crew CrewThatShows(Object type, size_t size, Stage& stage) {
  if (type != kAh) return stage.AddBusyCrew(stage.AnyFabric(), size);
  return stage.random.Chance(0.6)
             ? stage.AddBusyCrew(Fabric::kEfa, size, /*traced=*/true)
             : stage.AddBusyCrew(Fabric::kRoce, size);
}

// Ends the crew's job just before `time`, and starts another then.
void StartNextJob(Seconds time, Crew& crew, Stage& stage) {
  const Seconds end = time - stage.random.Between(30, 5 * kMinute);
  for (const size_t index : crew.hosts)
    stage.TenancyOf(index, crew.job).period.until = end;
  crew.job = stage.AddTrainingJob(crew.machine);
  stage.Run(crew.job, crew.hosts, {.from = time});
}

}  // namespace

Fault Leak(const Timing& timing, Stage& stage) {
  Random& random = stage.random;
  const Object type =
      random.OneOf({kAh, kAh, kAh, kQp, kQp, kMr, kMr, kCq, kPd});
  Crew crew = CrewThatShows(type, random.Size(2, 24), stage);
  const bool from_its_start = random.Chance(0.25);
  if (from_its_start) StartNextJob(timing.onset, crew, stage);
  JobPlan& job = stage.plan.jobs[crew.job];
  job.max_objects = 0;

  const Seconds left = random.Magnitude(10 * kMinute, 3 * kDay);
  const double room =
      crew.machine.limits[type] - job.held[type] - job.cached[type];
  const Growth growth = {
      .device = 0,
      .object = type,
      .from = timing.onset,
      .per_second = room / left,
      .burst_cycle = random.Chance(0.3) ? left / random.Between(40, 200) : 0};
  const Seconds allowed =
      std::min(left + 5 * kMinute, std::max(left / 2, 2 * kHour));
  Fault fault = {
      .kind = "leak",
      // It ends with its job.
      .period = Lasting(timing.onset,
                        random.Chance(0.5) ? allowed + kMinute : kForever),
      .deadline = timing.onset + allowed,
      .sources = crew.Devices(0, random.Size(1, crew.hosts.size())),
      .job = crew.job,
      .strength = growth.per_second * kHour,
      .time_to_exhaustion = left};
  for (const size_t index : crew.hosts)
    stage.TenancyOf(index, crew.job).period.until = fault.period.until;
  for (const DeviceRef& site : fault.sources)
    stage.TenancyOf(site.host, crew.job).growths.push_back(growth);
  if (timing.onset + left < fault.period.until)
    Refuse(fault, type, {timing.onset + left, fault.period.until}, stage);
  fault.description = absl::StrFormat(
      "%.0f %s an hour%s%s, with %.1f hours to the limit of %.0f",
      fault.strength, kObjectNames[type],
      growth.burst_cycle > 0 ? " in bursts" : "",
      from_its_start ? " from its start" : "", left / kHour,
      crew.machine.limits[type]);
  return fault;
}

Fault Exhaustion(const Timing& timing, Stage& stage) {
  Random& random = stage.random;
  enum { kTable, kCgroup, kHiddenLimit };
  const int cause = random.OneOf({kTable, kTable, kCgroup, kHiddenLimit});
  const Object type = cause == kHiddenLimit
                          ? random.OneOf({kPd, kQp, kMr, kCq})
                          : random.OneOf({kAh, kAh, kQp, kMr, kCq, kPd});
  const size_t size = random.Size(2, 24);
  Crew crew = cause == kHiddenLimit ? stage.AddBusyCrew(Fabric::kEfa, size)
                                    : CrewThatShows(type, size, stage);
  StartNextJob(timing.onset, crew, stage);
  Fault fault = BeginFault("exhaustion", crew, timing, 10 * kMinute,
                           12 * kMinute, random);
  fault.sources = crew.Devices(0, size);
  for (const size_t index : crew.hosts)
    stage.TenancyOf(index, crew.job).period.until = fault.period.until;

  // The new job takes all that it wants as it starts, and then stays level.
  JobPlan& job = stage.plan.jobs[crew.job];
  job.cached = job.churn = {};
  job.max_objects = 0;
  const double wanted = random.Between(0.96, 1.1);
  bool refused = wanted > 1;
  if (cause == kTable) {
    job.held[type] = wanted * crew.machine.limits[type];
    fault.description = absl::StrFormat("%.0f%% of the %s table is wanted",
                                        100 * wanted, kObjectNames[type]);
  } else if (cause == kCgroup) {
    job.max_objects = std::reduce(job.held.begin(), job.held.end()) / wanted;
    refused = false;  // By the kernel, so the device does not count it.
    fault.description =
        absl::StrFormat("%.0f%% of its cgroup's limit is wanted", 100 * wanted);
  } else {
    refused = true;
    fault.description = absl::StrCat("the device refuses each ",
                                     kObjectNames[type], " below its limit");
  }
  if (refused)
    Refuse(fault, type, {timing.onset + 90, fault.period.until}, stage);
  return fault;
}

Fault Straggler(const Timing& timing, Stage& stage) {
  Random& random = stage.random;
  Crew crew = stage.AddBusyCrew(stage.AnyFabric(), random.Size(4, 96));
  const bool absent = random.Chance(0.4);
  const bool from_its_start = absent && random.Chance(0.6);
  if (from_its_start) StartNextJob(timing.onset, crew, stage);
  Fault fault =
      BeginFault("straggler", crew, timing, 15 * kMinute, 15 * kMinute, random);
  fault.sources = crew.Devices(0, 1, kEveryDevice);
  const double share = absent ? 0 : random.Between(0.03, 0.25);
  stage.Throttle({crew.hosts[0]}, fault.period, share);
  if (random.Chance(0.5))
    stage.Throttle(crew.hosts, fault.period, random.Between(0.4, 0.9));
  fault.description =
      absl::StrFormat("one host moves %.0f%% of what the others do%s",
                      100 * share, from_its_start ? ", from its start" : "");
  return fault;
}

Fault CmFailures(const Timing& timing, Stage& stage) {
  Random& random = stage.random;
  const Crew crew = stage.AddBusyCrew(
      random.OneOf({Fabric::kRoce, Fabric::kInfiniBand, Fabric::kMana}),
      random.Size(6, 96), /*traced=*/true);
  Fault fault = BeginFault("cm_failures", crew, timing, 6 * kMinute,
                           10 * kMinute, random);
  fault.sources = crew.Devices(0, 1);
  fault.victims = crew.Devices(1, random.Size(4, crew.hosts.size()));
  const JobPlan& job = stage.plan.jobs[crew.job];
  const CmFailure failure = random.OneOf(
      {CmFailure::kRejected, CmFailure::kTimedOut, CmFailure::kNoRoute});
  const double per_second = random.Magnitude(0.2, 20);
  const double successes = random.Magnitude(0.01, 10);
  const std::string peer = stage.plan.Address(fault.sources[0]);
  for (const size_t index : crew.hosts)
    AddConnections(job, {}, successes, stage.host(index));
  for (const DeviceRef& client : fault.victims) {
    AddCmFailures(
        job,
        Lasting(timing.onset + random.Between(0, 30), fault.period.length()),
        per_second, failure, peer, stage.host(client.host));
  }
  fault.description = absl::StrFormat(
      "%.1f connections a second to %s fail on each", per_second, peer);
  return fault;
}

Fault CqOverload(const Timing& timing, Stage& stage) {
  Random& random = stage.random;
  const Crew crew = stage.AddBusyCrew(
      random.OneOf({Fabric::kRoce, Fabric::kInfiniBand}), random.Size(4, 32),
      /*traced=*/true);
  Fault fault = BeginFault("cq_overload", crew, timing, 6 * kMinute,
                           10 * kMinute, random);
  fault.sources = crew.Devices(0, 1);
  const double latency_us = random.Magnitude(3000, 30'000);
  const double reschedules = random.Magnitude(2, 8);
  AddCqWork(fault.period, random.Between(2000, 4000), latency_us, reschedules,
            stage.host(crew.hosts[0]));
  fault.description = absl::StrFormat(
      "polls come %.0f ms late, and use up %.1f budgets an interrupt",
      latency_us / 1000, reschedules);
  return fault;
}

}  // namespace rdmascope::sim
