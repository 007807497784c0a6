// The aggregator's config file.

#ifndef RDMASCOPE_AGGREGATOR_SERVER_CONFIG_H_
#define RDMASCOPE_AGGREGATOR_SERVER_CONFIG_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/access/policy.h"
#include "aggregator/alerts/hooks.h"
#include "aggregator/diagnosis/rules.h"
#include "aggregator/export/remote/target.h"

namespace rdmascope {

// The flags --config, --alertmanager and --remote_write. Any may be empty.
struct ConfigSource {
  std::string path;
  std::string alertmanagers;
  std::string remote_write;
};

struct Config {
  // The file's top-level keys, but for those of the rules.
  static std::vector<absl::string_view> OwnKeys() {
    return {"access", "cell", "hooks", "remote_write"};
  }

  // Reads the file, and those that it names. An error is an InvalidArgument.
  static absl::StatusOr<Config> Load(const ConfigSource& source);

  ConfigSource source;
  Rules rules;
  std::vector<Destination> destinations;
  std::string cell = "default";
  std::vector<RemoteTarget> remote_targets;
  AccessPolicy access;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_SERVER_CONFIG_H_
