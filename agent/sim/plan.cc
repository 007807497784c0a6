#include "agent/sim/plan.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "agent/sim/random.h"
#include "common/program.h"
#include "common/proto_time.h"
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

// The hosts of one job, as indexes in Plan::hosts.
using Group = std::vector<size_t>;

absl::Status Check(const PlanOptions& options) {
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

JobPlan PlanJob(size_t number, absl::Time start, absl::Time now,
                Random& random) {
  // Every third job starts within the last hour, and the rest before history.
  const bool recent = number % 3 == 1;
  return {.tenant = kTenants[number % std::size(kTenants)],
          .name = absl::StrCat("train-", number + 1),
          .start = recent ? now - absl::Minutes(random.Between(45, 58))
                          : std::min(start, now - absl::Hours(1)) -
                                absl::Hours(random.Between(1, 20)),
          .cache_fill = absl::Minutes(random.Between(6, 12))};
}

v1::Host DescribeHost(const PlanOptions& options, const Hardware& hardware,
                      size_t index, size_t rack) {
  v1::Host host;
  host.set_name(absl::StrFormat("sim-%s-%04d", hardware.driver, index + 1));
  // Each run is a new fleet, as two runs' histories of one host would overlap.
  host.set_id(
      absl::StrFormat("%s-%x", host.name(), absl::ToUnixMillis(options.now)));
  host.set_simulated(true);
  host.set_agent_version(std::string(Version()));
  host.set_kernel_release("simulated");
  host.set_boot_id(host.id() + "-boot");
  *host.mutable_interval() = ToProto(options.interval);
  auto& labels = *host.mutable_labels();
  labels["simulated"] = "true";
  labels["instance_type"] = "sim." + hardware.driver;
  labels["rack"] = absl::StrCat(hardware.driver, "-r", rack + 1);
  labels["zone"] = absl::StrCat("sim-zone-", rack % 3 + 1);
  return host;
}

std::vector<Group> PlanHosts(const PlanOptions& options, Random& random,
                             Plan& plan) {
  std::vector<Group> groups;
  struct Pool {
    size_t hosts = 0;
    size_t group = 0;
    JobPlan job;
  };
  std::map<const Hardware*, Pool> pools;
  for (size_t index = 0; std::cmp_less(index, options.hosts); ++index) {
    // In pairs, so that even a tiny fleet has peers.
    const Hardware& hardware = AllHardware()[index / 2 % AllHardware().size()];
    Pool& pool = pools[&hardware];
    if (pool.hosts % kHostsPerJob == 0) {
      pool.group = groups.size();
      pool.job = PlanJob(pool.group, plan.start, options.now, random);
      groups.emplace_back();
    }
    groups[pool.group].push_back(index);
    plan.hosts.push_back({.host = DescribeHost(options, hardware, index,
                                               pool.hosts++ / kHostsPerRack),
                          .hardware = &hardware,
                          .boot = std::min(plan.start, pool.job.start) -
                                  absl::Hours(random.Between(1, 200)),
                          .job = pool.job,
                          .seed = random.Seed()});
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
  std::mt19937_64 shuffler(random.Seed());
  std::ranges::shuffle(groups, shuffler);
  std::ranges::sort(groups, std::greater(), score);
  groups.resize(count);
  for (Group& group : groups) std::ranges::shuffle(group, shuffler);
  return groups;
}

Leak PlanLeak(const Group& group, absl::Time now, Random& random) {
  Leak leak = {.onset = now - absl::Minutes(random.Between(20, 30)),
               .per_hour = random.Between(400, 1200)};
  for (size_t i = 0; i < (group.size() + 1) / 2; ++i)
    leak.sites.push_back({group[i], 0});
  return leak;
}

Storm PlanStorm(const Group& group, int devices, absl::Time now,
                Random& random) {
  Storm storm = {.receiver = {group[0], 0},
                 .onset = now - absl::Minutes(random.Between(4, 8)),
                 .cnps_per_second = random.Around(200'000, 0.05)};
  for (int device = 0; device < devices; ++device) {
    for (size_t i = 1; i < group.size() && storm.senders.size() < kMaxSenders;
         ++i) {
      storm.senders.push_back({group[i], device});
    }
  }
  return storm;
}

}  // namespace

std::string Plan::Name(const DeviceRef& device) const {
  const HostPlan& host = hosts[device.host];
  return absl::StrCat(host.host.name(), " ",
                      host.hardware->Describe(device.device).name());
}

absl::StatusOr<Plan> MakePlan(const PlanOptions& options) {
  RETURN_IF_ERROR(Check(options));
  Random random(options.seed);
  Plan plan = {
      .start = options.now - absl::Floor(options.history, options.interval),
      .interval = options.interval};
  const std::vector<Group> groups = PlanHosts(options, random, plan);
  const auto hardware = [&](const Group& group) {
    return plan.hosts[group[0]].hardware;
  };

  // EFA first: it is where AHs run out.
  const auto leak_score = [&](const Group& group) {
    if (!hardware(group)->has_user_ahs) return 0;
    return hardware(group)->driver == "efa" ? 2 : 1;
  };
  ASSIGN_OR_RETURN(const auto leaking, Choose("--leaks", options.leaks, groups,
                                              random, leak_score));
  for (const Group& group : leaking)
    plan.leaks.push_back(PlanLeak(group, options.now, random));

  const auto peers = [&](const Group& group) {
    return hardware(group)->has_cnps ? group.size() - 1 : 0;
  };
  ASSIGN_OR_RETURN(const auto storming,
                   Choose("--storms", options.storms, groups, random, peers));
  for (const Group& group : storming) {
    plan.storms.push_back(
        PlanStorm(group, hardware(group)->devices, options.now, random));
  }
  return plan;
}

std::string DescribeFaults(const Plan& plan) {
  const auto names = [&](const std::vector<DeviceRef>& devices) {
    return absl::StrJoin(devices, ", ",
                         [&](std::string* out, const DeviceRef& device) {
                           out->append(plan.Name(device));
                         });
  };
  const auto since = [](absl::Time onset) {
    return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", onset, absl::UTCTimeZone());
  };
  std::string text;
  for (const Leak& leak : plan.leaks) {
    const JobPlan& job = plan.hosts[leak.sites[0].host].job;
    absl::StrAppendFormat(&text,
                          "Injected AH leak since %s: tenant %s, job %s, %.0f "
                          "an hour on each of %s\n",
                          since(leak.onset), job.tenant, job.name,
                          leak.per_hour, names(leak.sites));
  }
  for (const Storm& storm : plan.storms) {
    absl::StrAppendFormat(
        &text,
        "Injected CNP storm since %s: tenant %s, %.0f a second from congested "
        "receiver %s to throttled senders %s\n",
        since(storm.onset), plan.hosts[storm.receiver.host].job.tenant,
        storm.cnps_per_second, plan.Name(storm.receiver), names(storm.senders));
  }
  return text.empty() ? "Injected no fault\n" : text;
}

}  // namespace rdmascope::sim
