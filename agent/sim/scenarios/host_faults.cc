// Faults of links, devices and agents.

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/sim/scenarios/faults.h"
#include "common/protocol.h"

namespace rdmascope::sim {
namespace {

Fabric EitherMlx5(Random& random) {
  return random.OneOf({Fabric::kRoce, Fabric::kInfiniBand});
}

std::vector<DeviceRef> OneDevice(const Crew& crew, Random& random) {
  return crew.Devices(
      0, 1, static_cast<int>(random.Below(crew.machine.devices_in_use)));
}

// Puts `count` of the crew's hosts in a rack of their own, or racks of 8.
std::vector<DeviceRef> SetApart(const Crew& crew, size_t count, int device,
                                Stage& stage) {
  std::vector<DeviceRef> devices = crew.Devices(0, count, device);
  std::string rack;
  for (size_t i = 0; i < devices.size(); ++i) {
    if (i % 8 == 0) rack = stage.NewName("r");
    stage.host(devices[i].host).rack = rack;
  }
  return devices;
}

// Some faults are there when a host comes back from a reboot.
void MaybeAfterReboot(Fault& fault, Stage& stage) {
  if (!stage.random.Chance(0.3)) return;
  const Seconds back = fault.period.from;
  stage.host(fault.sources[0].host)
      .outages.push_back({{back - stage.random.Between(2, 5) * kMinute, back},
                          Outage::kReboot,
                          stage.random.Chance(0.5),
                          stage.random.Chance(0.5)});
  fault.deadline += 5 * kMinute;
  fault.period.until += 5 * kMinute;
  fault.description += " after a reboot";
}

// The rest of the job notices that a peer is gone.
void CutOff(const Crew& crew, const Period& period, Stage& stage) {
  stage.LosePeer(crew.hosts, period.from);
  stage.Throttle(crew.hosts, period, stage.random.OneOf({0.01, 0.5, 0.9}));
}

}  // namespace

Fault DeviceErrors(const Timing& timing, Stage& stage) {
  Random& random = stage.random;
  const Fabric fabric =
      random.OneOf({Fabric::kEfa, Fabric::kEfa, Fabric::kMana, Fabric::kRoce});
  const Crew crew = stage.AddBusyCrew(fabric, random.Size(4, 32));
  Fault fault = BeginFault("device_errors", crew, timing, 5 * kMinute,
                           6 * kMinute, random);
  const Period& period = fault.period;
  fault.sources = OneDevice(crew, random);
  if (fabric == Fabric::kEfa && random.Chance(0.5)) {
    stage.Affect(fault.sources, {period, 0, Change::kScale, kKeepAlives, 0});
    fault.description = "keep-alives stop";
  } else {
    const Activity errors =
        fabric == Fabric::kEfa ? kLostCommands : kFatalErrors;
    stage.Add(fault.sources, Lasting(period.from, 1), errors, 2, 1);
    if (fabric != Fabric::kRoce)
      stage.Add(fault.sources, period, errors, random.Magnitude(0.03, 2), 1);
    fault.description =
        fabric == Fabric::kEfa ? "commands never complete" : "fatal errors";
  }
  if (fabric == Fabric::kRoce || random.Chance(0.5)) {
    stage.Affect(fault.sources, {period, 0, Change::kThrottle, kNothing, 0});
    CutOff(crew, period, stage);
    fault.description += ", and traffic stops";
  }
  return fault;
}

Fault PortDown(const Timing& timing, Stage& stage) {
  Random& random = stage.random;
  const Crew crew = stage.AddBusyCrew(
      random.Chance(0.85) ? EitherMlx5(random) : Fabric::kMana,
      random.Size(10, 64));
  Fault fault =
      BeginFault("port_down", crew, timing, 6 * kMinute, 8 * kMinute, random);
  if (random.Chance(0.25)) {
    fault.sources = SetApart(crew, random.Size(3, 8), 0, stage);
    fault.description = "a rack's switch fails";
  } else {
    fault.sources = OneDevice(crew, random);
    fault.description = "a link is down";
    MaybeAfterReboot(fault, stage);
  }
  stage.Affect(fault.sources, {fault.period, 0, Change::kPortDown});
  CutOff(crew, fault.period, stage);
  return fault;
}

Fault PortFlapping(const Timing& timing, Stage& stage) {
  Random& random = stage.random;
  const Crew crew = stage.AddBusyCrew(EitherMlx5(random), random.Size(4, 32));
  Fault fault = {.kind = "port_flapping",
                 .period = {timing.onset, timing.onset},
                 .sources = OneDevice(crew, random),
                 .job = crew.job};
  const size_t flaps = random.Size(4, 20);
  const Seconds usual_down = random.Magnitude(1, 25);
  const Seconds usual_up = random.Magnitude(20, 150);
  Seconds time = timing.onset;
  for (size_t flap = 1; flap <= flaps; ++flap) {
    const Period down = Lasting(time, random.Around(usual_down, 0.5));
    stage.Affect(fault.sources, {down, 0, Change::kPortDown});
    stage.Add(fault.sources, down, kTimeouts, 2, 1);
    stage.Add(fault.sources, Lasting(time, 1), kSymbolErrors, 20, 1);
    stage.Throttle(crew.hosts, down, 0.3);
    if (flap == 4) fault.deadline = time + 5 * kMinute;
    fault.period.until = down.until;
    time = down.until + random.Around(usual_up, 0.5);
  }
  fault.description =
      absl::StrFormat("%d flaps of about %.0f s, about %.0f s apart", flaps,
                      usual_down, usual_up);
  return fault;
}

Fault PortSlow(const Timing& timing, Stage& stage) {
  Random& random = stage.random;
  const Crew crew = stage.AddBusyCrew(EitherMlx5(random), random.Size(6, 48));
  Fault fault =
      BeginFault("port_slow", crew, timing, 10 * kMinute, 10 * kMinute, random);
  const double share = random.OneOf({0.5, 0.5, 0.25});
  fault.sources = OneDevice(crew, random);
  fault.description = absl::StrCat("a link runs at ", share, " of its speed");
  if (random.Chance(0.3)) {
    // Only its peers can tell.
    HostPlan& old = stage.host(crew.hosts[0]);
    old.life.until = timing.onset - 3 * kMinute;
    old.announces_departure = true;
    fault.sources[0].host =
        stage.AddSuccessor(crew.hosts[0], timing.onset, random.Chance(0.5));
    stage.Run(crew.job, {fault.sources[0].host}, {.from = timing.onset});
    fault.deadline += 5 * kMinute;
    fault.period.until += 5 * kMinute;
    fault.description += " on a new host";
  } else {
    MaybeAfterReboot(fault, stage);
    stage.Affect(fault.sources,
                 {Lasting(timing.onset, 3), 0, Change::kPortDown});
  }
  stage.Affect(fault.sources,
               {fault.period, 0, Change::kLinkRate, kNothing, share});
  if (random.Chance(0.5)) stage.Throttle(crew.hosts, fault.period, share);
  return fault;
}

Fault DeviceMissing(const Timing& timing, Stage& stage) {
  Random& random = stage.random;
  const Crew crew = stage.AddBusyCrew(stage.AnyFabric(), random.Size(4, 32));
  Fault fault = BeginFault("device_missing", crew, timing, 8 * kMinute,
                           10 * kMinute, random);
  fault.sources = OneDevice(crew, random);
  fault.description = "a device is gone";
  MaybeAfterReboot(fault, stage);
  stage.Affect(fault.sources, {fault.period, 0, Change::kDeviceGone});
  CutOff(crew, fault.period, stage);
  return fault;
}

Fault PhysicalErrors(const Timing& timing, Stage& stage) {
  Random& random = stage.random;
  const Crew crew = stage.AddBusyCrew(EitherMlx5(random), random.Size(4, 32));
  Fault fault = BeginFault("physical_errors", crew, timing, 12 * kMinute,
                           15 * kMinute, random);
  const Period& period = fault.period;
  fault.sources = OneDevice(crew, random);
  // InfiniBand allows 120 symbol errors an hour. This is 1,800 or more.
  const double symbols = random.Magnitude(0.5, 150);
  const double damaged = symbols * random.Between(0.1, 1);
  stage.Add(fault.sources, period, kSymbolErrors, symbols, 1);
  stage.Add(fault.sources, period, kDamagedPackets, damaged, 1);
  stage.Add(fault.sources, period, kGaps, damaged, 1);
  if (random.Chance(0.5)) {
    stage.Add(fault.sources, period, kLinkRecoveries, 0.02, 1);
    stage.Add(fault.sources, period, kTimeouts, damaged / 10, 1);
  }
  stage.Add(crew.Devices(1, 2), period, kNaks, damaged / 2, 1);
  fault.description = absl::StrFormat("%.1f symbol errors a second", symbols);
  return fault;
}

Fault AgentSilent(const Timing& timing, Stage& stage) {
  Random& random = stage.random;
  const size_t silent =
      random.OneOf<size_t>({1, 1, 1, random.Size(4, 8), random.Size(16, 64)});
  const Crew crew =
      stage.AddBusyCrew(stage.AnyFabric(), silent + random.Size(3, 48));
  Fault fault = BeginFault("agent_silent", crew, timing, 15 * kMinute,
                           17 * kMinute, random);
  fault.sources = silent == 1 ? crew.Devices(0, 1, kEveryDevice)
                              : SetApart(crew, silent, kEveryDevice, stage);
  for (const DeviceRef& device : fault.sources) {
    HostPlan& host = stage.host(device.host);
    if (silent > 8) host.zone = stage.spare_zone();
    host.outages.push_back({fault.period, silent == 1 ? Outage::kAgentDown
                                                      : Outage::kBatchesLost});
  }
  fault.description = silent == 1   ? "an agent dies"
                      : silent <= 8 ? "a rack falls silent"
                                    : "a zone falls silent";
  return fault;
}

Fault SourceBlind(const Timing& timing, Stage& stage) {
  Random& random = stage.random;
  const Crew crew = stage.AddBusyCrew(stage.AnyFabric(), random.Size(4, 48));
  Fault fault = BeginFault("source_blind", crew, timing, 15 * kMinute,
                           15 * kMinute, random);
  std::vector<SourceProblem> problems;
  const auto lose = [&](const char* source, int device, const char* scope,
                        const char* cause) {
    problems.push_back({fault.period, source, device, scope, cause});
  };
  if (random.Chance(0.4)) {
    fault.sources = crew.Devices(0, 1);
    lose("netlink", 0, scope::kPort, "Invalid argument");
    for (const char* scope : {scope::kPort, scope::kCounters, scope::kDevice})
      lose("sysfs", 0, scope, "Invalid argument");
    fault.description = "a device's counters cannot be read";
  } else {
    // As when a new policy takes a privilege away.
    fault.sources = crew.Devices(
        0, random.OneOf<size_t>({1, crew.hosts.size()}), kEveryDevice);
    if (crew.machine.hardware->fabric == Fabric::kRoce && random.Chance(0.5)) {
      lose("ethtool", kEveryDevice, scope::kEthtool, "Permission denied");
    } else {
      lose("resources", kEveryDevice, scope::kResources, "Permission denied");
    }
    fault.description = problems[0].source + " is unavailable";
  }
  for (const DeviceRef& device : fault.sources) {
    std::vector<SourceProblem>& planned = stage.host(device.host).problems;
    planned.insert(planned.end(), problems.begin(), problems.end());
  }
  return fault;
}

}  // namespace rdmascope::sim
