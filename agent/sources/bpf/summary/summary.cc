#include "agent/sources/bpf/summary/summary.h"

#include <array>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/protocol.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {

std::optional<uint32_t> DeviceOf(uint32_t index) {
  if (index == NO_DEVICE) return std::nullopt;
  return index;
}

std::string ModuleName(const char (&name)[MODULE_NAME_BYTES]) {
  return CleanName({name, strnlen(name, sizeof(name))});
}

void AddBucketNames(absl::string_view histogram, int count,
                    std::vector<std::string>& names) {
  for (int i = 0; i < count - 1; ++i) {
    names.push_back(absl::StrCat(histogram, kBucketMark, uint64_t{1} << i));
  }
  names.push_back(absl::StrCat(histogram, kBucketMark, "inf"));
}

absl::StatusOr<ProbeGroup> ProbeGroup::Open(const BpfObject& object,
                                            uint32_t number,
                                            std::vector<std::string> programs) {
  ProbeGroup group;
  group.object_ = &object;
  group.number_ = number;
  group.programs_ = std::move(programs);
  ASSIGN_OR_RETURN(group.counts_, object.Map("group_counts"));
  return group;
}

absl::StatusOr<std::vector<BpfLink>> ProbeGroup::Attach() const {
  std::vector<BpfLink> links;
  for (const std::string& program : programs_) {
    ASSIGN_OR_RETURN(links.emplace_back(), object_->Attach(program));
  }
  return links;
}

absl::StatusOr<probe_counts> ProbeGroup::Counts() const {
  ASSIGN_OR_RETURN(const ProgramStats stats, Stats());
  probe_counts sum = {.dropped = stats.missed};
  const auto add = [&](uint32_t number, const probe_counts& on_one_cpu) {
    if (number != number_) return;
    sum.runs += on_one_cpu.runs;
    sum.dropped += on_one_cpu.dropped;
  };
  RETURN_IF_ERROR((counts_.ForEach<uint32_t, probe_counts>(add)));
  return sum;
}

absl::StatusOr<ProgramStats> ProbeGroup::Stats() const {
  ProgramStats sum;
  for (const std::string& program : programs_) {
    ASSIGN_OR_RETURN(const ProgramStats stats,
                     ReadProgramStats(object_->ProgramFd(program)));
    sum.runs += stats.runs;
    sum.run_time_ns += stats.run_time_ns;
    sum.missed += stats.missed;
  }
  return sum;
}

ProbeAccount::ProbeAccount(std::string group, std::vector<std::string> scopes,
                           absl::Duration start)
    : key_{.instance = std::move(group)},
      scopes_(std::move(scopes)),
      sets_(scope::kTracing, {"runs", "dropped"}, start) {}

void ProbeAccount::Report(const probe_counts& counts, absl::Duration now,
                          HostFindings& findings) {
  const probe_counts last = std::exchange(last_, counts);
  sets_.Add(key_, std::array<uint64_t, 2>{counts.runs - last.runs,
                                          counts.dropped - last.dropped});
  sets_.Keep(key_);
  sets_.Report(now, findings);
  if (counts.dropped == last.dropped) return;
  for (const std::string& scope : scopes_) {
    findings.AddProblem(
        std::nullopt, scope, "",
        absl::StrCat("some events were dropped, as a BPF map was full or a "
                     "probe interrupted itself; tracing/dropped of ",
                     key_.instance, " says how many"));
  }
}

}  // namespace rdmascope
