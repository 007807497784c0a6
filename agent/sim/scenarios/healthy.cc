#include "agent/sim/scenarios/healthy.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "agent/sim/model/flows.h"
#include "common/protocol.h"

namespace rdmascope::sim {
namespace {

// When something happens that does so `per_day`, never twice in 5 minutes.
std::vector<Seconds> Occasions(double per_day, Stage& stage) {
  std::vector<Seconds> times;
  for (Seconds time = 0;; time += 5 * kMinute) {
    time -= kDay / per_day * std::log1p(-stage.random.Between(0, 1));
    if (time >= stage.plan.length) return times;
    times.push_back(time);
  }
}

void AddLowErrorRates(size_t host, double usual_retransmit_share,
                      Stage& stage) {
  Random& random = stage.random;
  const std::vector<DeviceRef> all = {{host, kEveryDevice}};
  stage.Affect(all,
               {.change = Change::kAddPerPacket,
                .activity = kRetransmits,
                .value = usual_retransmit_share * random.Magnitude(0.4, 2.5)});
  const auto now_and_then = [&](double chance, Activity activity,
                                double most_per_hour, size_t largest_clump) {
    if (!random.Chance(chance)) return;
    stage.Add(all, {}, activity,
              most_per_hour / kHour * random.Magnitude(0.02, 1),
              static_cast<double>(random.Size(1, largest_clump)));
  };
  now_and_then(0.7, kTimeouts, 120, 20);
  now_and_then(0.4, kGaps, 600, 100);
  now_and_then(0.4, kNaks, 600, 100);
  now_and_then(0.3, kRnrs, 20'000, 2000);
  now_and_then(0.3, kDrops, 300, 200);
  now_and_then(0.2, kSymbolErrors, 10, 4);
  now_and_then(0.1, kDamagedPackets, 2, 2);
  now_and_then(0.05, kCnpsIgnored, 10, 10);
  now_and_then(0.05, kImpairedRemotes, 0.2, 2);
  now_and_then(0.05, kLinkRecoveries, 0.1, 1);
}

void AddNeighbours(const Crew& crew, Stage& stage) {
  Random& random = stage.random;
  const double requests = random.Magnitude(20, 1000);
  const size_t storage = stage.AddJob(
      {.tenant = "storage",
       .command = "blockd",
       .first_pid = 900,
       .load = random.Magnitude(0.0005, 0.01),
       .held = {20, 16, 40, 5, 1},
       .churn = {requests, requests / 4, requests * 2, requests / 16, 0},
       .tide = random.OneOf({0.0, random.Between(10, 40) * kMinute, kDay})});
  const size_t batch = stage.AddJob({.tenant = "batch",
                                     .name = "eval",
                                     .command = "evaluate",
                                     .first_pid = 70'000,
                                     .held = {100, 32, 60, 9, 1}});
  for (const size_t index : crew.hosts) {
    HostPlan& host = stage.host(index);
    host.tenancies.push_back({storage, {.from = host.life.from}, 0});
    if (!random.Chance(0.2)) continue;
    const Seconds cycle = random.Between(20, 90) * kMinute;
    host.tenancies.push_back(
        {batch, Lasting(-random.Between(0, cycle), 0.7 * cycle), 0, cycle});
  }
}

// Congestion that is gone within 20 seconds, as when a checkpoint is gathered.
void AddBurst(const Crew& crew, Seconds time, Stage& stage) {
  Random& random = stage.random;
  const Period period = Lasting(time, random.Between(2, 20));
  const size_t at = random.Below(crew.hosts.size());
  const std::vector<DeviceRef> receiver = crew.Devices(at, 1);
  const std::vector<DeviceRef> senders = crew.Devices(at + 1, 4);
  const double cnps = random.Magnitude(25'000, 200'000);
  stage.Add(receiver, period, kCnpsSent, cnps);
  stage.Add(senders, period, kCnpsReceived, cnps / 4);
  stage.Add(senders, period, kCreditWaits, random.Magnitude(1e5, 3e6));
  if (random.Chance(0.3)) {
    stage.Add(receiver, period, kPausing, random.Between(0.05, 0.4));
    stage.Add(senders, period, kPaused, random.Between(0.02, 0.3));
  }
  if (random.Chance(0.3)) {
    stage.Add(senders, period, kRetransmits, random.Magnitude(100, 5000));
    stage.Add(senders, period, kTimeouts, random.Magnitude(0.2, 5), 1);
  }
  if (random.Chance(0.3))
    AddCqWork(period, 3000, 1000, 2, stage.host(crew.hosts[at]));
}

// One short loss of the link, of a reading, or of the device from a listing.
void AddBlip(size_t index, Seconds time, Stage& stage) {
  Random& random = stage.random;
  HostPlan& host = stage.host(index);
  if (!stage.IsCalm(index, {time, time})) return;
  const auto flapped = [](const Effect& effect) {
    return effect.change == Change::kPortDown;
  };
  if (host.machine.hardware->driver == "mlx5" && random.Chance(0.3) &&
      std::ranges::none_of(host.effects, flapped)) {
    host.effects.push_back(
        {Lasting(time, random.Between(1, 12)), 0, Change::kPortDown});
  } else if (random.Chance(0.5)) {
    host.problems.push_back({Lasting(time, random.Between(10, 40)), "ethtool",
                             0, scope::kEthtool, "the device did not answer"});
  } else {
    host.problems.push_back(
        {.period = Lasting(time, random.Magnitude(10, kDay)),
         .source = "netlink",
         .device = 0,
         .scope = scope::kPort,
         .cause = "Operation not supported",
         .recovered = true});
  }
}

void AddClockStep(size_t index, Seconds time, Stage& stage) {
  Random& random = stage.random;
  // Most are put right, which is a step the other way.
  stage.host(index).clock_errors.push_back(
      {Lasting(time, random.Chance(0.7) ? random.Magnitude(kMinute, 2 * kHour)
                                        : kForever),
       random.OneOf({-1, 1}) * random.Magnitude(2, 6 * kHour)});
}

void AddAgentOutage(const std::vector<size_t>& hosts, Seconds time,
                    Stage& stage) {
  Random& random = stage.random;
  const Outage outage = {Lasting(time, random.Between(15, 4 * kMinute)),
                         random.OneOf({Outage::kAgentDown, Outage::kBatchesLost,
                                       Outage::kBatchesHeld}),
                         random.Chance(0.5)};
  for (const size_t index : hosts) {
    if (stage.IsCalm(index, outage.period))
      stage.host(index).outages.push_back(outage);
  }
}

void AddRollingReboot(const Crew& crew, Seconds time, Stage& stage) {
  Random& random = stage.random;
  const bool announced = random.Chance(0.5);
  const bool upgrade = random.Chance(0.5);
  const Seconds pace = random.Between(30, 6 * kMinute);
  for (const size_t index : crew.hosts) {
    const Period period = Lasting(time, random.Between(2, 5) * kMinute);
    time += pace;
    if (!stage.IsCalm(index, period)) continue;
    HostPlan& host = stage.host(index);
    host.outages.push_back({period, Outage::kReboot, announced, upgrade});
    if (host.machine.hardware->driver != "mlx5") continue;
    // The link trains while the agent already runs.
    host.effects.push_back({{period.from, period.until + random.Between(0, 45)},
                            kEveryDevice,
                            Change::kPortDown});
  }
}

void AddJobHabits(size_t job, const Crew& crew, const Period& period,
                  const Habits& habits, Stage& stage) {
  Random& random = stage.random;
  JobPlan& planned = stage.plan.jobs[job];
  if (random.Chance(habits.large_caches)) {
    planned.max_objects = 0;
    planned.cached[kAh] = crew.machine.limits[kAh] * random.Between(0.1, 0.5);
    if (crew.machine.hardware->fabric == Fabric::kEfa) {
      // Each rank has an AH to each peer: more AHs than the device has slots.
      planned.ahs_per_slot = random.OneOf({1, 4, 8});
      planned.cached[kAh] *= planned.ahs_per_slot;
    }
  }
  // A registration cache that is flushed when it is full, or one scaling out.
  Growth growth = {kEveryDevice, kMr, period.from, 0};
  if (random.Chance(habits.large_caches)) {
    growth.flush_cycle = random.Between(2, 12) * kMinute;
    growth.per_second = random.Magnitude(50, 1500) / growth.flush_cycle;
  } else if (random.Chance(habits.large_caches)) {
    growth.object = kQp;
    growth.from = random.Between(period.from, period.until);
    growth.until = growth.from + random.Between(10, 2 * kMinute);
    growth.per_second = planned.held[kQp] / (growth.until - growth.from);
  }

  const bool refused = random.Chance(2 * habits.failed_calls);
  const bool invalid = random.Chance(habits.failed_calls);
  const Period connecting = Lasting(period.from + 15, planned.warm_up);
  const Period waiting = Lasting(connecting.from, random.Between(5, 90));
  const Period asking =
      random.Chance(0.5) ? connecting : Period{connecting.from, period.until};
  const double invalid_per_second = random.Magnitude(0.002, 2);
  for (const size_t index : crew.hosts) {
    HostPlan& host = stage.host(index);
    if (growth.per_second > 0)
      stage.TenancyOf(index, job).growths.push_back(growth);
    AddConnections(planned, connecting, planned.held[kQp] / planned.warm_up,
                   host);
    // The first rank is not listening yet.
    if (refused && index != crew.hosts[0]) {
      AddCmFailures(planned, waiting, random.Magnitude(0.5, 10),
                    CmFailure::kRejected,
                    stage.plan.Address({crew.hosts[0], 0}), host);
    }
    // Some peers are in another zone.
    if (invalid && host.machine.hardware->has_user_ahs())
      AddAhFailures(planned, asking, invalid_per_second, "EINVAL", host);
  }
}

// Ends a host, and returns the one that takes its place within minutes.
size_t Replace(size_t index, Seconds time, bool announced, Stage& stage) {
  stage.host(index).life.until = time;
  stage.host(index).announces_departure = announced;
  return stage.AddSuccessor(index, time + stage.random.Between(2, 6) * kMinute,
                            stage.random.Chance(0.7));
}

// Takes hosts away at the end of `job`, or makes it end. Returns the time.
Seconds TurnOver(size_t job, const Period& period, double share, Crew& crew,
                 Stage& stage) {
  Random& random = stage.random;
  const bool announced = random.Chance(0.4);
  if (random.Chance(share / 2)) {
    // The whole job's hosts go, with it or soon after.
    const Seconds delay = random.OneOf({0.0, random.Between(30, 5 * kMinute)});
    for (size_t& index : crew.hosts) {
      index = Replace(index, period.until + delay + random.Between(0, 20),
                      announced, stage);
    }
    return period.until + delay;
  }
  Seconds last = period.until;
  bool preempted = period.length() < 30 * kMinute;
  for (size_t& index : crew.hosts) {
    if (!random.Chance(share / 2)) continue;
    if (preempted || random.Chance(0.5)) {
      const Seconds time = period.until + random.Between(30, 5 * kMinute);
      index = Replace(index, time, announced, stage);
      last = std::max(last, time);
      continue;
    }
    preempted = true;
    const bool aborts = random.Chance(0.5);
    const Seconds time = aborts ? period.until - random.Between(20, 4 * kMinute)
                                : random.Between(period.from + 10 * kMinute,
                                                 period.until - 15 * kMinute);
    if (time < 5 * kMinute) continue;
    index = Replace(index, time, announced, stage);
    stage.LosePeer(crew.hosts, time);
    Period stall = {time, period.until + 10};
    if (!aborts) {
      const Seconds joins = stage.host(index).life.from + 20;
      stage.Run(job, {index}, {joins, period.until});
      stall.until = joins + stage.plan.jobs[job].warm_up;
    }
    stage.Throttle(crew.hosts, stall, 0.01);
  }
  return last;
}

// Runs one job after another, and adds the hosts that come to `all`.
void RunJobs(Crew crew, const Habits& habits, Crew& all, Stage& stage) {
  Random& random = stage.random;
  Seconds time = -random.Between(0, 1) * habits.longest_job;
  while (time < stage.plan.length) {
    const Period period =
        Lasting(time, random.Magnitude(15 * kMinute, habits.longest_job));
    time = period.until + random.Magnitude(20, 30 * kMinute);
    if (period.until < 5 * kMinute) continue;
    const size_t job = stage.AddTrainingJob(crew.machine);
    stage.Run(job, crew.hosts, period);
    AddJobHabits(job, crew, period, habits, stage);
    if (random.Chance(0.2)) stage.LosePeer(crew.hosts, period.until - 30);

    const size_t hosts_before = stage.plan.hosts.size();
    const double share = habits.turnover * (time - period.from) / kDay;
    const Seconds last_end = TurnOver(job, period, share, crew, stage);
    for (size_t index = hosts_before; index < stage.plan.hosts.size();
         ++index) {
      all.hosts.push_back(index);
      time = std::max(time, last_end + 7 * kMinute);
    }
  }
}

}  // namespace

void AddBackground(const Crew& crew, const Habits& habits, Stage& stage) {
  Random& random = stage.random;
  const bool is_efa = crew.machine.hardware->fabric == Fabric::kEfa;
  const double retransmit_share =
      random.Magnitude(1e-7, 1e-5) * (is_efa ? 10 : 1);
  const bool unreadable_counter = !is_efa && random.Chance(0.1);
  const double interrupts = random.Magnitude(200, 3000);
  if (random.Chance(habits.busy_neighbours)) AddNeighbours(crew, stage);
  for (const size_t index : crew.hosts) {
    AddLowErrorRates(index, retransmit_share, stage);
    AddCqWork({}, interrupts, 20, random.Magnitude(0.001, 0.05),
              stage.host(index));
    if (unreadable_counter) {
      stage.host(index).problems.push_back({{},
                                            "sysfs",
                                            0,
                                            scope::kCounters,
                                            "Invalid argument",
                                            "VL15_dropped"});
    }
    for (const Seconds time : Occasions(habits.clock_steps, stage))
      AddClockStep(index, time, stage);
    for (const Seconds time : Occasions(habits.counter_resets, stage))
      stage.Affect({{index, 0}}, {Lasting(time, 1), 0, Change::kClearCounters});
  }
  const auto size = static_cast<double>(crew.hosts.size());
  for (const Seconds time : Occasions(habits.bursts * size, stage))
    AddBurst(crew, time, stage);
}

void AddHealthyHosts(const Machine& machine, size_t size, const Habits& habits,
                     Stage& stage) {
  Random& random = stage.random;
  const Crew first = stage.AddCrew(machine, size, random.Chance(habits.traced));
  Crew all = first;
  // Jobs are placed on neighbours, or wherever there is room.
  std::vector<size_t> places = first.hosts;
  if (random.Chance(0.5)) std::ranges::sort(places);
  while (!places.empty()) {
    const auto count = std::min(places.size(), random.Size(2, 48));
    const auto from = places.end() - static_cast<ptrdiff_t>(count);
    RunJobs({machine, {from, places.end()}}, habits, all, stage);
    places.erase(from, places.end());
  }

  for (const Seconds time : Occasions(habits.reboots, stage))
    AddRollingReboot(all, time, stage);
  // Of an agent's outages, half are its own and half are everyone's.
  for (const Seconds time : Occasions(habits.agent_outages / 2, stage))
    AddAgentOutage(all.hosts, time, stage);
  for (const size_t index : all.hosts) {
    for (const Seconds time : Occasions(habits.agent_outages / 2, stage))
      AddAgentOutage({index}, time, stage);
    for (const Seconds time : Occasions(habits.blips, stage))
      AddBlip(index, time, stage);
    // Its port_xmit_wait stuck at the maximum long ago.
    if (random.Chance(0.1))
      stage.Add({{index, 0}}, {-kMinute, 0}, kCreditWaits, 1e12);
  }
  AddBackground(all, habits, stage);
}

}  // namespace rdmascope::sim
