#include "agent/sim/demo.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/sim/model/flows.h"
#include "agent/sim/model/random.h"
#include "common/protocol.h"
#include "common/status_macros.h"

namespace rdmascope::sim {
namespace {

constexpr int kMaxHosts = 10'000;
constexpr size_t kHostsPerJob = 4;
constexpr size_t kHostsPerRack = 8;
constexpr size_t kMaxSenders = 4;
constexpr const char* kTenants[] = {"speech", "vision", "search", "genomics",
                                    "weather"};
// The first two of Plan::jobs, which are on every host.
constexpr size_t kStorage = 0;
constexpr size_t kBatch = 1;

// A training job, and its hosts as indexes in Plan::hosts.
struct Group {
  size_t job;
  Seconds start;
  std::vector<size_t> hosts;
};

absl::Status Check(const DemoOptions& options) {
  if (options.hosts < 1 || options.hosts > kMaxHosts) {
    return absl::InvalidArgumentError(
        absl::StrCat("--hosts must be between 1 and ", kMaxHosts));
  }
  if (options.interval < kMinInterval || options.interval > kMaxInterval) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--interval must be between ", absl::FormatDuration(kMinInterval),
        " and ", absl::FormatDuration(kMaxInterval)));
  }
  if (options.history < absl::ZeroDuration() ||
      options.history > absl::Hours(24 * 365)) {
    return absl::InvalidArgumentError("--history must be between 0s and 8760h");
  }
  if (options.leaks < 0 || options.storms < 0) {
    return absl::InvalidArgumentError("--leaks and --storms must be 0 or more");
  }
  return absl::OkStatus();
}

Machine MakeMachine(Fabric fabric, int devices, double gigabits) {
  const Hardware& hardware = FullHardware(fabric);
  Machine machine = {"sim." + hardware.driver, &hardware, devices, devices,
                     gigabits * kGigabit};
  machine.limits.fill(100'000);  // No real device's.
  return machine;
}

// It connects at start-up, and caches an AH for each peer, ever more slowly.
Group AddGroup(size_t number, Seconds now, Random& random, Plan& plan) {
  plan.jobs.push_back({.tenant = kTenants[number % std::size(kTenants)],
                       .name = absl::StrCat("train-", number + 1),
                       .command = "trainer",
                       .processes = 2,
                       .load = random.Between(0.4, 0.65),
                       .cnps = random.Chance(0.5) ? random.Between(2000, 8000)
                                                  : random.Between(10, 50),
                       .held = {0, 128, 400, 34, 2},
                       .cached = {512},
                       .cache_fill = random.Between(6, 12) * kMinute,
                       .churn = {8}});
  // Every third job starts within the last hour, and the rest before history.
  return {plan.jobs.size() - 1,
          number % 3 == 1
              ? now - random.Between(45, 58) * kMinute
              : std::min(0.0, now - kHour) - random.Between(1, 20) * kHour};
}

void AddTraces(const Plan& plan, const Group& group, HostPlan& host) {
  const JobPlan& job = plan.jobs[group.job];
  const Period running = {.from = group.start};
  if (host.machine.hardware->has_user_ahs())
    AddAhFailures(job, running, 0.005, "EINVAL", host);
  if (host.machine.hardware->fabric == Fabric::kEfa) return;  // It has no CM.
  AddCqWork({}, 2000, 20, 0.01, host);
  AddConnections(plan.jobs[kStorage], {}, 2, host);
  if (group.hosts.size() > 1) {
    AddCmFailures(job, running, 0.004, CmFailure::kRejected,
                  plan.Address({group.hosts[0], 0}), host);
  }
}

std::vector<Group> PlanHosts(const DemoOptions& options, Seconds now,
                             Random& random, Plan& plan) {
  // One makes and frees objects for each request. The other's short jobs follow
  // each other, so that one is always starting somewhere.
  plan.jobs = {{.tenant = "storage",
                .command = "blockd",
                .first_pid = 900,
                .load = 0.02,
                .held = {20, 16, 40, 5, 1},
                .churn = {120, 30, 240, 8}},
               {.tenant = "batch",
                .name = "eval",
                .command = "evaluate",
                .first_pid = 20'000,
                .held = {100, 32, 60, 9, 1}}};
  struct Pool {
    Machine machine;
    size_t hosts = 0;
    size_t group = 0;
  };
  Pool pools[] = {{MakeMachine(Fabric::kRoce, 2, 200)},
                  {MakeMachine(Fabric::kEfa, 2, 100)},
                  {MakeMachine(Fabric::kMana, 1, 100)}};
  std::vector<Group> groups;
  for (size_t index = 0; std::cmp_less(index, options.hosts); ++index) {
    // In pairs, so that even a tiny fleet has peers.
    Pool& pool = pools[index / 2 % std::size(pools)];
    if (pool.hosts % kHostsPerJob == 0) {
      pool.group = groups.size();
      groups.push_back(AddGroup(pool.group, now, random, plan));
    }
    Group& group = groups[pool.group];
    group.hosts.push_back(index);
    const std::string& driver = pool.machine.hardware->driver;
    const size_t rack = pool.hosts / kHostsPerRack;
    const Seconds boot =
        std::min(0.0, group.start) - random.Between(1, 200) * kHour;
    HostPlan host = {
        .name = absl::StrFormat("sim-%s-%04d", driver, index + 1),
        .rack = absl::StrCat(driver, "-r", rack + 1),
        .zone = absl::StrCat("sim-zone-", rack % 3 + 1),
        .number = static_cast<uint32_t>(index),
        .machine = pool.machine,
        .seed = random.Seed(),
        .life = {.from = boot},
        // Every other job's hosts, and all of EFA's, where AHs run out.
        .traced = driver == "efa" || pool.hosts / kHostsPerJob % 2 == 0,
        .tenancies = {{group.job, {.from = group.start}},
                      {kStorage, {.from = boot + kMinute}, 0},
                      {kBatch,
                       Lasting(-random.Between(0, 20) * kMinute, 14 * kMinute),
                       pool.machine.devices - 1, 20 * kMinute}},
        .effects = {{{.from = group.start},
                     kEveryDevice,
                     Change::kAdd,
                     kRetransmits,
                     0.25,
                     1}}};
    plan.hosts.push_back(std::move(host));
    AddTraces(plan, group, plan.hosts.back());
    ++pool.hosts;
  }
  return groups;
}

// `count` of the groups with the highest scores above 0, each in random order.
template <typename Score>
absl::StatusOr<std::vector<Group>> Choose(absl::string_view flag, size_t count,
                                          std::vector<Group> groups,
                                          Random& random, Score score) {
  std::erase_if(groups, [&](const Group& group) { return score(group) == 0; });
  if (groups.size() < count) {
    return absl::InvalidArgumentError(absl::StrCat(
        flag, "=", count, " needs more --hosts: these have room for ",
        groups.size()));
  }
  random.Shuffle(groups);
  std::ranges::sort(groups, std::greater(), score);
  groups.resize(count);
  for (Group& group : groups) random.Shuffle(group.hosts);
  return groups;
}

// On half of its hosts, one process of the job never frees its AHs.
void AddLeak(const Group& group, Seconds now, Random& random, Plan& plan) {
  Fault leak = {.kind = "leak",
                .period = {.from = now - random.Between(20, 30) * kMinute},
                .job = group.job,
                .strength = random.Between(400, 1200)};
  leak.description = absl::StrFormat("%.0f AHs an hour on each", leak.strength);
  for (size_t i = 0; i < (group.hosts.size() + 1) / 2; ++i) {
    leak.sources.push_back({group.hosts[i], 0});
    plan.hosts[group.hosts[i]].tenancies.front().growths.push_back(
        {0, kAh, leak.period.from, leak.strength / kHour});
  }
  plan.faults.push_back(std::move(leak));
}

// An incast. The senders share the receiver's CNPs equally.
void AddStorm(const Group& group, Seconds now, Random& random, Plan& plan) {
  Fault storm = {.kind = "cnp_storm",
                 .period = {.from = now - random.Between(4, 8) * kMinute},
                 .sources = {{group.hosts[0], 0}},
                 .job = group.job,
                 .strength = random.Around(200'000, 0.05)};
  storm.description = absl::StrFormat("%.0f CNPs a second", storm.strength);
  const Machine& machine = plan.hosts[group.hosts[0]].machine;
  for (int device = 0; device < machine.devices; ++device) {
    for (size_t i = 1;
         i < group.hosts.size() && storm.victims.size() < kMaxSenders; ++i) {
      storm.victims.push_back({group.hosts[i], device});
    }
  }
  const auto affect = [&](const DeviceRef& device, Change change,
                          Activity activity, double value) {
    plan.hosts[device.host].effects.push_back(
        {storm.period, device.device, change, activity, value});
  };
  affect(storm.sources[0], Change::kSet, kCnpsSent, storm.strength);
  affect(storm.sources[0], Change::kSet, kRxBytes, 0.93 * machine.link_rate);
  for (const DeviceRef& sender : storm.victims) {
    affect(sender, Change::kSet, kCnpsReceived,
           storm.strength / static_cast<double>(storm.victims.size()));
    affect(sender, Change::kScale, kTxBytes, 0.4);
  }
  plan.faults.push_back(std::move(storm));
}

}  // namespace

absl::StatusOr<Plan> PlanDemo(const DemoOptions& options) {
  RETURN_IF_ERROR(Check(options));
  Random random(options.seed);
  const absl::Duration history = absl::Floor(options.history, options.interval);
  const Seconds now = absl::ToDoubleSeconds(history);
  Plan plan = {.start = options.now - history, .interval = options.interval};
  const std::vector<Group> groups = PlanHosts(options, now, random, plan);
  const auto hardware = [&](const Group& group) {
    return plan.hosts[group.hosts[0]].machine.hardware;
  };

  // EFA first: it is where AHs run out.
  const auto leak_score = [&](const Group& group) {
    if (!hardware(group)->has_user_ahs()) return 0;
    return hardware(group)->fabric == Fabric::kEfa ? 2 : 1;
  };
  ASSIGN_OR_RETURN(const auto leaking, Choose("--leaks", options.leaks, groups,
                                              random, leak_score));
  for (const Group& group : leaking) AddLeak(group, now, random, plan);

  const auto peers = [&](const Group& group) {
    return hardware(group)->has_cnps() ? group.hosts.size() - 1 : 0;
  };
  ASSIGN_OR_RETURN(const auto storming,
                   Choose("--storms", options.storms, groups, random, peers));
  for (const Group& group : storming) AddStorm(group, now, random, plan);
  return plan;
}

}  // namespace rdmascope::sim
