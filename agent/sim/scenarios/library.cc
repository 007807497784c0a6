#include "agent/sim/scenarios/library.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_split.h"
#include "agent/sim/scenarios/faults.h"
#include "agent/sim/scenarios/healthy.h"
#include "agent/sim/scenarios/stage.h"
#include "common/text.h"

namespace rdmascope::sim {
namespace {

using Injector = Fault (*)(const Timing&, Stage&);

struct FaultKind {
  const char* name;
  Injector inject;
  const char* description;
};

constexpr FaultKind kFaultKinds[] = {
    {"cnp_storm", CnpStorm, "An incast of 2 to 200 senders"},
    {"congestion_control_broken", BrokenCongestionControl,
     "CNPs are ignored, or ECN marks get none"},
    {"pfc_storm", PfcStorm, "One host, or a job's hosts, send pauses"},
    {"credit_stall", CreditStall, "InfiniBand ports wait for credits"},
    {"leak", Leak, "A job leaks, 10 minutes to 3 days from the limit"},
    {"exhaustion", Exhaustion, "A new job fills a table or its cgroup"},
    {"transport_distress", TransportDistress,
     "Retransmits, timeouts or retries exceeded"},
    {"efa_distress", EfaDistress,
     "Retransmits, or unresponsive or impaired remotes"},
    {"device_errors", DeviceErrors,
     "Lost commands, no keep-alives, or fatal errors"},
    {"port_down", PortDown, "A link or a rack's switch goes down"},
    {"port_flapping", PortFlapping, "A link goes down 4 to 20 times"},
    {"port_slow", PortSlow, "A link comes up at a half or a quarter speed"},
    {"device_missing", DeviceMissing, "A device disappears"},
    {"physical_errors", PhysicalErrors, "Symbol errors and damaged packets"},
    {"agent_silent", AgentSilent,
     "An agent, rack or zone falls silent while its job runs on"},
    {"source_blind", SourceBlind, "A source stops reading"},
    {"straggler", Straggler, "A host moves far less than its job, or nothing"},
    {"cm_failures", CmFailures, "Many hosts fail to connect to one peer"},
    {"cq_overload", CqOverload, "A kernel module cannot keep up with its CQs"},
};

// It leaves room for a reboot or a change of job before the onset.
Seconds DrawOnset(Random& random) { return random.Between(36, 70) * kMinute; }

// Sets the plan's length, and surrounds its faults with an ordinary day.
void Surround(Stage& stage) {
  Plan& plan = stage.plan;
  Random& random = stage.random;
  Seconds last = 0;
  for (const Fault& fault : plan.faults) {
    last = std::max(last, fault.deadline);
    if (fault.period.until < kForever)
      last = std::max(last, fault.period.until);
  }
  plan.length = last + random.Between(15, 25) * kMinute;
  for (const Crew& crew : stage.busy_crews()) {
    AddBackground(crew, {}, stage);
    AddHealthyHosts(crew.machine, random.Size(6, 24), {}, stage);
  }
  if (random.Chance(0.5)) {
    AddHealthyHosts(stage.MachineOf(stage.AnyFabric()), random.Size(4, 24), {},
                    stage);
  }
}

// They begin within 3 minutes of each other.
void TwoFaults(Injector first, Injector second, Stage& stage) {
  const Seconds onset = DrawOnset(stage.random);
  for (const Injector inject : {first, second}) {
    stage.plan.faults.push_back(
        inject({onset + stage.random.Between(0, 3 * kMinute)}, stage));
  }
  Surround(stage);
}

Injector AnyFault(Random& random) {
  return kFaultKinds[random.Below(std::size(kFaultKinds))].inject;
}

void LateDelivery(Stage& stage) {
  Random& random = stage.random;
  const Injector inject = random.OneOf<Injector>(
      {CnpStorm, PfcStorm, PortFlapping, DeviceErrors, EfaDistress});
  Fault fault = inject({DrawOnset(random), /*must_end=*/true}, stage);
  fault.duty = Fault::kMustNotPage;
  // Its whole job is cut off from the aggregator, so no symptom comes early.
  const Crew& crew = stage.busy_crews().front();
  Fault silence = {
      .kind = "agent_silent",
      .period = {fault.period.from - random.Between(1, 5) * kMinute,
                 fault.period.until + random.Between(20, 40) * kMinute},
      .sources = crew.Devices(0, crew.hosts.size(), kEveryDevice),
      .job = crew.job,
      .description = "its hosts cannot reach the aggregator",
      .duty = Fault::kMayOpen};
  silence.deadline = silence.period.until + kMinute;
  fault.deadline = silence.period.until + 10 * kMinute;
  for (const size_t index : crew.hosts)
    stage.host(index).outages.push_back({silence.period, Outage::kBatchesHeld});
  stage.plan.faults = {std::move(fault), std::move(silence)};
  Surround(stage);
}

// A few hours of one fabric's hosts, with one habit exaggerated.
void Habit(const Habits& habits, Fabric fabric, Stage& stage) {
  stage.plan.length = stage.random.Between(3, 6) * kHour;
  AddHealthyHosts(stage.MachineOf(fabric), stage.random.Size(8, 64), habits,
                  stage);
}

void SteadyCongestion(Stage& stage) {
  Random& random = stage.random;
  const Fabric fabric = random.OneOf({Fabric::kRoce, Fabric::kMana});
  const double cnps = random.Between(25'000, 80'000);
  stage.ClimateOf(fabric) = {random.OneOf({cnps, 2000.0}), cnps};
  Habit({.longest_job = 3 * kHour}, fabric, stage);
}

void MixedHardware(Stage& stage) {
  const Fabric fabric =
      stage.random.OneOf({Fabric::kRoce, Fabric::kInfiniBand});
  Machine& machine = stage.MachineOf(fabric);
  machine.devices = 2;
  machine.devices_in_use = 1;
  Habit({.reboots = 3}, fabric, stage);
  Machine older = machine;
  older.name += "-older";
  older.link_rate /= 2;
  older.devices = older.devices_in_use = stage.random.OneOf({1, 2});
  AddHealthyHosts(older, stage.random.Size(2, 24), {}, stage);
}

void FleetDay(Stage& stage) {
  stage.plan.length = kDay;
  stage.plan.process_rows = false;  // They would double the work.
  for (size_t crews = stage.random.Size(1, 4); crews > 0; --crews) {
    AddHealthyHosts(stage.MachineOf(stage.AnyFabric()),
                    stage.random.Size(8, 128), {}, stage);
  }
}

std::vector<Scenario> MakeScenarios() {
  std::vector<Scenario> all;
  for (const FaultKind& kind : kFaultKinds) {
    all.push_back({kind.name, kind.description, false, [&kind](Stage& stage) {
                     stage.plan.faults.push_back(
                         kind.inject({DrawOnset(stage.random)}, stage));
                     Surround(stage);
                   }});
  }
  all.push_back(
      {"two_faults", "Two unrelated faults at once", false, [](Stage& stage) {
         const Injector first = AnyFault(stage.random);
         TwoFaults(first, AnyFault(stage.random), stage);
       }});
  all.push_back({"twin_faults", "Two faults of one kind, in different jobs",
                 false, [](Stage& stage) {
                   const Injector twin = stage.random.OneOf<Injector>(
                       {CnpStorm, PfcStorm, Leak, AnyFault(stage.random),
                        AnyFault(stage.random)});
                   TwoFaults(twin, twin, stage);
                 }});
  all.push_back({"late_delivery",
                 "A fault that is long over when its agents reconnect", false,
                 LateDelivery});

  const auto habit = [&](const char* name, const char* description,
                         Habits habits) {
    all.push_back({name, description, true, [habits](Stage& stage) {
                     Habit(habits, stage.AnyFabric(), stage);
                   }});
  };
  habit("bursty_collectives", "Congestion that is gone in 20 seconds",
        {.bursts = 30});
  all.push_back({"steady_congestion",
                 "25,000 to 80,000 CNPs a second, on a fabric or in a job",
                 true, SteadyCongestion});
  habit("job_starts", "Short jobs, refused connections and EINVAL AH failures",
        {.longest_job = kHour, .failed_calls = 0.5, .traced = 0.8});
  habit("caches_filling", "Large AH caches, flushed MR caches and scaling out",
        {.longest_job = 3 * kHour, .large_caches = 0.7, .traced = 0.5});
  habit("churn", "Neighbours that make and free objects all the time",
        {.busy_neighbours = 1});
  all.push_back({"mixed_hardware",
                 "Unused second ports, and a slower instance type", true,
                 MixedHardware});
  habit("blips", "Single flaps and failed readings", {.blips = 6});
  habit("rolling_reboots", "Reboots, announced or not", {.reboots = 12});
  habit("turnover", "Terminations, pre-emptions and reused names",
        {.longest_job = 3 * kHour, .turnover = 4});
  habit("counter_resets", "Counters that are cleared, besides those that wrap",
        {.counter_resets = 12});
  habit("clock_steps", "Clocks that step by seconds to hours, both ways",
        {.clock_steps = 8});
  habit("agent_outages", "Up to 4 minutes of silence, with or without backlog",
        {.agent_outages = 24});
  all.push_back({"fleet_day", "A day of all of these, at ordinary rates", true,
                 FleetDay});
  return all;
}

}  // namespace

Plan Scenario::MakePlan(uint64_t seed) const {
  // Scenarios share no draws.
  for (const char letter : name) seed = Random(seed + letter).Seed();
  Stage stage(seed);
  build(stage);
  return std::move(stage.plan);
}

std::span<const Scenario> Scenarios() {
  static const auto& all = *new std::vector<Scenario>(MakeScenarios());
  return all;
}

absl::StatusOr<std::vector<const Scenario*>> ChooseScenarios(
    absl::string_view names) {
  std::vector<const Scenario*> chosen;
  for (const absl::string_view name : absl::StrSplit(names, ',')) {
    std::vector<absl::string_view> valid = {"all", "faults", "healthy"};
    for (const Scenario& scenario : Scenarios()) {
      valid.push_back(scenario.name);
      if ((name == scenario.name || name == "all" ||
           name == (scenario.healthy ? "healthy" : "faults")) &&
          std::ranges::count(chosen, &scenario) == 0) {
        chosen.push_back(&scenario);
      }
    }
    if (std::ranges::count(valid, name) == 0) {
      return absl::InvalidArgumentError("--scenario: " +
                                        UnknownChoice("scenario", name, valid));
    }
  }
  return chosen;
}

}  // namespace rdmascope::sim
