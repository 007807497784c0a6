#include "agent/sources/bpf/bpf_object.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <malloc.h>
#include <sys/utsname.h>

#include <cerrno>
#include <cstdio>
#include <mutex>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "agent/sources/os/capabilities.h"
#include "agent/sources/os/files.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

constexpr char kBtfFolder[] = "/sys/kernel/btf/";
// Of the type that the kernel defines for each tracepoint.
constexpr char kTracepointPrefix[] = "btf_trace_";

// The first warning of libbpf on this thread, and the verifier's verdict.
thread_local std::string complaint;

int KeepComplaint(libbpf_print_level level, const char* format, va_list args) {
  char* printed = nullptr;
  if (level != LIBBPF_WARN || vasprintf(&printed, format, args) < 0) return 0;
  const std::unique_ptr<char, decltype(&free)> text(printed, free);
  const std::vector<absl::string_view> lines =
      absl::StrSplit(text.get(), '\n', absl::SkipEmpty());
  if (absl::StrContains(format, "PROG LOAD LOG") && lines.size() > 3) {
    // The verifier's statistics and libbpf's end mark come after it.
    absl::StrAppend(&complaint, "; ", lines[lines.size() - 3]);
  } else if (complaint.empty() && !lines.empty()) {
    complaint = std::string(absl::StripPrefix(lines[0], "libbpf: "));
  }
  return 0;
}

void ListenToLibbpf() {
  static std::once_flag once;
  std::call_once(once, [] { libbpf_set_print(KeepComplaint); });
  complaint.clear();
}

absl::Status Failure(int error, absl::string_view what) {
  absl::Status status = absl::ErrnoToStatus(error, what);
  if (complaint.empty()) return status;
  return {status.code(), absl::StrCat(status.message(), " (", complaint, ")")};
}

// The kernel's BTF takes many megabytes once parsed. So one thread holds it at
// a time, and gives the memory back to the system afterwards.
class BtfTurn {
 public:
  BtfTurn() : lock_(mutex_) { ListenToLibbpf(); }
  ~BtfTurn() { malloc_trim(0); }

 private:
  static inline std::mutex mutex_;
  std::lock_guard<std::mutex> lock_;
};

using Btf = std::unique_ptr<btf, decltype(&btf__free)>;

// The kernel's, and then each loaded module's.
absl::StatusOr<std::vector<Btf>> ReadTypes(
    const std::vector<std::string>& modules) {
  std::vector<Btf> types;
  types.emplace_back(
      btf__parse_raw(absl::StrCat(kBtfFolder, "vmlinux").c_str()), btf__free);
  if (types[0] == nullptr)
    return Failure(errno, "cannot read the kernel's BTF");
  for (const std::string& module : modules) {
    if (!ModuleHasBtf(module)) continue;
    types.emplace_back(
        btf__parse_raw_split((kBtfFolder + module).c_str(), types[0].get()),
        btf__free);
    if (types.back() == nullptr) {
      return Failure(errno, "cannot read the BTF of " + module);
    }
  }
  return types;
}

// Unlike btf__find_by_name_kind(), does not search the kernel for each module.
std::vector<absl::string_view> OwnNames(const Btf& types, int kind) {
  std::vector<absl::string_view> names;
  const btf* base = btf__base_btf(types.get());
  const uint32_t end = btf__type_cnt(types.get());
  for (uint32_t id = base ? btf__type_cnt(base) : 1; id < end; ++id) {
    const btf_type* type = btf__type_by_id(types.get(), id);
    if (btf_kind(type) != kind) continue;
    names.emplace_back(btf__name_by_offset(types.get(), type->name_off));
  }
  return names;
}

bool HasAttachPoint(const std::vector<Btf>& types, absl::string_view section) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(section, '/');
  const bool tracepoint = parts.first == "tp_btf";
  if (!tracepoint && parts.first != "fentry" && parts.first != "fexit") {
    return true;
  }
  const std::string name =
      absl::StrCat(tracepoint ? kTracepointPrefix : "", parts.second);
  const int kind = tracepoint ? BTF_KIND_TYPEDEF : BTF_KIND_FUNC;
  return std::any_of(types.rbegin(), types.rend(), [&](const Btf& each) {
    return absl::c_linear_search(OwnNames(each, kind), name);
  });
}

}  // namespace

// Before 6.1, the verifier WARNs of a raw_tp program, such as ah_verify, whose
// map is not preallocated. That is a panic under panic_on_warn, so the kernel
// cannot be probed for it.
absl::Status CheckKernelRelease(absl::string_view release) {
  constexpr std::pair kOldest = {6, 1};
  const std::pair<absl::string_view, absl::string_view> numbers =
      absl::StrSplit(
          release.substr(0, release.find_first_not_of("0123456789.")), '.');
  std::pair version = {0, 0};
  if (absl::SimpleAtoi(numbers.first, &version.first) &&
      absl::SimpleAtoi(numbers.second, &version.second) && version >= kOldest) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(
      absl::StrCat("tracing needs Linux ", kOldest.first, ".", kOldest.second,
                   " or later, and this is ", release));
}

absl::Status CheckCanTrace() {
  utsname system = {};
  uname(&system);
  RETURN_IF_ERROR(CheckKernelRelease(system.release));
  // CAP_BPF and CAP_PERFMON are not enough to open a module's BTF.
  if (!HasCapability(CAP_SYS_ADMIN)) {
    return absl::PermissionDeniedError("tracing needs CAP_SYS_ADMIN");
  }
  if (!ModuleHasBtf("vmlinux")) {
    return absl::FailedPreconditionError(
        "tracing needs /sys/kernel/btf/vmlinux, from a kernel built with "
        "CONFIG_DEBUG_INFO_BTF");
  }
  return absl::OkStatus();
}

std::vector<uint64_t> ModuleStamps(const std::vector<std::string>& modules) {
  std::vector<uint64_t> stamps;
  stamps.reserve(modules.size());
  for (const std::string& module : modules) {
    stamps.push_back(InodeOf(kBtfFolder + module));
  }
  return stamps;
}

bool ModuleHasBtf(const std::string& module) {
  return Exists(kBtfFolder + module);
}

absl::StatusOr<std::vector<Tracepoint>> ListTracepoints(
    const std::vector<std::string>& modules) {
  const BtfTurn turn;
  ASSIGN_OR_RETURN(const std::vector<Btf> types, ReadTypes(modules));
  std::vector<Tracepoint> tracepoints;
  for (const Btf& each : types) {
    for (absl::string_view name : OwnNames(each, BTF_KIND_TYPEDEF)) {
      if (!absl::ConsumePrefix(&name, kTracepointPrefix)) continue;
      tracepoints.push_back({std::string(name), each != types[0]});
    }
  }
  return tracepoints;
}

absl::StatusOr<ProgramStats> ReadProgramStats(int program_fd) {
  bpf_prog_info info = {};
  uint32_t size = sizeof(info);
  if (const int result = bpf_obj_get_info_by_fd(program_fd, &info, &size)) {
    return absl::ErrnoToStatus(-result, "cannot ask about a BPF program");
  }
  return ProgramStats{info.run_cnt, info.run_time_ns, info.recursion_misses};
}

void BpfLinkDeleter::operator()(bpf_link* link) const {
  bpf_link__destroy(link);
}

void BpfObject::Deleter::operator()(bpf_object* object) const {
  bpf_object__close(object);
}

absl::StatusOr<BpfObject> BpfObject::Open(absl::string_view image) {
  ListenToLibbpf();
  const bpf_object_open_opts options = {.sz = sizeof(options),
                                        .object_name = "rdmascope"};
  bpf_object* object =
      bpf_object__open_mem(image.data(), image.size(), &options);
  if (object == nullptr) return Failure(errno, "cannot open the BPF programs");
  return BpfObject(object);
}

std::vector<std::string> BpfObject::Programs() const {
  std::vector<std::string> names;
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, get()) {
    if (bpf_program__autoload(program)) {
      names.emplace_back(bpf_program__name(program));
    }
  }
  return names;
}

void BpfObject::Skip(const std::string& program) {
  if (auto* found = bpf_object__find_program_by_name(get(), program.c_str())) {
    bpf_program__set_autoload(found, false);
  }
}

absl::StatusOr<std::vector<std::string>> BpfObject::SkipMissing(
    const std::vector<std::string>& modules) {
  const BtfTurn turn;
  ASSIGN_OR_RETURN(const std::vector<Btf> types, ReadTypes(modules));
  std::vector<std::string> skipped;
  for (const std::string& name : Programs()) {
    const bpf_program* program =
        bpf_object__find_program_by_name(get(), name.c_str());
    if (HasAttachPoint(types, bpf_program__section_name(program))) continue;
    Skip(name);
    skipped.push_back(name);
  }
  return skipped;
}

absl::Status BpfObject::SetConstants(const void* data, size_t size) {
  ListenToLibbpf();
  bpf_map* map = bpf_object__find_map_by_name(get(), ".rodata");
  const int result =
      map ? bpf_map__set_initial_value(map, data, size) : -ENOENT;
  return result == 0 ? absl::OkStatus()
                     : Failure(-result, "cannot set the BPF constants");
}

absl::Status BpfObject::Resize(const std::string& map, uint32_t capacity) {
  ListenToLibbpf();
  bpf_map* found = bpf_object__find_map_by_name(get(), map.c_str());
  const int result =
      found ? bpf_map__set_max_entries(found, capacity) : -ENOENT;
  return result == 0 ? absl::OkStatus()
                     : Failure(-result, "cannot size the BPF map " + map);
}

absl::Status BpfObject::Reuse(const std::string& map, const BpfMap& existing) {
  ListenToLibbpf();
  bpf_map* found = bpf_object__find_map_by_name(get(), map.c_str());
  const int result = found ? bpf_map__reuse_fd(found, existing.fd()) : -ENOENT;
  return result == 0 ? absl::OkStatus()
                     : Failure(-result, "cannot reuse the BPF map " + map);
}

absl::Status BpfObject::Load() {
  RETURN_IF_ERROR(CheckCanTrace());
  const BtfTurn turn;
  const int result = bpf_object__load(get());
  return result == 0 ? absl::OkStatus()
                     : Failure(-result, "cannot load the BPF programs");
}

absl::StatusOr<BpfLink> BpfObject::Attach(const std::string& program) const {
  ListenToLibbpf();
  const bpf_program* found =
      bpf_object__find_program_by_name(get(), program.c_str());
  BpfLink link(found ? bpf_program__attach(found) : nullptr);
  if (link != nullptr) return link;
  const int error = errno;
  return Failure(error, "cannot attach the BPF program " + program);
}

absl::StatusOr<BpfMap> BpfObject::Map(const std::string& name) const {
  const int fd = bpf_object__find_map_fd_by_name(get(), name.c_str());
  return BpfMap::FromFd(Duplicate(fd));
}

int BpfObject::ProgramFd(const std::string& program) const {
  const bpf_program* found =
      bpf_object__find_program_by_name(get(), program.c_str());
  return found ? bpf_program__fd(found) : -ENOENT;
}

}  // namespace rdmascope
