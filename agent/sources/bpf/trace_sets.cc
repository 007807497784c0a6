#include "agent/sources/bpf/trace_sets.h"

#include <algorithm>
#include <utility>

#include "common/protocol.h"

namespace rdmascope {
namespace {

// Beyond the bound, for the sets of tenant kOther that keep their instance.
constexpr size_t kSpareSets = 32;

}  // namespace

TraceSets::TraceSets(std::string scope, std::vector<std::string> names,
                     absl::Duration start, size_t max_sets)
    : scope_(std::move(scope)),
      names_(std::make_shared<std::vector<std::string>>(std::move(names))),
      max_sets_(max_sets),
      last_report_(start) {}

void TraceSets::OnlyForWholeHost(const std::string& name) {
  host_only_ = std::ranges::find(*names_, name) - names_->begin();
  auto others = std::make_shared<std::vector<std::string>>(*names_);
  std::erase(*others, name);
  device_names_ = std::move(others);
}

void TraceSets::Add(const Key& key, std::span<const uint64_t> increases) {
  increases = increases.first(std::min(increases.size(), names_->size()));
  if (std::ranges::all_of(increases, [](uint64_t n) { return n == 0; })) return;
  Key placed = key;
  if (sets_.size() >= max_sets_ && !sets_.contains(placed)) {
    placed = {key.device, kOther, "", key.instance};
    if (sets_.size() >= max_sets_ + kSpareSets && !sets_.contains(placed) &&
        !key.instance.empty()) {
      placed.instance = kOther;
    }
  }
  Set& set = Touch(placed);
  for (size_t i = 0; i < increases.size(); ++i) set.values[i] += increases[i];
}

void TraceSets::Keep(const Key& key) { Touch(key); }

void TraceSets::KeepKernelSets(const HostTick& tick) {
  for (const TracedDevice& device : tick.devices) {
    Keep({device.index, kKernelTenant});
  }
}

void TraceSets::End(absl::FunctionRef<bool(const Key&)> match) {
  std::erase_if(sets_, [&](const auto& entry) { return match(entry.first); });
}

void TraceSets::Restart(absl::Duration start) {
  sets_.clear();
  last_report_ = start;
}

void TraceSets::Report(absl::Duration now, HostFindings& findings) {
  std::erase_if(sets_, [&](const auto& entry) {
    return now - entry.second.idle_since.value_or(now) >= kIdleTime;
  });
  for (auto& [key, set] : sets_) {
    if (!set.idle_since) set.idle_since = now;
    // Times travel in microseconds, and a start must come before its reading.
    set.start = std::min(set.start, now - absl::Microseconds(1));
    Reading reading = {.scope = scope_,
                       .names = names_,
                       .values = set.values,
                       .monotonic_time = now,
                       .tenant = key.tenant,
                       .job = key.job,
                       .instance = key.instance,
                       .start = set.start};
    if (key.device && host_only_) {
      reading.names = device_names_;
      reading.values.erase(reading.values.begin() + *host_only_);
    }
    findings.Add(key.device, std::move(reading));
  }
  last_report_ = now;
}

TraceSets::Set& TraceSets::Touch(const Key& key) {
  const auto [entry, added] = sets_.try_emplace(key);
  Set& set = entry->second;
  if (added) set = {last_report_, std::vector<uint64_t>(names_->size())};
  set.idle_since.reset();
  return set;
}

}  // namespace rdmascope
