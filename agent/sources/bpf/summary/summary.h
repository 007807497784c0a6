// The agent's side of summary.bpf.h.

#ifndef RDMASCOPE_AGENT_SOURCES_BPF_SUMMARY_SUMMARY_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_SUMMARY_SUMMARY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "agent/sources/bpf/bpf_object.h"
#include "agent/sources/bpf/summary/summary_maps.h"
#include "agent/sources/bpf/trace_sets.h"

namespace rdmascope {

// Unset for NO_DEVICE.
std::optional<uint32_t> DeviceOf(uint32_t index);

std::string ModuleName(const char (&name)[MODULE_NAME_BYTES]);

// Adds the names of a histogram's `count` counters, as bucket_of() fills them.
void AddBucketNames(absl::string_view histogram, int count,
                    std::vector<std::string>& names);

// Programs of a loaded object that count their runs and drops together.
// Thread-safe. The object must outlive it, and stay where it is.
class ProbeGroup {
 public:
  static absl::StatusOr<ProbeGroup> Open(const BpfObject& object,
                                         uint32_t number,
                                         std::vector<std::string> programs);

  absl::StatusOr<std::vector<BpfLink>> Attach() const;

  // Events that the kernel kept from a program count as dropped.
  absl::StatusOr<probe_counts> Counts() const;

  // The kernel's figures, for all of the programs together.
  absl::StatusOr<ProgramStats> Stats() const;

 private:
  const BpfObject* object_ = nullptr;
  uint32_t number_ = 0;
  std::vector<std::string> programs_;
  BpfMap counts_;
};

// Shows a group's runs and drops in the scope "tracing", and each tick with
// drops as a problem of the scopes that the group fills.
class ProbeAccount {
 public:
  ProbeAccount(std::string group, std::vector<std::string> scopes,
               absl::Duration start);

  // `counts` are since `start`.
  void Report(const probe_counts& counts, absl::Duration now,
              HostFindings& findings);

 private:
  TraceSets::Key key_;
  std::vector<std::string> scopes_;
  TraceSets sets_;
  probe_counts last_ = {};
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_SUMMARY_SUMMARY_H_
