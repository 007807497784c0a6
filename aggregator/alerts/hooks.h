// The hooks of the config file and the flags.

#ifndef RDMASCOPE_AGGREGATOR_ALERTS_HOOKS_H_
#define RDMASCOPE_AGGREGATOR_ALERTS_HOOKS_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "aggregator/alerts/receiver.h"
#include "common/config/setting.h"

namespace rdmascope {

// Which incidents a hook is told of. An empty list is no condition.
struct Route {
  bool Takes(const v1::Incident& incident) const;

  bool incidents = true;
  v1::Severity min_severity = v1::SEVERITY_WARNING;
  std::vector<std::string> kinds;
  std::vector<std::string> except_kinds;
  // Its tenants only.
  v1::Filter filter;
};

// One receiver of one hook.
struct Destination {
  // The hook's name, with the receiver's instance. It names the outbox too.
  std::string name;
  std::string hook;
  std::string cell;
  Route route;
  std::optional<absl::Duration> heartbeat;
  std::shared_ptr<const Receiver> receiver;
};

// What it is sent, in a line with no secret.
std::string Describe(const Destination& destination);

// A short line of text.
absl::StatusOr<std::string> ParseName(const Setting& setting);

// Fills in the rest of `settings` from its entry's keys "url", "url_file",
// "timeout", "ca_file", "token_file" and "insecure".
absl::Status ParseEndpoint(HookSettings& settings);

// Reads the keys "cell" and "hooks" of `file`, which need not be there and
// whose relative paths start in `folder`. `kinds` are those that a route may
// name. `alertmanagers` is the flag: URLs with commas between them. No error
// holds a secret or a URL.
absl::StatusOr<std::vector<Destination>> ParseHooks(
    const Setting& file, const std::string& folder,
    const std::vector<std::string>& kinds, const std::string& alertmanagers);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_ALERTS_HOOKS_H_
