// The real programs under the shim, and the comparison of what an aggregator
// has with what was generated.

#ifndef RDMASCOPE_TESTS_E2E_FAULTS_RIG_H_
#define RDMASCOPE_TESTS_E2E_FAULTS_RIG_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tests/e2e/faults/power_cut.h"
#include "tests/e2e/faults/proxy.h"
#include "tests/support/subprocess.h"

namespace rdmascope {

class RunningAggregator;

class RiggedAgent {
 public:
  struct Run {
    uint64_t ticks = 0;
    // The last that its spool knew of as it ended, or all if it was not killed.
    uint64_t last_spooled = 0;
  };

  RiggedAgent(std::string host, int counters, std::vector<std::string> flags);

  void Start();
  void Kill() { process_->Stop(SIGKILL); }
  // Waits for it to deliver all. Returns its exit code.
  int Finish();
  // Call it when the agent is dead, and any loss of power is over.
  void NoteEnd();

  const std::string& host() const { return host_; }
  int counters() const { return counters_; }
  VolatileFolder& state() { return state_; }
  Subprocess& process() { return *process_; }
  uint64_t ticks() const;  // Of the current run.
  // Those that have ended, by GeneratedTick::run.
  const std::map<uint64_t, Run>& runs() const { return runs_; }
  const std::map<uint64_t, uint64_t>& run_numbers() const {
    return run_numbers_;
  }

 private:
  uint64_t current_run() const { return runs_.size() + 1; }

  const std::string host_;
  const int counters_;
  const std::vector<std::string> flags_;
  TempDir sysfs_;
  VolatileFolder state_;
  std::optional<Subprocess> process_;
  bool finished_ = false;
  std::map<uint64_t, Run> runs_;
  std::map<uint64_t, uint64_t> run_numbers_;  // By run id.
};

// What became of the batches that were generated.
struct Verdict {
  uint64_t values = 0;
  uint64_t stored = 0;
  uint64_t told_lost = 0;
  // The last of a killed run, which had not reached its disk.
  uint64_t never_spooled = 0;
  std::vector<std::string> violations;
};

class RiggedAggregator {
 public:
  // Its syncs of paths that end in `ignored_syncs` do nothing.
  explicit RiggedAggregator(std::optional<std::string> ignored_syncs = {});
  ~RiggedAggregator();

  void Start();
  void Kill();

  VolatileFolder& data() { return data_; }
  Proxy& proxy() { return *proxy_; }

  // Reads every value from its store. It must be dead, and so must they.
  Verdict Judge(const std::vector<const RiggedAgent*>& agents) const;

 private:
  const std::optional<std::string> ignored_syncs_;
  VolatileFolder data_;
  std::unique_ptr<RunningAggregator> running_;
  std::unique_ptr<Proxy> proxy_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_E2E_FAULTS_RIG_H_
