#include "agent/sim/simulated_host.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "agent/sim/tenants.h"
#include "common/resource_types.h"

namespace rdmascope::sim {
namespace {

constexpr absl::Duration kCensusInterval = absl::Seconds(30);
constexpr double kIdleLoad = 0.02;
constexpr double kThrottledShare = 0.4;

// The share of the `interval` before `time` that lies after `onset`.
double ShareAfter(absl::Time onset, absl::Time time, absl::Duration interval) {
  return std::clamp(absl::FDivDuration(time - onset, interval), 0.0, 1.0);
}

// What a counter of 64 bits or fewer shows after counting to `total`.
uint64_t Wrapped(uint64_t origin, double total, int bits) {
  const uint64_t value =
      origin + static_cast<uint64_t>(std::fmod(total, 0x1p64));
  return value & (~uint64_t{0} >> (64 - bits));
}

}  // namespace

SimulatedHost::SimulatedHost(const Plan& plan, size_t index)
    : plan_(plan),
      host_(plan.hosts[index]),
      ticks_per_census_(std::max<int64_t>(1, kCensusInterval / plan.interval)),
      random_(host_.seed) {
  for (int number = 0; number < host_.hardware->devices; ++number) {
    const bool congested = host_.hardware->has_cnps && random_.Below(2) == 0;
    Device device = {
        .ref = {index, number},
        .description = host_.hardware->Describe(number),
        .load = random_.Between(0.4, 0.7),
        .steady_cnps_per_second = congested ? random_.Between(2'000, 12'000)
                                            : random_.Between(0, 50)};
    const Activities rates = Rates(device, plan.start);
    const double uptime_seconds =
        absl::ToDoubleSeconds(plan.start - host_.boot);
    for (const ReadingModel& reading : host_.hardware->readings) {
      for (const CounterModel& counter : reading.counters) {
        const double rate = counter.factor * rates[counter.activity];
        // Busy 32-bit counters start so as to wrap within two hours.
        device.origins.push_back(
            counter.bits == 32 && rate > 1
                ? -static_cast<uint64_t>(rate * random_.Between(60, 7200))
                : counter.level + static_cast<uint64_t>(rate * uptime_seconds));
      }
    }
    devices_.push_back(std::move(device));
  }
}

Snapshot SimulatedHost::Tick() {
  const absl::Time time = next_time();
  Snapshot snapshot = {.time = time, .monotonic_time = time - host_.boot};
  for (Device& device : devices_) {
    const Activities rates = Rates(device, time);
    for (size_t activity = 0; activity < rates.size(); ++activity) {
      device.totals[activity] +=
          rates[activity] * absl::ToDoubleSeconds(plan_.interval);
    }
    snapshot.devices.push_back(Read(device, time));
  }
  v1::SourceStatus& source = snapshot.sources.emplace_back();
  source.set_source("simulator");
  source.set_state(v1::SOURCE_STATE_WORKING);
  ++ticks_;
  return snapshot;
}

SimulatedHost::Activities SimulatedHost::Rates(const Device& device,
                                               absl::Time time) {
  const double running = ShareAfter(host_.job.start, time, plan_.interval);
  const double bytes =
      (kIdleLoad + running * device.load) *
      static_cast<double>(host_.hardware->link_bytes_per_second);
  Activities rates = {};
  rates[kTxBytes] = random_.Around(bytes, 0.15);
  rates[kRxBytes] = random_.Around(bytes, 0.15);
  rates[kCnpsSent] =
      running * random_.Around(device.steady_cnps_per_second, 0.2);
  rates[kCnpsReceived] =
      running * random_.Around(device.steady_cnps_per_second, 0.2);
  rates[kRetransmits] = running * random_.Between(0, 0.5);
  rates[kSeconds] = 1;

  for (const Storm& storm : plan_.storms) {
    const double raging = ShareAfter(storm.onset, time, plan_.interval);
    const auto replace = [&](Activity activity, double rate) {
      rates[activity] = std::lerp(rates[activity], rate, raging);
    };
    if (storm.receiver == device.ref) {
      replace(kCnpsSent, random_.Around(storm.cnps_per_second, 0.05));
      replace(kRxBytes, 0.97 * static_cast<double>(
                                   host_.hardware->link_bytes_per_second));
    } else if (std::ranges::count(storm.senders, device.ref) > 0) {
      replace(kCnpsReceived, random_.Around(storm.cnps_per_second, 0.05) /
                                 static_cast<double>(storm.senders.size()));
      replace(kTxBytes, kThrottledShare * rates[kTxBytes]);
    }
  }
  return rates;
}

DeviceSnapshot SimulatedHost::Read(const Device& device, absl::Time time) {
  DeviceSnapshot snapshot = {.device = device.description};
  auto origin = device.origins.begin();
  for (const ReadingModel& model : host_.hardware->readings) {
    Reading reading = {
        model.port, model.scope, model.names, {}, time - host_.boot};
    reading.values.reserve(model.counters.size());
    for (const CounterModel& counter : model.counters) {
      reading.values.push_back(
          Wrapped(*origin++, counter.factor * device.totals[counter.activity],
                  counter.bits));
    }
    snapshot.readings.push_back(std::move(reading));
  }
  if (ticks_ % ticks_per_census_ != 0) return snapshot;

  auto census = std::make_shared<ResourceCensus>();
  census->monotonic_time = time - host_.boot;
  census->owners = OwnersAt(plan_, device.ref, time, random_);
  for (const ResourceType& type : ResourceTypes()) (census->total.*type.set)(0);
  census->total.clear_ah_slots();
  census->total.set_ah_method(v1::AH_METHOD_ESTIMATED);
  for (const Owner& owner : census->owners)
    AddResourceCounts(owner.counts, census->total);
  snapshot.resources = std::move(census);
  return snapshot;
}

}  // namespace rdmascope::sim
