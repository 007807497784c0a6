#ifndef RDMASCOPE_AGENT_SIM_FLEET_H_
#define RDMASCOPE_AGENT_SIM_FLEET_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "agent/sim/certificates.h"
#include "agent/sim/model/plan.h"

namespace rdmascope::sim {

// Plays a plan through the agent's Uplink, one for each host.
// A slow or absent aggregator holds it back, so nothing is dropped.
class Fleet {
 public:
  // `plan` must outlive it.
  static absl::StatusOr<std::unique_ptr<Fleet>> Create(
      const Plan& plan, const std::string& aggregators,
      const DialerOfHost& dialer_of = [](const std::string&) {
        return Dialer();
      });
  ~Fleet();

  // The earliest tick that some host has not queued.
  absl::Time next_time() const;

  // Queues the next few ticks of each host, none of them after `until`. Fails
  // if a queue stays full for `patience`; calling again resumes.
  absl::Status Advance(absl::Time until, absl::Duration patience);

  // Queues each host's last batch, which says that it is gone for good.
  void Depart();

  // As in Uplink, for all hosts.
  absl::Status Flush(absl::Duration timeout);
  uint64_t lost_batches() const;

 private:
  struct Member;

  explicit Fleet(const Plan& plan);

  const Plan& plan_;
  std::vector<std::unique_ptr<Member>> members_;
};

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_FLEET_H_
