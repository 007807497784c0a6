#include "aggregator/store/calm_watch.h"

#include <algorithm>
#include <utility>

#include "absl/hash/hash.h"
#include "common/cohort.h"

namespace rdmascope {
namespace {

// These bound the memory and work for one host, which is never calm past them.
constexpr size_t kMaxCnpCounters = 256;
constexpr size_t kMaxHoldings = 4096;
// Those of ended jobs are forgotten once they are this many times the rest.
constexpr size_t kHoldingsKept = 4;

// Whether it is read at every tick, and its port's whole.
bool IsPlain(const Track& track) {
  return track.interval_ms() == IntervalMs(*track.host) &&
         track.set.start_us() == 0 && track.set.tenant().empty() &&
         track.set.job().empty() && track.set.instance().empty();
}

bool SharePort(const Track& a, const Track& b) {
  return a.device == b.device &&
         (a.port() == b.port() || a.port() == 0 || b.port() == 0);
}

void BeginAt(UnixMs time, TimeRange& spell) {
  spell.first = std::max(spell.first, time);
}

}  // namespace

bool CalmWatch::Rhythm::Keeps(UnixMs time, int64_t max_gap_ms) {
  const bool on_time = time <= due_;
  const bool keeps = max_gap_ms != 0 ? on_time : on_time || due_ == 0;
  if (max_gap_ms != 0) {
    due_ = time + max_gap_ms;
  } else if (!on_time) {
    due_ = 0;
  }
  return keeps;
}

void CalmWatch::Note(const HostSchema& schema, const v1::Batch& batch,
                     HostLife& life) {
  Calm& calm = life.calm;
  const Presence& before = life.whole;
  const UnixMs time = batch.unix_ms();
  const int64_t max_gap_ms = schema.inventory->max_gap_ms();
  const bool late = time <= before.time.last;
  if (late || !begun_ || schema.inventory != before.inventory ||
      time - before.time.last > max_gap_ms ||
      before.farewell != v1::FAREWELL_UNSPECIFIED) {
    BeginAt(time + 1, calm.cnps);
    BeginAt(time + 1, calm.holdings);
  }
  if (late) return;
  begun_ = true;

  bool cnps_calm = true;
  bool holdings_calm = true;
  int64_t census_gap_ms = 0;
  int64_t ah_calls_gap_ms = 0;
  size_t holdings = 0;
  cnps_taken_ = 0;
  cnps_differ_ = false;
  const uint64_t* next = batch.values().data();
  for (int i = 0; i < batch.sets_size(); ++i) {
    const std::shared_ptr<const Track>& track = schema.tracks[batch.sets(i)];
    const Meanings& meanings = *track->meanings;
    const std::span<const uint64_t> values(next, meanings.by_position.size());
    next += values.size();
    cnps_calm &=
        TakeCnps(track, batch.monotonic_us() + batch.offsets_us(i), values);
    switch (meanings.calm_cues.kind) {
      case CalmCues::kHoldings:
        holdings += meanings.calm_cues.holdings.size();
        holdings_calm &= TakeHoldings(*track, values);
        break;
      case CalmCues::kCensus:
        census_gap_ms = track->max_gap_ms();
        break;
      case CalmCues::kAhCalls:
        ah_calls_gap_ms = track->max_gap_ms();
        break;
      case CalmCues::kAhErrors:
        holdings_calm = false;
        break;
      case CalmCues::kOther:
        break;
    }
  }

  if (cnps_differ_ || cnps_taken_ != cnps_.size() || calm.cnps.last == 0) {
    cnps_.resize(std::min(cnps_taken_, cnps_.size()));
    calm.cnp_ports = cnps_taken_ == cnps_.size() ? CountPorts() : nullptr;
    cnps_calm = false;
  }
  most_holdings_ = std::max(most_holdings_, holdings);
  if (holdings_.size() > kHoldingsKept * most_holdings_ ||
      holdings_.size() == kMaxHoldings) {
    holdings_ = {};
    most_holdings_ = 0;
    holdings_calm = false;
  }
  holdings_calm &= censuses_.Keeps(time, census_gap_ms);
  holdings_calm &= ah_calls_.Keeps(time, ah_calls_gap_ms);

  const bool ends = batch.farewell() != v1::FAREWELL_UNSPECIFIED;
  if (ends || !cnps_calm || calm.cnp_ports == nullptr) {
    BeginAt(time + 1, calm.cnps);
  }
  if (ends || !holdings_calm) BeginAt(time + 1, calm.holdings);
  calm.cnps.last = calm.cnp_ports != nullptr ? time + max_gap_ms : time;
  calm.traces_ahs = ah_calls_.due() != 0;
  calm.holdings.last = std::min(time + max_gap_ms, censuses_.due());
  if (calm.traces_ahs) {
    calm.holdings.last = std::min(calm.holdings.last, ah_calls_.due());
  }
}

bool CalmWatch::TakeCnps(const std::shared_ptr<const Track>& track,
                         int64_t monotonic_us,
                         std::span<const uint64_t> values) {
  bool calm = true;
  for (const CalmCues::Cnps cue : track->meanings->calm_cues.cnps) {
    const uint64_t value = values[cue.position];
    const size_t index = cnps_taken_++;
    if (index >= kMaxCnpCounters) return false;
    if (index == cnps_.size() || cnps_[index].track != track ||
        cnps_[index].cue.position != cue.position) {
      cnps_.resize(index);
      cnps_.push_back({track, cue, monotonic_us, value});
      cnps_differ_ = true;
      continue;
    }
    CnpCounter& counter = cnps_[index];
    const int64_t elapsed_us =
        monotonic_us - std::exchange(counter.monotonic_us, monotonic_us);
    const uint64_t former = std::exchange(counter.value, value);
    const CounterInfo& info = counter.info();
    calm &= elapsed_us / 1000 <= track->max_gap_ms() && value >= former &&
            !info.IsSaturated(value) &&
            static_cast<double>(value - former) * info.scale * 1e6 <
                Calm::kCnpRate * static_cast<double>(elapsed_us);
  }
  return calm;
}

bool CalmWatch::TakeHoldings(const Track& track,
                             std::span<const uint64_t> values) {
  const size_t owner =
      absl::HashOf(track.device_id(), track.set.tenant(), track.set.job());
  bool calm = true;
  for (const int position : track.meanings->calm_cues.holdings) {
    if (holdings_.size() == kMaxHoldings) return false;
    const uint64_t count = values[position];
    Bounds& bounds =
        holdings_
            .try_emplace(absl::HashOf(owner, track.layout->names(position)),
                         Bounds{count, count})
            .first->second;
    bounds = {std::min(bounds.lowest, count), std::max(bounds.highest, count)};
    if (bounds.highest - bounds.lowest >= Calm::kSpread) {
      bounds = {count, count};
      calm = false;
    }
  }
  return calm;
}

std::shared_ptr<const std::vector<Calm::CnpPorts>> CalmWatch::CountPorts()
    const {
  std::vector<Calm::CnpPorts> cohorts;
  const v1::Device* model = nullptr;
  for (const CnpCounter& counter : cnps_) {
    const Track& track = *counter.track;
    if (!IsPlain(track)) return nullptr;
    bool outranked = false;
    for (const CnpCounter& other : cnps_) {
      if (&other == &counter || other.cue.sent != counter.cue.sent ||
          !SharePort(*other.track, track)) {
        continue;
      }
      if (other.info().tier == counter.info().tier) return nullptr;
      outranked |= other.info().tier < counter.info().tier;
    }
    if (outranked) continue;
    if (model == nullptr || !SameModel(*model, *track.device)) {
      model = track.device.get();
      cohorts.push_back({Cohort(*track.host, *model)});
    }
    ++(counter.cue.sent ? cohorts.back().sending : cohorts.back().receiving);
  }
  return std::make_shared<const std::vector<Calm::CnpPorts>>(
      std::move(cohorts));
}

}  // namespace rdmascope
