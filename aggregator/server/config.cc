#include "aggregator/server/config.h"

#include <filesystem>

#include "common/status_macros.h"

namespace rdmascope {

absl::StatusOr<Config> Config::Load(const ConfigSource& source) {
  Setting file;
  if (!source.path.empty()) {
    ASSIGN_OR_RETURN(file, Setting::Load(source.path));
    // A failed write leaves this, and to obey it would remove every hook.
    if (file.is_empty()) {
      return file.Mistake(
          "the file is empty; for the defaults, write {} in it");
    }
  }
  std::vector<absl::string_view> keys = OwnKeys();
  for (const absl::string_view key : Rules::Keys()) keys.push_back(key);
  RETURN_IF_ERROR(file.CheckKeys(keys));

  Config config{.source = source};
  ASSIGN_OR_RETURN(config.rules, Rules::Parse(file));
  const std::string folder = std::filesystem::path(source.path).parent_path();
  ASSIGN_OR_RETURN(
      config.destinations,
      ParseHooks(file, folder, config.rules.kinds(), source.alertmanagers));
  // ParseHooks() has checked it.
  if (const Setting cell = file["cell"]) {
    ASSIGN_OR_RETURN(config.cell, cell.Text());
  }
  ASSIGN_OR_RETURN(config.remote_targets,
                   ParseRemoteTargets(file["remote_write"], folder, config.cell,
                                      source.remote_write));
  ASSIGN_OR_RETURN(config.access, AccessPolicy::Parse(file["access"], folder));
  return config;
}

}  // namespace rdmascope
