// Loads the BPF programs that are embedded in the agent.

#ifndef RDMASCOPE_AGENT_SOURCES_BPF_BPF_OBJECT_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_BPF_OBJECT_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/sources/bpf/bpf_map.h"

struct bpf_link;
struct bpf_object;

namespace rdmascope {

// Whether this process can trace at all. The error says what is missing.
absl::Status CheckCanTrace();

// The part of that which goes by the kernel's release, as `uname -r` gives it.
absl::Status CheckKernelRelease(absl::string_view release);

// Changes when one of the modules is loaded, unloaded or loaded again. Cheap.
std::vector<uint64_t> ModuleStamps(const std::vector<std::string>& modules);

// Whether the module is loaded, and has BTF of its own.
bool ModuleHasBtf(const std::string& module);

struct Tracepoint {
  std::string name;
  bool in_module = false;
};

// Those of the kernel proper, and of those of `modules` that are loaded.
absl::StatusOr<std::vector<Tracepoint>> ListTracepoints(
    const std::vector<std::string>& modules);

struct ProgramStats {
  // The kernel counts these two only while its BPF statistics are on.
  uint64_t runs = 0;
  uint64_t run_time_ns = 0;
  // Events that it missed, as it was already running on their CPU.
  uint64_t missed = 0;
};

absl::StatusOr<ProgramStats> ReadProgramStats(int program_fd);

// Keeps a program attached.
struct BpfLinkDeleter {
  void operator()(bpf_link* link) const;
};
using BpfLink = std::unique_ptr<bpf_link, BpfLinkDeleter>;

// One compiled .bpf.c file. A loaded program keeps the module of its attach
// point from being unloaded. libbpf's messages go into errors, not the log.
// Not thread-safe.
class BpfObject {
 public:
  // `image` is from rdmascope_bpf_image(). Does not enter the kernel.
  static absl::StatusOr<BpfObject> Open(absl::string_view image);

  // Those that are not skipped, by the names of their functions.
  std::vector<std::string> Programs() const;

  // The calls from here to Load() must come before it.
  void Skip(const std::string& program);

  // Skips each fentry, fexit and tp_btf program whose attach point is neither
  // in the kernel nor in one of `modules`. Returns their names.
  absl::StatusOr<std::vector<std::string>> SkipMissing(
      const std::vector<std::string>& modules);

  // Sets the file's one `const volatile` variable.
  template <typename Constants>
  absl::Status SetConstants(const Constants& constants) {
    return SetConstants(&constants, sizeof(constants));
  }

  absl::Status Resize(const std::string& map, uint32_t capacity);
  absl::Status Reuse(const std::string& map, const BpfMap& existing);

  absl::Status Load();

  absl::StatusOr<BpfLink> Attach(const std::string& program) const;

  // The map outlives this object.
  absl::StatusOr<BpfMap> Map(const std::string& name) const;

  // Negative if the program is not loaded.
  int ProgramFd(const std::string& program) const;

  bpf_object* get() const { return object_.get(); }

 private:
  struct Deleter {
    void operator()(bpf_object* object) const;
  };

  explicit BpfObject(bpf_object* object) : object_(object) {}

  absl::Status SetConstants(const void* data, size_t size);

  std::unique_ptr<bpf_object, Deleter> object_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_BPF_OBJECT_H_
