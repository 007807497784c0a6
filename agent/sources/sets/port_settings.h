// Makes and undoes the counter settings of one port, and no other program's.

#ifndef RDMASCOPE_AGENT_SOURCES_SETS_PORT_SETTINGS_H_
#define RDMASCOPE_AGENT_SOURCES_SETS_PORT_SETTINGS_H_

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "agent/sources/netlink/nldev.h"
#include "agent/sources/sets/ledger.h"

namespace rdmascope {

// What the sets on a port need of it.
struct WantedSettings {
  uint32_t auto_mask = 0;
  std::set<uint32_t> qps;
  std::set<std::string> optional;
};

// A change is claimed in the ledger before it is made, and the claim is given
// up after it is undone, so the agent may be killed at any point. Keeps no
// state of its own.
class PortSettings {
 public:
  PortSettings(Nldev& nldev, Ledger& ledger, Ledger::Key key)
      : nldev_(nldev), ledger_(ledger), key_(std::move(key)) {}

  Nldev& nldev() const { return nldev_; }
  uint32_t port() const { return key_.port; }

  // Undoes all that is ours and is not in `keep`. After an error, what is left
  // stays claimed.
  absl::Status ReleaseAllBut(const WantedSettings& keep);

  // Has the port group new QPs by at least `mask`. Returns whether that took a
  // change, in which case the port had no counter.
  absl::StatusOr<bool> EnsureAutoMode(uint32_t mask);

  // For a QP that is not bound. Returns the id of its new counter.
  absl::StatusOr<uint32_t> Bind(uint32_t qp);

  // Gives up the claims to bindings that are no more, as their numbers may
  // come to mean another program's. `counters` are all of the port's.
  absl::Status ForgetEndedBindings(std::span<const QpCounter> counters);

  // Returns whether they surely start from zero now, which takes that none was
  // on: some share a counter of the device.
  absl::StatusOr<bool> EnsureOptional(const std::set<std::string>& names);

 private:
  absl::Status Amend(absl::FunctionRef<void(Claims&)> change);
  absl::Status ReleaseAutoMode(uint32_t mask);
  absl::Status ReleaseBindings(const std::set<uint32_t>& keep);
  absl::Status ReleaseOptional(const std::set<std::string>& keep);
  absl::Status UnbindAutomatic();
  absl::Status Unbind(uint32_t qp, uint32_t counter);

  Nldev& nldev_;
  Ledger& ledger_;
  const Ledger::Key key_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_SETS_PORT_SETTINGS_H_
