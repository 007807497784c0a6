// Faults of the fabric: congestion and loss.

#include <algorithm>
#include <vector>

#include "absl/strings/str_format.h"
#include "agent/sim/scenarios/faults.h"

namespace rdmascope::sim {
namespace {

constexpr Seconds kShortestStorm = 2 * kMinute;
constexpr Seconds kStormDeadline = 5 * kMinute;

// The most by which a healthy port's CNPs exceed its climate's.
constexpr double kHealthyPeak = 2.2;

// Slows the whole job, or only the devices that are hit.
void SlowDown(const Crew& crew, const std::vector<DeviceRef>& hit,
              const Period& period, double share, Stage& stage) {
  if (stage.random.Chance(0.5)) {
    stage.Throttle(crew.hosts, period, share);
  } else {
    stage.Affect(hit, {period, 0, Change::kScale, kTxBytes, share});
  }
}

// One host, a few, or all of the job's that share the first one's rack.
std::vector<DeviceRef> SomeHosts(const Crew& crew, Stage& stage) {
  if (stage.random.Chance(0.6)) return crew.Devices(0, 1);
  if (stage.random.Chance(0.5)) return crew.Devices(0, stage.random.Size(2, 4));
  std::vector<DeviceRef> rack;
  for (const size_t index : crew.hosts) {
    if (stage.host(index).rack == stage.host(crew.hosts[0]).rack)
      rack.push_back({index, 0});
  }
  return rack;
}

}  // namespace

Fault CnpStorm(const Timing& timing, Stage& stage) {
  Random& random = stage.random;
  const Fabric fabric = random.Chance(0.7) ? Fabric::kRoce : Fabric::kMana;
  const size_t receivers = random.Chance(0.7) ? 1 : random.Size(2, 4);
  const size_t senders = random.Size(2, 200);
  const Crew crew =
      stage.AddBusyCrew(fabric, receivers + senders + random.Below(8));
  Fault fault = BeginFault("cnp_storm", crew, timing, kShortestStorm,
                           kStormDeadline, random);
  const Period& period = fault.period;
  fault.sources = crew.Devices(0, receivers);
  fault.victims = crew.Devices(receivers, senders);
  const double least = std::max(
      60'000.0, 4 * kHealthyPeak * stage.ClimateOf(fabric).busiest_cnps);
  fault.strength =
      std::clamp(random.Magnitude(3000, 40'000) * static_cast<double>(senders),
                 least * random.Between(1, 2), 2 * least + 1e6);
  Effect cnps = {period, 0, Change::kAdd, kCnpsSent, fault.strength};
  if (random.Chance(0.2))
    cnps.rhythm = {random.Between(5, 40), 0.8, period.from};
  stage.Affect(fault.sources, cnps);
  for (const DeviceRef& sender : fault.victims) {
    cnps.activity = kCnpsReceived;
    cnps.value = random.Around(fault.strength, 0.3) *
                 static_cast<double>(receivers) / static_cast<double>(senders);
    stage.Affect({sender}, cnps);
  }
  stage.Affect(fault.sources, {period, 0, Change::kSet, kRxBytes,
                               0.93 * crew.machine.link_rate});
  SlowDown(crew, fault.victims, period, random.Between(0.15, 0.7), stage);
  fault.description = absl::StrFormat("%.0f CNPs a second", fault.strength);
  if (fabric == Fabric::kRoce && random.Chance(0.35)) {
    stage.Add(fault.sources, period, kPausing, random.Between(0.03, 0.35));
    stage.Add(fault.victims, period, kPaused, random.Between(0.02, 0.3));
    fault.description += ", with pauses";
  }
  if (random.Chance(0.35)) {
    stage.Add(fault.victims, period, kTimeouts, random.Magnitude(0.5, 20), 1);
    stage.Add(fault.victims, period, kRetransmits, random.Magnitude(50, 5000));
    stage.Add(fault.sources, period, kGaps, random.Magnitude(10, 1000));
    fault.description += ", with timeouts";
  }
  return fault;
}

Fault BrokenCongestionControl(const Timing& timing, Stage& stage) {
  Random& random = stage.random;
  const bool ignored = random.Chance(0.5);
  const Crew crew = stage.AddBusyCrew(
      ignored || random.Chance(0.6) ? Fabric::kRoce : Fabric::kMana,
      random.Size(4, 48));
  // It shows only where there is congestion to control.
  double& cnps = stage.plan.jobs[crew.job].cnps;
  cnps = std::max(cnps, random.Magnitude(1000, 8000));
  Fault fault = BeginFault("congestion_control_broken", crew, timing,
                           8 * kMinute, 10 * kMinute, random);
  fault.sources =
      crew.Devices(0, random.Chance(0.6) ? 1 : crew.hosts.size(), kEveryDevice);
  stage.Affect(
      fault.sources,
      {fault.period, 0, ignored ? Change::kIgnoreCnps : Change::kSendNoCnps});
  stage.Add(fault.sources, fault.period, ignored ? kPaused : kPausing,
            random.Magnitude(0.005, 0.08));
  fault.description = ignored ? "CNPs are ignored" : "ECN marks get no CNPs";
  return fault;
}

Fault PfcStorm(const Timing& timing, Stage& stage) {
  Random& random = stage.random;
  const Crew crew = stage.AddBusyCrew(Fabric::kRoce, random.Size(6, 128));
  const size_t size = crew.hosts.size();
  Fault fault = BeginFault("pfc_storm", crew, timing, kShortestStorm,
                           kStormDeadline, random);
  const Period& period = fault.period;
  const bool group = random.Chance(0.3);
  const size_t culprits = group ? random.Size(size / 2, size) : 1;
  fault.sources = crew.Devices(0, culprits);
  fault.victims = crew.Devices(culprits, random.Size(2, size));
  const double pausing =
      group ? random.Between(0.35, 0.7) : random.Between(0.6, 1.2);
  for (const DeviceRef& culprit : fault.sources)
    stage.Add({culprit}, period, kPausing, random.Around(pausing, 0.1));
  for (const DeviceRef& victim : fault.victims)
    stage.Add({victim}, period, kPaused, pausing * random.Between(0.4, 1));
  if (group) {
    stage.Add(fault.sources, period, kPaused, random.Between(0.05, 0.4));
    stage.Throttle(crew.hosts, period, random.Between(0.2, 0.6));
    fault.description = "the job's hosts send pauses";
    return fault;
  }
  stage.Affect(fault.sources, {period, 0, Change::kThrottle, kNothing,
                               random.OneOf({0.0, 0.02})});
  SlowDown(crew, fault.victims, period, random.Between(0.02, 0.4), stage);
  if (random.Chance(0.4))
    stage.Add(fault.sources, period, kPauseStorms, 0.1, 1);
  if (random.Chance(0.4))
    stage.Add(fault.victims, period, kTimeouts, random.Magnitude(0.5, 20), 1);
  fault.description = "a host sends pauses and moves next to nothing";
  return fault;
}

Fault CreditStall(const Timing& timing, Stage& stage) {
  Random& random = stage.random;
  const Crew crew = stage.AddBusyCrew(Fabric::kInfiniBand, random.Size(6, 96));
  Fault fault = BeginFault("credit_stall", crew, timing, 5 * kMinute,
                           10 * kMinute, random);
  fault.sources = crew.Devices(0, random.Size(1, crew.hosts.size()));
  // The counter sticks after 3 minutes at the highest of these.
  const double waits = random.Magnitude(4e6, 2e7);
  stage.Add(fault.sources, fault.period, kCreditWaits, waits);
  SlowDown(crew, fault.sources, fault.period, random.Between(0.15, 0.6), stage);
  if (random.Chance(0.3))
    stage.Add(fault.sources, fault.period, kDrops, random.Magnitude(0.1, 20),
              1);
  fault.description = absl::StrFormat("%.0f ticks waited a second", waits);
  return fault;
}

Fault TransportDistress(const Timing& timing, Stage& stage) {
  Random& random = stage.random;
  const Fabric fabric =
      random.OneOf({Fabric::kRoce, Fabric::kInfiniBand, Fabric::kMana});
  const Crew crew = stage.AddBusyCrew(fabric, random.Size(6, 64));
  Fault fault = BeginFault("transport_distress", crew, timing, 6 * kMinute,
                           10 * kMinute, random);
  const Period& period = fault.period;
  fault.sources = SomeHosts(crew, stage);
  double timeouts = random.Magnitude(5, 300);
  if (random.Chance(0.25)) {
    const double failures = random.Magnitude(0.2, 3);
    timeouts = 7 * failures;
    stage.Add(fault.sources, period, kRetriesExceeded, failures, 1);
    fault.description = "QPs keep running out of retries, ";
  } else if (random.Chance(0.6)) {
    const double share = random.Magnitude(2e-3, 3e-2);
    stage.Affect(fault.sources,
                 {period, 0, Change::kAddPerPacket, kRetransmits, share});
    stage.Affect(fault.sources,
                 {period, 0, Change::kAddPerPacket, kNaks, share / 20});
    stage.Affect(crew.Devices(crew.hosts.size() - 2, 2),
                 {period, 0, Change::kAddPerPacket, kGaps, share / 40});
    fault.description = absl::StrFormat("%.1f%% resent, ", 100 * share);
  }
  stage.Add(fault.sources, period, kTimeouts, timeouts, 1);
  SlowDown(crew, fault.sources, period, random.Between(0.3, 0.9), stage);
  fault.description += absl::StrFormat("%.0f timeouts a second", timeouts);
  return fault;
}

Fault EfaDistress(const Timing& timing, Stage& stage) {
  Random& random = stage.random;
  const Crew crew = stage.AddBusyCrew(Fabric::kEfa, random.Size(6, 64));
  Fault fault = BeginFault("efa_distress", crew, timing, 6 * kMinute,
                           10 * kMinute, random);
  const Period& period = fault.period;
  fault.sources = SomeHosts(crew, stage);
  if (random.Chance(0.5)) {
    const double share = random.Magnitude(5e-3, 5e-2);
    stage.Affect(fault.sources,
                 {period, 0, Change::kAddPerPacket, kRetransmits, share});
    stage.Add(fault.sources, period, kTimeouts, random.Magnitude(0.2, 50), 1);
    fault.description = absl::StrFormat("%.1f%% resent", 100 * share);
  } else {
    const bool impaired = random.Chance(0.5);
    const double events = random.Magnitude(0.3, 20);
    stage.Add(fault.sources, period,
              impaired ? kImpairedRemotes : kUnresponsiveRemotes, events, 1);
    stage.Add(fault.sources, period, kTimeouts, 4 * events, 1);
    stage.Add(fault.sources, period, kRetransmits, 100 * events);
    fault.description = absl::StrFormat("%.1f %s remotes a second", events,
                                        impaired ? "impaired" : "unresponsive");
  }
  SlowDown(crew, fault.sources, period, random.Between(0.2, 0.9), stage);
  return fault;
}

}  // namespace rdmascope::sim
