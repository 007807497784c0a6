#include "agent/service/config_file.h"

#include "absl/strings/str_join.h"
#include "agent/sources/registry.h"
#include "common/config/setting.h"
#include "common/status_macros.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

absl::StatusOr<std::set<std::string>> ParseSourceNames(const Setting& list) {
  const std::vector<std::string> names = SourceNames();
  ASSIGN_OR_RETURN(const std::vector<Setting> items, list.OneOrMore());
  std::set<std::string> chosen;
  for (const Setting& item : items) {
    ASSIGN_OR_RETURN(const size_t index,
                     item.Choice({names.begin(), names.end()}));
    chosen.insert(names[index]);
  }
  return chosen;
}

}  // namespace

absl::StatusOr<ConfigFile> ConfigFile::Load(const std::string& path) {
  Setting file;
  if (!path.empty()) {
    ASSIGN_OR_RETURN(file, Setting::Load(path));
    // Or a failed write would switch every source back on.
    if (file.is_empty()) {
      return file.Mistake(
          "the file is empty; for the defaults, write {} in it");
    }
  }
  RETURN_IF_ERROR(
      file.CheckKeys({"tenant_rules", "counter_sets", "disabled_sources"}));
  ConfigFile config{.path = path};
  ASSIGN_OR_RETURN(config.disabled_sources,
                   ParseSourceNames(file["disabled_sources"]));
  ASSIGN_OR_RETURN(config.tenant_rules,
                   TenantRules::Parse(file["tenant_rules"]));
  ASSIGN_OR_RETURN(config.counter_sets, ParseCounterSets(file["counter_sets"]));
  for (const char* key : {"tenant_rules", "counter_sets"}) {
    if (!file[key].is_empty()) config.read_at_start += file[key].Dump();
  }
  return config;
}

void ConfigFile::Reload() {
  if (path.empty()) return spdlog::warn("SIGHUP does nothing without --config");
  const absl::StatusOr<ConfigFile> next = Load(path);
  if (!next.ok()) {
    return spdlog::error("the config has a mistake, so nothing changes: {}",
                         std::string(next.status().message()));
  }
  if (next->read_at_start != read_at_start) {
    spdlog::warn("changes to tenant_rules and counter_sets wait for a restart");
  }
  disabled_sources = next->disabled_sources;
  spdlog::info("reloaded the config; disabled_sources: [{}]",
               absl::StrJoin(disabled_sources, ", "));
}

}  // namespace rdmascope
