#include "agent/sim/model/counters.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/protocol.h"

namespace rdmascope::sim {
namespace {

constexpr double kMarksPerCnp = 3;
// The kernel's numbers.
constexpr double kStateDown = 1;
constexpr double kStateActive = 4;
constexpr double kPolling = 2;
constexpr double kDisabled = 3;
constexpr double kLinkUp = 5;

// The share of `tick` in which `effect` is at work.
double Weight(const Effect& effect, const Period& tick) {
  const Period shared = {std::max(effect.period.from, tick.from),
                         std::min(effect.period.until, tick.until)};
  if (shared.length() <= 0) return 0;
  return shared.length() / tick.length() * effect.rhythm.ShareOf(shared);
}

}  // namespace

Counters::Counters(const HostPlan& host, int device, uint64_t seed)
    : machine_(host.machine),
      cabled_(device < machine_.devices_in_use),
      random_(seed),
      load_bias_(random_.Around(1, 0.15)),
      congestion_bias_(random_.Around(1, 0.4)) {
  for (const Effect& effect : host.effects) {
    if (effect.device == device || (effect.device == kEveryDevice && cabled_))
      effects_.Add(effect);
  }
  for (const ReadingModel& reading : machine_.hardware->readings)
    origins_.emplace_back(reading.counters.size());
}

void Counters::Advance(const Moment& moment, const Demand& demand) {
  effects_.MoveTo(moment.tick);
  const Seconds length = moment.tick.length();
  const double served = length * ApplyStates(moment);
  const double bytes = served * load_bias_ * demand.load * machine_.link_rate;
  const double congestion = served * congestion_bias_;

  Activities amounts = {};
  amounts[kTxBytes] = random_.Around(bytes, 0.15);
  amounts[kRxBytes] = random_.Around(bytes, 0.15);
  amounts[kCnpsSent] = random_.Around(congestion * demand.cnps, 0.2);
  amounts[kCnpsReceived] = random_.Around(congestion * demand.cnps, 0.2);
  amounts[kPausing] = random_.Around(congestion * demand.paused / 2, 0.5);
  amounts[kPaused] = random_.Around(congestion * demand.paused, 0.5);
  amounts[kCreditWaits] = random_.Around(congestion * demand.credit_waits, 0.5);
  amounts[kKeepAlives] = length;
  ApplyRates(moment.tick, amounts);

  for (const Activity bytes_moved : {kTxBytes, kRxBytes}) {
    amounts[bytes_moved] =
        std::min(amounts[bytes_moved], 0.98 * length * totals_[kLinkRate]);
  }
  for (const Activity time : {kPausing, kPaused})
    amounts[time] = std::min(amounts[time], length);
  // EFA counts a refusal as a failed command too.
  for (int refusal = kAhRefusals; refusal <= kPdRefusals; ++refusal)
    amounts[kCommandErrors] += amounts[refusal];
  for (int activity = 0; activity < kPortState; ++activity)
    totals_[activity] += amounts[activity];
}

double Counters::ApplyStates(const Moment& moment) {
  const Period& tick = moment.tick;
  const bool was_present = std::exchange(present_, true);
  bool up = cabled_;
  double served = 1;
  totals_[kLinkRate] = machine_.link_rate;
  for (const Effect* effect : effects_.current()) {
    const bool now = effect->period.Contains(moment.now());
    const bool begins = tick.Contains(effect->period.from);
    switch (effect->change) {
      case Change::kThrottle:
        served *= std::lerp(1, effect->value, Weight(*effect, tick));
        break;
      case Change::kPortDown:
        served *= 1 - Weight(*effect, tick);
        up &= !now;
        if (begins && effect->period.from > moment.boot) ++totals_[kLinkDowns];
        break;
      case Change::kLinkRate:
        if (now) totals_[kLinkRate] *= effect->value;
        break;
      case Change::kDeviceGone:
        present_ &= !now;
        break;
      case Change::kClearCounters:
        if (begins) Clear(scope::kCounters);
        break;
      default:
        break;
    }
  }
  if (present_ && !was_present) Clear();
  totals_[kPortState] = up ? kStateActive : kStateDown;
  totals_[kPhysicalState] = up ? kLinkUp : cabled_ ? kPolling : kDisabled;
  return served;
}

void Counters::ApplyRates(const Period& tick, Activities& amounts) {
  double ignoring = 0;
  double silent = 0;
  for (const Effect* effect : effects_.current()) {
    const double weight = Weight(*effect, tick);
    const double more = weight * effect->value;
    double& amount = amounts[effect->activity];
    switch (effect->change) {
      case Change::kScale:
        amount *= 1 - weight + more;
        break;
      case Change::kSet:
        amount =
            amount * (1 - weight) + random_.Around(more * tick.length(), 0.05);
        break;
      case Change::kAdd:
        amount += effect->clump == 0
                      ? random_.Around(more * tick.length(), 0.25)
                      : effect->clump *
                            random_.Round(more * tick.length() / effect->clump);
        break;
      case Change::kAddPerPacket:
        amount += random_.Around(more * amounts[kTxBytes] / kPacketBytes, 0.7);
        break;
      case Change::kIgnoreCnps:
        ignoring = weight;
        break;
      case Change::kSendNoCnps:
        silent = weight;
        break;
      default:
        break;
    }
  }
  amounts[kEcnMarks] = kMarksPerCnp * amounts[kCnpsSent];
  amounts[kCnpsSent] *= 1 - silent;
  amounts[kCnpsIgnored] += ignoring * amounts[kCnpsReceived];
  amounts[kCnpsReceived] *= 1 - ignoring;
}

void Counters::Age(Seconds uptime, Seconds tick) {
  for (size_t r = 0; r < origins_.size(); ++r) {
    const ReadingModel& reading = machine_.hardware->readings[r];
    if (reading.layout.scope == scope::kStatus ||
        reading.layout.scope == scope::kEvents) {
      continue;
    }
    for (size_t c = 0; c < reading.counters.size(); ++c) {
      const CounterModel& counter = reading.counters[c];
      if (counter.activity == kNothing) continue;
      const double rate = static_cast<double>(Count(counter)) / tick;
      // Errors of long ago, which are no news.
      const double old = random_.Chance(0.3) ? random_.Magnitude(1, 20'000) : 0;
      uint64_t& origin = origins_[r][c];
      if (counter.sticks) {
        origin = static_cast<uint64_t>(old) % (counter.max / 8 + 1);
      } else if (counter.max == UINT32_MAX && (rate > 1 || old > 5000)) {
        // It wraps within two hours, or within its next few events.
        origin = -static_cast<uint64_t>(5 + rate * random_.Between(60, 7200));
      } else {
        origin = static_cast<uint64_t>(old + rate * uptime);
      }
    }
  }
}

void Counters::Clear(absl::string_view scope) {
  for (size_t r = 0; r < origins_.size(); ++r) {
    const ReadingModel& reading = machine_.hardware->readings[r];
    if (reading.layout.scope == scope::kStatus) continue;
    if (!scope.empty() && reading.layout.scope != scope) continue;
    for (size_t c = 0; c < reading.counters.size(); ++c)
      origins_[r][c] = -Count(reading.counters[c]);
  }
}

void Counters::Read(size_t reading, Packer& packer) const {
  const ReadingModel& model = machine_.hardware->readings[reading];
  const std::span<uint64_t> values = packer.Read({model.layout, model.port});
  for (size_t c = 0; c < values.size(); ++c) {
    const CounterModel& counter = model.counters[c];
    const uint64_t value = origins_[reading][c] + Count(counter);
    values[c] =
        counter.sticks ? std::min(value, counter.max) : value & counter.max;
  }
}

}  // namespace rdmascope::sim
