#include "common/catalog/catalog.h"

#include <algorithm>
#include <deque>
#include <limits>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/catalog/tables.h"
#include "common/catalog/trace_scopes.h"
#include "common/protocol.h"

namespace rdmascope {
namespace {

constexpr int kPriorities = 8;

uint64_t MaxValue(int bits) {
  return std::numeric_limits<uint64_t>::max() >> (64 - bits);
}

CounterInfo Describe(const catalog::Table& table, const catalog::Row& row) {
  const SignalInfo* signal = FindSignal(row.signal);
  return {
      .kind = table.kind,
      .bits = table.bits,
      .may_stick_at_32_bits = table.may_stick_at_32_bits,
      .unit = row.unit.empty() && signal != nullptr ? signal->unit : row.unit,
      .signal = signal,
      .scale = row.scale,
      .tier = table.tier};
}

// What can be said of a counter that is one of these two.
CounterInfo Agreement(CounterInfo a, const CounterInfo& b) {
  if (a.kind != b.kind || a.signal != b.signal || a.scale != b.scale) return {};
  // Too wide loses the interval of a wrap; too narrow makes a reset a spike.
  a.bits = std::max(a.bits, b.bits);
  if (a.unit != b.unit) a.unit = {};
  return a;
}

// The tables, indexed.
class Index {
 public:
  static const Index& Get() {
    static const Index* const index = new Index;
    return *index;
  }

  // Null if there is none. The empty driver has what all drivers agree on.
  const CounterInfo* Find(absl::string_view driver, absl::string_view scope,
                          absl::string_view name) const {
    const auto found = counters_.find(Key(driver, scope, name));
    return found == counters_.end() ? nullptr : &found->second;
  }

  // Whether each driver gives the names of this scope its own meaning.
  bool IsDriverScope(absl::string_view scope) const {
    return driver_scopes_.contains(scope);
  }

  const absl::flat_hash_set<absl::string_view>& drivers() const {
    return drivers_;
  }
  std::span<const CatalogEntry> entries() const { return entries_; }

 private:
  using Key =
      std::tuple<absl::string_view, absl::string_view, absl::string_view>;

  Index() {
    for (const catalog::Table& table : catalog::DriverTables()) {
      drivers_.insert(table.driver);
      driver_scopes_.insert(table.scope);
      AddTable(table);
    }
    for (const catalog::Table& table : catalog::SharedTables()) AddTable(table);
  }

  void AddTable(const catalog::Table& table) {
    for (const catalog::Row& row : table.rows) {
      for (const absl::string_view name : absl::StrSplit(row.names, ", ")) {
        AddEntry({table.driver, table.scope,
                  names_.emplace_back(absl::StrCat(table.prefix, name)),
                  Describe(table, row)});
      }
    }
  }

  void AddEntry(const CatalogEntry& entry) {
    entries_.push_back(entry);
    if (!absl::StrContains(entry.name, '#')) return AddName(entry, entry.name);
    for (int priority = 0; priority < kPriorities; ++priority) {
      AddName(entry, names_.emplace_back(absl::StrReplaceAll(
                         entry.name, {{"#", absl::StrCat(priority)}})));
    }
  }

  void AddName(const CatalogEntry& entry, absl::string_view name) {
    counters_[Key(entry.driver, entry.scope, name)] = entry.info;
    CounterInfo& agreed =
        counters_.try_emplace(Key("", entry.scope, name), entry.info)
            .first->second;
    agreed = Agreement(agreed, entry.info);
  }

  std::deque<std::string> names_;  // What the views below point to.
  std::vector<CatalogEntry> entries_;
  absl::flat_hash_map<Key, CounterInfo> counters_;
  absl::flat_hash_set<absl::string_view> drivers_;
  absl::flat_hash_set<absl::string_view> driver_scopes_;
};

// A point of a counter set sees part of what its port does, so it feeds no
// signal.
CounterInfo SetCounter(absl::string_view driver, absl::string_view name) {
  if (name == "packets")
    return {.kind = CounterKind::kCumulative, .unit = "packets"};
  if (name == "bytes")
    return {.kind = CounterKind::kCumulative, .unit = "bytes"};
  const CounterInfo port = LookUpCounter(driver, scope::kPort, name);
  return {.kind = port.kind, .bits = port.bits, .unit = port.unit};
}

// Whether it is one of the counts that each agent or kernel names for itself.
bool IsEventCount(absl::string_view scope, absl::string_view name) {
  return scope == scope::kCmEvents || (absl::StrContains(name, kBucketMark) &&
                                       FindTraceScope(scope) != nullptr);
}

}  // namespace

bool CounterInfo::IsSaturated(uint64_t value) const {
  switch (kind) {
    case CounterKind::kSaturating:
      return value == MaxValue(bits);
    case CounterKind::kCumulative:
      // No count reaches 2^64 - 1: ionic gives it for what it cannot decode.
      return value == MaxValue(64) ||
             (may_stick_at_32_bits && value == MaxValue(32));
    case CounterKind::kUnknown:
    case CounterKind::kGauge:
      break;
  }
  return false;
}

CounterInfo LookUpCounter(absl::string_view driver, absl::string_view scope,
                          absl::string_view name) {
  const Index& index = Index::Get();
  const bool own =
      index.IsDriverScope(scope) && index.drivers().contains(driver);
  const CounterInfo* info = index.Find(own ? driver : "", scope, name);
  if (info != nullptr) return *info;
  if (IsSetScope(scope)) return SetCounter(driver, name);
  if (IsEventCount(scope, name)) {
    return {.kind = CounterKind::kCumulative, .unit = "events"};
  }
  return {};
}

absl::string_view GuessDriver(std::span<const std::string> port_counters) {
  const Index& index = Index::Get();
  absl::string_view best;
  size_t most_known = 0;
  for (const absl::string_view driver : index.drivers()) {
    const size_t known =
        std::ranges::count_if(port_counters, [&](const std::string& name) {
          return index.Find(driver, scope::kPort, name) != nullptr;
        });
    if (known < most_known) continue;
    best = known > most_known ? driver : "";
    most_known = known;
  }
  return 2 * most_known >= port_counters.size() ? best : "";
}

std::span<const CatalogEntry> CatalogEntries() {
  return Index::Get().entries();
}

}  // namespace rdmascope
