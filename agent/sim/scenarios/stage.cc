#include "agent/sim/scenarios/stage.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace rdmascope::sim {
namespace {

constexpr absl::Time kEpoch = absl::FromUnixSeconds(1'767'225'600);  // 2026.
constexpr const char* kFabricNames[] = {"roce", "ib", "efa", "mana"};

double PowerOfTwo(Random& random, int low, int high) {
  return std::ldexp(1, low + static_cast<int>(random.Below(high - low + 1)));
}

}  // namespace

std::vector<DeviceRef> Crew::Devices(size_t first, size_t count,
                                     int device) const {
  std::vector<DeviceRef> devices;
  for (size_t i = first; i < std::min(first + count, hosts.size()); ++i)
    devices.push_back({hosts[i], device});
  return devices;
}

Stage::Stage(uint64_t seed)
    : random(seed),
      tenants_{"speech",  "vision", "search", "genomics",
               "weather", "fraud",  "robots", "ranking"},
      zones_{"sim-zone-1", "sim-zone-2", "sim-zone-3", "sim-zone-4"},
      last_number_(random.Below(100'000)) {
  plan.start = kEpoch + absl::Milliseconds(random.Below(10'000'000'000));
  random.Shuffle(tenants_);
  random.Shuffle(zones_);
}

// The step has no factor in common with the range, so no number comes twice.
uint32_t Stage::NewNumber() {
  return last_number_ = (last_number_ + 38'197) % 100'000;
}

std::string Stage::NewName(const std::string& prefix) {
  return absl::StrFormat("%s%05d", prefix, NewNumber());
}

HostPlan Stage::NewHost(const Machine& machine) {
  return {.name = NewName("sim-" + machine.hardware->driver + "-"),
          .number = NewNumber(),
          .machine = machine,
          .seed = random.Seed(),
          .phase = random.Between(0, absl::ToDoubleSeconds(plan.interval))};
}

Fabric Stage::AnyFabric() {
  return random.OneOf({Fabric::kRoce, Fabric::kRoce, Fabric::kInfiniBand,
                       Fabric::kEfa, Fabric::kEfa, Fabric::kMana});
}

Machine& Stage::MachineOf(Fabric fabric) {
  const auto [entry, is_new] = machines_.try_emplace(fabric);
  Machine& machine = entry->second;
  if (!is_new) return machine;
  machine.name = absl::StrCat("sim.", kFabricNames[static_cast<int>(fabric)]);
  machine.hardware = &LeanHardware(fabric);
  machine.devices = fabric != Fabric::kMana && random.Chance(0.3) ? 2 : 1;
  machine.devices_in_use =
      machine.hardware->driver == "mlx5" && random.Chance(0.4)
          ? 1
          : machine.devices;
  machine.link_rate = kGigabit * random.OneOf({100, 200, 400});
  for (const Object type : {kAh, kQp, kMr, kCq})
    machine.limits[type] = PowerOfTwo(random, 14, 18);
  machine.limits[kPd] = PowerOfTwo(random, 10, 16);
  return machine;
}

Climate& Stage::ClimateOf(Fabric fabric) {
  const auto [entry, is_new] = climates_.try_emplace(fabric);
  Climate& climate = entry->second;
  if (!is_new) return climate;
  climate.usual_cnps =
      random.OneOf({0.0, random.Magnitude(10, 2000), random.Magnitude(10, 2000),
                    random.Between(3000, 15'000), random.Between(3000, 15'000),
                    random.Between(25'000, 80'000)});
  climate.busiest_cnps =
      std::max(climate.usual_cnps,
               random.Chance(0.2) ? random.Between(25'000, 80'000) : 0);
  return climate;
}

Crew Stage::AddCrew(const Machine& machine, size_t size, bool traced) {
  Crew crew = {machine};
  const size_t rack_size = random.OneOf({4, 8, 16});
  const std::string& zone = zones_[random.Below(zones_.size() - 1)];
  std::string rack;
  for (size_t i = 0; i < size; ++i) {
    if (i % rack_size == 0) rack = NewName("r");
    crew.hosts.push_back(plan.hosts.size());
    HostPlan& added = plan.hosts.emplace_back(NewHost(machine));
    added.rack = rack;
    added.zone = zone;
    added.life.from = -random.Between(2 * kDay, 40 * kDay);
    added.traced = traced;
  }
  random.Shuffle(crew.hosts);
  return crew;
}

Crew Stage::AddBusyCrew(Fabric fabric, size_t size, bool traced) {
  Crew crew = AddCrew(MachineOf(fabric), size, traced || random.Chance(0.2));
  crew.job = AddTrainingJob(crew.machine);
  Run(crew.job, crew.hosts, {.from = -random.Magnitude(kMinute, kDay)});
  busy_crews_.push_back(crew);
  return crew;
}

size_t Stage::AddSuccessor(size_t old, Seconds birth, bool same_name) {
  const HostPlan& before = host(old);
  HostPlan successor = NewHost(before.machine);
  if (same_name) successor.name = before.name;
  successor.rack = before.rack;
  successor.zone = before.zone;
  successor.life.from = birth;
  successor.traced = before.traced;
  plan.hosts.push_back(std::move(successor));
  return plan.hosts.size() - 1;
}

size_t Stage::AddTrainingJob(const Machine& machine) {
  const Climate climate = ClimateOf(machine.hardware->fabric);
  JobPlan job = {
      .tenant = tenants_[training_jobs_++ % tenants_.size()],
      .name = NewName("train-"),
      .command = "trainer",
      .first_pid = static_cast<uint32_t>(2000 + random.Below(60'000)),
      .load = random.Between(0.15, 0.75),
      .cnps = random.Around(
          random.Chance(0.3) ? climate.busiest_cnps : climate.usual_cnps, 0.3),
      // A fabric without congestion control relies on pauses.
      .paused = climate.usual_cnps == 0 ? random.Between(0.005, 0.04)
                                        : random.Magnitude(1e-6, 0.01),
      .credit_waits = random.Magnitude(100, 30'000),
      .warm_up = random.Between(20, 240),
      .cache_bend = random.OneOf({1.0, 2.0, 5.0})};
  if (random.Chance(0.6)) {
    job.collectives = {random.Magnitude(2, 120), random.Between(0.3, 0.8),
                       random.Between(0, 120)};
  }
  if (random.Chance(0.5)) {
    const Seconds cycle = random.Between(15 * kMinute, kHour);
    job.between_checkpoints = {cycle, 1 - random.Between(20, 150) / cycle,
                               random.Between(0, cycle)};
  }
  job.cache_fill = job.cache_bend * random.Between(kMinute, 10 * kMinute);
  job.held[kQp] = random.Magnitude(16, 2000);
  job.held[kCq] = job.held[kQp] / 4;
  job.held[kMr] = random.Magnitude(50, 2000);
  job.held[kPd] = random.OneOf({1, 2, 8});
  job.cached[kAh] = random.Magnitude(16, 3000);
  if (random.Chance(0.3)) job.cached[kMr] = random.Magnitude(50, 2000);
  if (random.Chance(0.3)) job.cached[kQp] = random.Magnitude(16, 500);
  for (const Object type : {kAh, kQp, kMr, kCq})
    job.churn[type] = random.Chance(0.5) ? random.Magnitude(2, 200) : 0;
  if (random.Chance(0.15)) job.max_objects = random.Between(20'000, 60'000);
  return AddJob(std::move(job));
}

size_t Stage::AddJob(JobPlan job) {
  plan.jobs.push_back(std::move(job));
  return plan.jobs.size() - 1;
}

void Stage::Run(size_t job, const std::vector<size_t>& hosts,
                const Period& period) {
  // Ranks neither start nor end in the same instant.
  for (const size_t index : hosts) {
    host(index).tenancies.push_back({job,
                                     {period.from + random.Between(0, 15),
                                      period.until + random.Between(0, 10)}});
  }
}

Tenancy& Stage::TenancyOf(size_t index, size_t job) {
  std::vector<Tenancy>& tenancies = host(index).tenancies;
  return *std::ranges::find(tenancies.rbegin(), tenancies.rend(), job,
                            &Tenancy::job);
}

void Stage::Affect(const std::vector<DeviceRef>& devices, Effect effect) {
  for (const DeviceRef& device : devices) {
    effect.device = device.device;
    host(device.host).effects.push_back(effect);
  }
}

void Stage::Add(const std::vector<DeviceRef>& devices, const Period& period,
                Activity activity, double per_second, double clump) {
  Affect(devices, {period, 0, Change::kAdd, activity, per_second, clump});
}

void Stage::Throttle(const std::vector<size_t>& hosts, const Period& period,
                     double share) {
  for (const size_t index : hosts) {
    host(index).effects.push_back(
        {period, kEveryDevice, Change::kThrottle, kNothing, share});
  }
}

void Stage::LosePeer(const std::vector<size_t>& hosts, Seconds time) {
  const Period period = Lasting(time, random.Between(5, 30));
  for (const size_t index : hosts) {
    if (!random.Chance(0.5)) continue;
    Add({{index, 0}}, period, kTimeouts, random.Magnitude(0.5, 10), 1);
    Add({{index, 0}}, period, kUnresponsiveRemotes, random.Between(0.1, 1), 1);
    Add({{index, 0}}, Lasting(period.until, 1), kRetriesExceeded,
        random.Magnitude(1, 16), 1);
  }
}

bool Stage::IsCalm(size_t index, const Period& period) const {
  const HostPlan& planned = plan.hosts[index];
  const Period wide = {period.from - 10 * kMinute, period.until + 10 * kMinute};
  return wide.from > std::max(0.0, planned.life.from) &&
         wide.until < planned.life.until &&
         std::ranges::none_of(
             planned.outages,
             [&](const Outage& outage) {
               return outage.period.Overlap(wide) > 0;
             });
}

}  // namespace rdmascope::sim
