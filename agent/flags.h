// The agent's flags, checked.

#ifndef RDMASCOPE_AGENT_FLAGS_H_
#define RDMASCOPE_AGENT_FLAGS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "agent/identity/host_identity.h"
#include "agent/once/render.h"
#include "agent/service/config_file.h"
#include "agent/sources/bpf/ah/ah_source.h"
#include "agent/spool/spool.h"
#include "agent/tenants/process_resolver.h"

namespace rdmascope {

struct AgentSettings {
  // An agent with nowhere to report is a mistake, unless it serves /metrics.
  bool reports() const {
    return !aggregators.empty() || metrics_address.empty();
  }

  bool check = false;
  bool check_config = false;
  // Set for --once.
  Renderer render_once = nullptr;
  bool unpin = false;
  // Either may be empty, for none.
  std::string aggregators;
  std::string metrics_address;
  SpoolOptions spool;  // But for its host_id.
  IdentityOptions identity;
  ProcessResolver::Options tenants;
  // FAREWELL_UNSPECIFIED to find out when the time comes.
  v1::Farewell farewell = v1::FAREWELL_UNSPECIFIED;

  std::string sysfs_root;
  std::vector<std::string> sources;
  std::vector<std::string> excluded_devices;
  ConfigFile config;
  std::string heartbeat_file;
  absl::Duration interval;
  // A multiple of `interval`.
  absl::Duration resource_interval;
  absl::Duration device_timeout;
  absl::Duration flush_timeout;
  double trace_cpu_percent = 0;
  AhOptions ah;
};

// InvalidArgument names the flag that is wrong, and says what would be right.
absl::StatusOr<AgentSettings> SettingsFromFlags();

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_FLAGS_H_
