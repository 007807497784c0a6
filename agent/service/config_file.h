// The file that the agent's --config names.

#ifndef RDMASCOPE_AGENT_SERVICE_CONFIG_FILE_H_
#define RDMASCOPE_AGENT_SERVICE_CONFIG_FILE_H_

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/sources/sets/config.h"
#include "agent/tenants/tenant_rules.h"

namespace rdmascope {

struct ConfigFile {
  // With no path, it is empty. An error is an InvalidArgument that names the
  // file and line.
  static absl::StatusOr<ConfigFile> Load(const std::string& path);

  // Reads `disabled_sources` again, and logs the outcome. After a mistake
  // anywhere in the file, nothing changes.
  void Reload();

  std::string path;
  std::set<std::string> disabled_sources;
  TenantRules tenant_rules;
  std::vector<CounterSetConfig> counter_sets;
  // The last two as YAML, to tell that they were edited.
  std::string read_at_start;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SERVICE_CONFIG_FILE_H_
