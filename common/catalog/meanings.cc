#include "common/catalog/meanings.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/catalog/meaning_tables.h"
#include "common/catalog/trace_scopes.h"
#include "common/protocol.h"

namespace rdmascope {
namespace {

// Empty if there is none.
absl::string_view Find(absl::string_view scope, absl::string_view name) {
  using Index =
      absl::flat_hash_map<std::pair<absl::string_view, absl::string_view>,
                          absl::string_view>;
  static const Index* const index = [] {
    auto* made = new Index;
    for (const catalog::MeaningTable& table : catalog::MeaningTables()) {
      for (const catalog::Meaning& row : table.rows) {
        for (const absl::string_view each : absl::StrSplit(row.names, ", ")) {
          (*made)[{table.scope, each}] = row.text;
        }
      }
    }
    return made;
  }();
  const auto found = index->find(std::pair(scope, name));
  return found == index->end() ? "" : found->second;
}

// The scope under which the tables have this one's names.
absl::string_view TableScope(absl::string_view name) {
  if (name == scope::kDevice || IsSetScope(name)) return scope::kPort;
  if (name == scope::kCountersExt) return scope::kCounters;
  return name;
}

std::string WithoutPriority(absl::string_view name) {
  std::string general(name);
  const size_t digit = general.find_first_of("01234567");
  if (digit != std::string::npos) general[digit] = '#';
  return general;
}

}  // namespace

std::string MeaningOf(absl::string_view scope, absl::string_view name,
                      const CounterInfo& info) {
  if (const size_t mark = name.find(kBucketMark); mark != name.npos) {
    const absl::string_view what = Find(scope, name.substr(0, mark));
    if (what.empty()) return "";
    return absl::StrCat("One bucket of a histogram: ", what);
  }
  if (scope == scope::kCmEvents) return "Times that this tracepoint fired.";
  // The name of a sysfs folder of these says what befell the message.
  if (const absl::string_view fate = Find(catalog::kCmFolders, scope),
      message = Find(catalog::kCmMessageTypes, name);
      !fate.empty() && !message.empty()) {
    return absl::StrCat(message, " ", fate);
  }
  if (scope == scope::kDeviceResources) {
    const std::string own = MeaningOf(
        scope::kResources, name, LookUpCounter("", scope::kResources, name));
    return own.empty() ? own : own + " All owners together.";
  }
  const absl::string_view table = TableScope(scope);
  absl::string_view text = Find(table, absl::StripPrefix(name, "vport_"));
  if (text.empty()) text = Find(table, WithoutPriority(name));
  if (text.empty() && info.signal != nullptr) text = info.signal->description;
  return std::string(text);
}

}  // namespace rdmascope
