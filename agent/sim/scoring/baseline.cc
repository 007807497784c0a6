#include "agent/sim/scoring/baseline.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/catalog/catalog.h"
#include "common/protocol.h"

namespace rdmascope::sim {

struct ThresholdRule {
  enum Test { kRateAbove, kBelowItsBest, kEventsInAnHour, kShareOfLimit };
  enum Drivers { kAll, kOnlyEfa, kNotEfa };

  const char* kind;
  bool pages;
  const char* counter;  // A signal, or a counter's own name.
  double threshold;
  Seconds hold;
  Drivers drivers = kAll;
  Test test = kRateAbove;
};

namespace {

using Rule = ThresholdRule;

constexpr bool kPage = true;
constexpr bool kWarn = false;
constexpr Rule kRules[] = {
    {"cnp_storm", kPage, "cnp_sent", 20'000, 30},
    {"cnp_storm", kPage, "cnp_received", 20'000, 30},
    {"congestion_control_broken", kWarn, "cnp_ignored", 100, 60},
    {"pfc_storm", kPage, "pause_sent_seconds", 0.2, 30},
    {"pfc_storm", kPage, "pause_received_seconds", 0.2, 30},
    {"credit_stall", kWarn, "xmit_wait", 1e6, 60},
    {"exhaustion", kWarn, "allocation_errors", 10.0 / 60, 60},
    {"exhaustion", kPage, "", 0.9, 60, Rule::kAll, Rule::kShareOfLimit},
    {"transport_distress", kWarn, "timeouts", 1, 60, Rule::kNotEfa},
    {"efa_distress", kWarn, "timeouts", 1, 60, Rule::kOnlyEfa},
    {"efa_distress", kWarn, "unresponsive_peers", 1, 60},
    {"efa_distress", kWarn, "impaired_peers", 1, 60},
    {"efa_distress", kWarn, "rx_drops", 100, 60, Rule::kOnlyEfa},
    {"device_errors", kPage, "no_completion_cmds", 0, 0},
    {"device_errors", kPage, "fatal_errors", 0, 0},
    {"device_errors", kPage, "device_fatal_events", 0, 0},
    {"port_down", kPage, "port_state", 0, 4 * kMinute, Rule::kAll,
     Rule::kBelowItsBest},
    {"port_slow", kWarn, "link_rate", 0, 60, Rule::kAll, Rule::kBelowItsBest},
    {"port_flapping", kWarn, "link_downs", 3, 0, Rule::kAll,
     Rule::kEventsInAnHour},
    {"physical_errors", kWarn, "symbol_errors", 120, 0, Rule::kAll,
     Rule::kEventsInAnHour},
    {"physical_errors", kWarn, "physical_errors", 10, 60},
    {"physical_errors", kWarn, "link_recoveries", 5.0 / 60, 60},
};
constexpr Seconds kMissingHold = 30;
constexpr Seconds kBlindHold = 5 * kMinute;
constexpr Seconds kSilentHold = 15 * kMinute;
// An alert lasts until its rule has been quiet for this long.
constexpr Seconds kKeepFiring = 5 * kMinute;

// What a raw value is multiplied by, or 0 if `rule` is not for this counter.
double ScaleFor(const Rule& rule, const v1::Device& device,
                const std::string& scope, const std::string& name,
                const CounterInfo& info) {
  const bool is_efa = device.driver() == "efa";
  if (rule.drivers == (is_efa ? Rule::kNotEfa : Rule::kOnlyEfa)) return 0;
  if (rule.test != Rule::kShareOfLimit) {
    const bool matches = name == rule.counter ||
                         (info.signal && info.signal->name == rule.counter);
    return matches ? info.scale : 0;
  }
  if (scope != scope::kDeviceResources) return 0;
  const bool is_ah = is_efa ? name == "ah_slots" : name.starts_with("ah_");
  const auto limit = device.limits().find(is_ah ? "ah" : name);
  return limit == device.limits().end()
             ? 0
             : 1 / static_cast<double>(limit->second);
}

}  // namespace

void Baseline::See(const Parcel& parcel, Seconds now) {
  if (parcel.schema != schema_) {
    Bind(*parcel.schema, now);
    schema_ = parcel.schema;
  }
  const v1::Batch& batch = parcel.batch;
  silent_since_ =
      batch.farewell() == v1::FAREWELL_HOST_DEPARTING ? kForever : now;
  const uint64_t* values = batch.values().data();
  for (const uint32_t set : batch.sets()) {
    for (Watch* watch : sets_[set].watches) {
      if (!Holds(*watch, values[watch->index], now)) {
        watch->since = kForever;
        continue;
      }
      watch->since = std::min(watch->since, now);
      if (now - watch->since >= watch->rule->hold - 1e-3)
        Fire(watch->rule->kind, watch->rule->pages, watch->device, now);
    }
    values += sets_[set].width;
  }
  for (const auto& [device, since] : missing_since_) {
    if (now - since >= kMissingHold) Fire("device_missing", kPage, device, now);
  }
  if (now - blind_since_ >= kBlindHold) Fire("source_blind", kWarn, "", now);
}

void Baseline::SeeNothing(Seconds now) {
  if (now - silent_since_ < kSilentHold) return;
  Fire("agent_silent", kWarn, "", now);
  silent_since_ = kForever;
}

void Baseline::Bind(const v1::Schema& schema, Seconds now) {
  if (schema_ != nullptr) {
    for (const v1::Device& device : schema_->devices())
      missing_since_.try_emplace(device.name(), now);
  }
  for (const v1::Device& device : schema.devices())
    missing_since_.erase(device.name());
  bool blind = false;
  for (const v1::SourceStatus& source : schema.sources()) {
    for (const v1::Problem& problem : source.problems())
      blind |= problem.counter().empty() && !problem.recovered();
  }
  blind_since_ = blind ? std::min(blind_since_, now) : kForever;

  sets_.clear();
  for (const v1::CounterSet& set : schema.sets()) {
    const v1::Layout& layout = schema.layouts(static_cast<int>(set.layout()));
    const v1::Device& device = schema.devices(static_cast<int>(set.device()));
    sets_.push_back({layout.names_size()});
    if (!set.tenant().empty()) continue;
    for (int index = 0; index < layout.names_size(); ++index) {
      const std::string& name = layout.names(index);
      const CounterInfo info =
          LookUpCounter(device.driver(), layout.scope(), name);
      for (const Rule& rule : kRules) {
        const double scale = ScaleFor(rule, device, layout.scope(), name, info);
        if (scale == 0) continue;
        const auto entry = watches_.try_emplace(
            {&rule, absl::StrCat(device.name(), "/", name)},
            Watch{&rule, device.name(), index, scale});
        sets_.back().watches.push_back(&entry.first->second);
      }
    }
  }
}

bool Baseline::Holds(Watch& watch, uint64_t value, Seconds now) {
  const Seconds elapsed = now - std::exchange(watch.last_time, now);
  const uint64_t last = std::exchange(watch.last, value);
  // A fall, be it a wrap or a reset, gives no increase.
  const uint64_t increase = value > last && elapsed < kHour ? value - last : 0;
  const double level = static_cast<double>(value) * watch.scale;
  const double threshold = watch.rule->threshold;
  switch (watch.rule->test) {
    case Rule::kRateAbove:
      return static_cast<double>(increase) * watch.scale > threshold * elapsed;
    case Rule::kShareOfLimit:
      return level >= threshold;
    case Rule::kBelowItsBest:
      watch.highest = std::max(watch.highest, level);
      return level < watch.highest;
    case Rule::kEventsInAnHour: {
      // Only the latest events that are needed to reach the threshold are kept.
      const auto needed = static_cast<size_t>(threshold);
      std::vector<Seconds>& events = watch.events;
      if (increase > 0) {
        events.insert(events.begin(), std::min<size_t>(increase, needed), now);
        if (events.size() > needed) events.resize(needed);
      }
      return events.size() == needed && now - events.back() < kHour;
    }
  }
  return false;
}

void Baseline::Fire(const char* kind, bool pages, const std::string& device,
                    Seconds now) {
  Seconds& last =
      last_fired_.try_emplace({kind, device}, -kForever).first->second;
  if (now - std::exchange(last, now) < kKeepFiring) return;
  const std::string& host = schema_->host().name();
  alerts_.push_back({.kind = kind,
                     .pages = pages,
                     .opened = start_ + absl::Seconds(now),
                     .hosts = {host},
                     .summary = absl::StrCat(host, " ", device),
                     .first_suspect = {host, device},
                     .last_suspect = {host, device}});
}

}  // namespace rdmascope::sim
