#include "agent/sources/bpf/cm/event_counter.h"

#include <bpf/bpf.h>

#include <iterator>
#include <utility>

#include "agent/sources/bpf/bpf_object.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

absl::StatusOr<UniqueFd> Own(int result, const std::string& what) {
  if (result >= 0) return UniqueFd(result);
  return absl::ErrnoToStatus(-result, what);
}

// Before Linux 6.10 a program cannot tell which tracepoint ran it, so each gets
// its own, with its slot built in: ++counts[slot].
int LoadCounter(const BpfMap& counts, int32_t slot) {
  const bpf_insn code[] = {
      // r2 = &slot, on the stack
      {BPF_ST | BPF_MEM | BPF_W, BPF_REG_10, 0, -4, slot},
      {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_2, BPF_REG_10, 0, 0},
      {BPF_ALU64 | BPF_ADD, BPF_REG_2, 0, 0, -4},
      // r0 = bpf_map_lookup_elem(&counts, r2)
      {BPF_DW | BPF_IMM, BPF_REG_1, BPF_PSEUDO_MAP_FD, 0, counts.fd()},
      {},
      {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_map_lookup_elem},
      // if (r0) lock *r0 += 1
      {BPF_JMP | BPF_JEQ, BPF_REG_0, 0, 2, 0},
      {BPF_ALU64 | BPF_MOV, BPF_REG_1, 0, 0, 1},
      {BPF_STX | BPF_ATOMIC | BPF_DW, BPF_REG_0, BPF_REG_1, 0, BPF_ADD},
      // return 0
      {BPF_ALU64 | BPF_MOV, BPF_REG_0, 0, 0, 0},
      {BPF_JMP | BPF_EXIT},
  };
  return bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "count_cm_event", "GPL",
                       code, std::size(code), nullptr);
}

}  // namespace

absl::StatusOr<EventCounter> EventCounter::Attach(
    const std::vector<std::string>& tracepoints) {
  EventCounter counter;
  ASSIGN_OR_RETURN(
      UniqueFd map,
      Own(bpf_map_create(BPF_MAP_TYPE_ARRAY, "cm_events", sizeof(uint32_t),
                         sizeof(uint64_t), tracepoints.size(), nullptr),
          "cannot make a BPF map"));
  ASSIGN_OR_RETURN(counter.counts_, BpfMap::FromFd(std::move(map)));
  int32_t slot = 0;
  for (const std::string& name : tracepoints) {
    ASSIGN_OR_RETURN(UniqueFd program,
                     Own(LoadCounter(counter.counts_, slot++),
                         "cannot load a BPF program for " + name));
    ASSIGN_OR_RETURN(counter.links_.emplace_back(),
                     Own(bpf_raw_tracepoint_open(name.c_str(), program.get()),
                         "cannot attach to the tracepoint " + name));
    counter.programs_.push_back(std::move(program));
  }
  return counter;
}

absl::StatusOr<std::vector<uint64_t>> EventCounter::Counts() const {
  std::vector<uint64_t> counts(programs_.size());
  RETURN_IF_ERROR((counts_.ForEach<uint32_t, uint64_t>(
      [&](uint32_t slot, uint64_t count) { counts.at(slot) = count; })));
  return counts;
}

absl::StatusOr<uint64_t> EventCounter::Missed() const {
  uint64_t missed = 0;
  for (const UniqueFd& program : programs_) {
    ASSIGN_OR_RETURN(const ProgramStats stats, ReadProgramStats(program.get()));
    missed += stats.missed;
  }
  return missed;
}

}  // namespace rdmascope
