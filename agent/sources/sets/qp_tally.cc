#include "agent/sources/sets/qp_tally.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"

namespace rdmascope {
namespace {

constexpr uint64_t kRange32 = uint64_t{1} << 32;

bool ShareQp(const QpCounter& a, const QpCounter& b) {
  return absl::c_any_of(
      a.qps, [&](uint32_t qp) { return absl::c_binary_search(b.qps, qp); });
}

// A value that falls without wrapping is that of a new counter with the old id.
uint64_t Gain(uint64_t before, uint64_t now, bool may_wrap) {
  if (now >= before) return now - before;
  const bool wrapped =
      may_wrap && before < kRange32 && before - now > kRange32 / 2;
  return wrapped ? kRange32 - before + now : now;
}

}  // namespace

QpTally::QpTally(std::vector<Column> columns) : columns_(std::move(columns)) {
  std::vector<std::string> names;
  names.reserve(columns_.size());
  for (const Column& column : columns_) names.push_back(column.name);
  names_ = std::make_shared<const std::vector<std::string>>(std::move(names));
}

void QpTally::Update(std::span<const QpCounter> counters, absl::Duration since,
                     absl::Duration now,
                     absl::FunctionRef<Origin(const QpCounter&)> origin_of) {
  // Known counters first, so that newcomers cannot take their series' places.
  std::vector<const QpCounter*> newcomers;
  for (const QpCounter& counter : counters) {
    const auto known = tracked_.find(counter.id);
    if (known != tracked_.end() && Continues(known->second, counter)) {
      Advance(known->second, counter, since, now);
    } else {
      newcomers.push_back(&counter);
    }
  }
  updated_ = now;
  for (const QpCounter* counter : newcomers) {
    const Origin origin = origin_of(*counter);
    Tracked& tracked = tracked_[counter->id] = {
        .values = origin.is_new ? std::vector<uint64_t>(columns_.size())
                                : ValuesOf(*counter),
        .label = Admit(origin.label)};
    Advance(tracked, *counter, since, now);
  }
  const auto is_over = [&](const auto& entry) {
    return now - entry.second.seen > kLinger;
  };
  std::erase_if(tracked_, is_over);
  std::erase_if(series_, is_over);
}

std::vector<uint64_t> QpTally::ValuesOf(const QpCounter& counter) const {
  std::vector<uint64_t> values(columns_.size());
  for (const auto& [name, value] : counter.values) {
    const auto column = absl::c_find(*names_, name);
    if (column != names_->end()) values[column - names_->begin()] = value;
  }
  return values;
}

// Ids are used again at once. A dump can also skip a counter, which must not
// then be taken for a new one and counted from zero a second time.
bool QpTally::Continues(const Tracked& tracked,
                        const QpCounter& counter) const {
  const QpCounter& last = tracked.counter;
  // The kernel stops naming a thread that has exited.
  if ((counter.thread != 0 && counter.thread != last.thread) ||
      counter.qp_type != last.qp_type) {
    return false;
  }
  // Only an automatic counter can outlive every QP that it had.
  return ShareQp(last, counter) ||
         (counter.automatic && tracked.seen == updated_);
}

void QpTally::Advance(Tracked& tracked, const QpCounter& counter,
                      absl::Duration since, absl::Duration now) {
  const auto [entry, is_new] = series_.try_emplace(tracked.label);
  Series& series = entry->second;
  if (is_new) series = {std::vector<uint64_t>(columns_.size()), since};
  const bool same_qps = ShareQp(tracked.counter, counter);
  std::vector<uint64_t> values = ValuesOf(counter);
  for (size_t i = 0; i < columns_.size(); ++i) {
    series.totals[i] += Gain(tracked.values[i], values[i],
                             same_qps && columns_[i].wraps_at_32_bits);
  }
  tracked.counter = {
      .thread = counter.thread, .qp_type = counter.qp_type, .qps = counter.qps};
  tracked.values = std::move(values);
  tracked.seen = series.seen = now;
}

QpTally::Label QpTally::Admit(const Label& label) {
  if (series_.size() < kMaxSeries || series_.contains(label)) return label;
  const auto idlest = std::ranges::min_element(
      series_, {}, [](const auto& entry) { return entry.second.seen; });
  if (idlest->second.seen == updated_) {
    return {.tenant = kOverflowTenant, .instance = label.instance};
  }
  series_.erase(idlest);
  return label;
}

std::vector<Reading> QpTally::Readings() const {
  std::vector<Reading> readings;
  if (columns_.empty()) return readings;
  readings.reserve(series_.size());
  for (const auto& [label, series] : series_) {
    readings.push_back({.names = names_,
                        .values = series.totals,
                        .monotonic_time = updated_,
                        .tenant = label.tenant,
                        .job = label.job,
                        .instance = label.instance,
                        .start = series.start});
  }
  return readings;
}

bool QpTally::overflows() const {
  return absl::c_any_of(series_, [&](const auto& entry) {
    return entry.first.tenant == kOverflowTenant &&
           entry.second.seen == updated_;
  });
}

}  // namespace rdmascope
