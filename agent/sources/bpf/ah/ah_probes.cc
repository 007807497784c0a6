#include "agent/sources/bpf/ah/ah_probes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <array>
#include <cerrno>
#include <functional>
#include <map>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/sources/bpf/bpf_object.h"
#include "common/status_macros.h"

namespace rdmascope {

namespace bpf_image {
absl::string_view ah();
}  // namespace bpf_image

namespace {

constexpr char kAudit[] = "ah_audit";
constexpr char kVerify[] = "ah_verify";
constexpr char kUserFailure[] = "ah_user_failure";
constexpr char kEfaPrefix[] = "ah_efa_";
constexpr char kLinkSuffix[] = "-link";

// A new AH is tied to its handle just after the probe has recorded it.
constexpr absl::Duration kTimeToSettle = absl::Seconds(1);

constexpr std::pair<const char*, BpfMap AhMaps::*> kMaps[] = {
    {"ah_live", &AhMaps::live},         {"ah_calls", &AhMaps::calls},
    {"ah_reported", &AhMaps::reported}, {"ah_losses", &AhMaps::losses},
    {"ah_control", &AhMaps::control},
};

// Differs for any other code or plan.
uint64_t GenerationOf(const AhProbes::Plan& plan) {
  return std::hash<std::string>()(absl::StrCat(
      bpf_image::ah(), plan.follow_events, plan.has_uverbs, plan.has_efa_device,
      plan.pinned, absl::StrJoin(plan.module_stamps, ",")));
}

absl::StatusOr<AhMaps> OpenMaps(const Pins& pins, const std::string& group) {
  ASSIGN_OR_RETURN(Pins::Group fds, pins.Open(group));
  AhMaps maps;
  for (const auto& [name, map] : kMaps) {
    ASSIGN_OR_RETURN(maps.*map, BpfMap::FromFd(std::move(fds[name])));
  }
  return maps;
}

absl::StatusOr<AhMaps> ShareMaps(const AhMaps& from) {
  AhMaps maps;
  for (const auto& [name, map] : kMaps) {
    ASSIGN_OR_RETURN(maps.*map, BpfMap::FromFd(Duplicate((from.*map).fd())));
  }
  return maps;
}

std::map<std::string, int> FdsOf(const AhMaps& maps) {
  std::map<std::string, int> fds;
  for (const auto& [name, map] : kMaps) fds[name] = (maps.*map).fd();
  return fds;
}

std::map<std::string, int> FdsOf(const Pins::Group& group) {
  std::map<std::string, int> fds;
  for (const auto& [name, fd] : group) fds[name] = fd.get();
  return fds;
}

// Leaves on the programs that the plan and the kernel allow. Returns whether
// the efa module can be seen into.
absl::StatusOr<bool> ChoosePrograms(const AhProbes::Plan& plan,
                                    BpfObject& object) {
  ASSIGN_OR_RETURN(const auto missing, object.SkipMissing(AhProbes::Modules()));
  bool sees_efa = plan.has_efa_device;
  for (const std::string& name : missing) {
    if (absl::StartsWith(name, kEfaPrefix)) {
      sees_efa = false;
    } else if (name != kUserFailure || plan.has_uverbs) {
      return absl::FailedPreconditionError(absl::StrCat(
          "tracing needs BTF for ",
          name == kUserFailure ? "ib_uverbs" : "ib_core",
          ", from a kernel built with CONFIG_DEBUG_INFO_BTF_MODULES"));
    }
  }
  for (const std::string& name : object.Programs()) {
    const bool audits = name == kAudit || name == kVerify;
    if ((!plan.follow_events && !audits) ||
        (!plan.has_uverbs && (audits || name == kUserFailure)) ||
        (!sees_efa && absl::StartsWith(name, kEfaPrefix))) {
      object.Skip(name);
    }
  }
  return sees_efa;
}

absl::Status RunIterator(int link_fd) {
  const UniqueFd iterator(bpf_iter_create(link_fd));
  while (iterator.valid()) {
    char unused;
    if (read(iterator.get(), &unused, 1) == 0) return absl::OkStatus();
    if (errno != EAGAIN && errno != EINTR) break;
  }
  return absl::ErrnoToStatus(errno, "cannot walk the open files");
}

absl::StatusOr<bool> StillExists(int program_fd, uint64_t address,
                                 const live_ah& ah) {
  const std::array<uint64_t, 2> arguments = {address, ah.created_ns};
  bpf_test_run_opts run = {.sz = sizeof(run),
                           .ctx_in = arguments.data(),
                           .ctx_size_in = sizeof(arguments)};
  if (const int result = bpf_prog_test_run_opts(program_fd, &run)) {
    return absl::ErrnoToStatus(-result, "cannot verify an AH");
  }
  return run.retval != 0;
}

}  // namespace

std::vector<std::string> AhProbes::Modules() {
  return {"ib_core", "ib_uverbs", "efa"};
}

absl::StatusOr<AhProbes> AhProbes::Start(
    const Plan& plan, const Pins* pins, const AhProbes* previous,
    absl::FunctionRef<absl::Duration()> now) {
  const uint64_t generation = GenerationOf(plan);
  const std::string maps_group =
      absl::StrCat("v", int{AH_MAPS_VERSION}, "-", plan.capacity);
  const std::string programs_group =
      absl::StrCat(maps_group, "-", absl::Hex(generation));

  AhProbes probes(plan);
  bool maps_are_pinned = false;
  if (pins != nullptr) {
    // Maps are of use only if some programs have been keeping them up. Pins
    // that cannot be opened are replaced, like those of another version.
    ASSIGN_OR_RETURN(const auto groups, pins->ListGroups());
    const bool kept_up = absl::c_any_of(groups, [&](const std::string& group) {
      return absl::StartsWith(group, maps_group + "-");
    });
    if (auto maps = OpenMaps(*pins, maps_group); kept_up && maps.ok()) {
      probes.maps_ = *std::move(maps);
      probes.programs_ = pins->Open(programs_group).value_or(Pins::Group());
      maps_are_pinned = true;
    } else {
      RETURN_IF_ERROR(pins->RemoveAllBut({}));
    }
  }
  if (!maps_are_pinned && previous != nullptr) {
    ASSIGN_OR_RETURN(probes.maps_, ShareMaps(previous->maps_));
  }

  if (probes.programs_.empty()) {
    RETURN_IF_ERROR(probes.Load(generation));
    if (pins != nullptr && !maps_are_pinned) {
      RETURN_IF_ERROR(pins->Save(maps_group, FdsOf(probes.maps_)));
    }
    if (pins != nullptr) {
      RETURN_IF_ERROR(pins->Save(programs_group, FdsOf(probes.programs_)));
    }
  } else {
    probes.sees_efa_ = absl::c_any_of(probes.programs_, [](const auto& entry) {
      return absl::StartsWith(entry.first, kEfaPrefix);
    });
  }

  const BpfMap& control_map = probes.maps_.control;
  ASSIGN_OR_RETURN(auto control, control_map.Get<ah_control>(AhMaps::kOnlyKey));
  if (control.generation == 0) {
    control.began_ns = control.reported_ns = absl::ToInt64Nanoseconds(now());
  }
  control.generation = generation;
  RETURN_IF_ERROR(control_map.Set(AhMaps::kOnlyKey, control));
  // These programs are on duty now, and whatever is left does no harm.
  if (pins != nullptr) {
    pins->RemoveAllBut({maps_group, programs_group}).IgnoreError();
  }
  return probes;
}

absl::Status AhProbes::Load(uint64_t generation) {
  ASSIGN_OR_RETURN(BpfObject object, BpfObject::Open(bpf_image::ah()));
  ASSIGN_OR_RETURN(sees_efa_, ChoosePrograms(plan_, object));
  RETURN_IF_ERROR(object.SetConstants(generation));
  RETURN_IF_ERROR(object.Resize("ah_live", plan_.capacity));
  for (const auto& [name, map] : kMaps) {
    if ((maps_.*map).fd() >= 0) RETURN_IF_ERROR(object.Reuse(name, maps_.*map));
  }
  RETURN_IF_ERROR(object.Load());
  for (const auto& [name, map] : kMaps) {
    ASSIGN_OR_RETURN(maps_.*map, object.Map(name));
  }
  for (const std::string& name : object.Programs()) {
    programs_[name] = Duplicate(object.ProgramFd(name));
    if (name == kVerify) continue;
    ASSIGN_OR_RETURN(const BpfLink link, object.Attach(name));
    programs_[name + kLinkSuffix] = Duplicate(bpf_link__fd(link.get()));
  }
  if (absl::c_all_of(programs_,
                     [](const auto& entry) { return entry.second.valid(); })) {
    return absl::OkStatus();
  }
  return absl::ResourceExhaustedError("too many open files");
}

absl::StatusOr<uint64_t> AhProbes::MissedEvents() const {
  uint64_t missed = 0;
  for (const auto& [name, fd] : programs_) {
    if (absl::EndsWith(name, kLinkSuffix)) continue;
    ASSIGN_OR_RETURN(const ProgramStats stats, ReadProgramStats(fd.get()));
    missed += stats.missed;
  }
  return missed;
}

absl::StatusOr<uint32_t> AhProbes::Audit() const {
  ASSIGN_OR_RETURN(auto control,
                   maps_.control.Get<ah_control>(AhMaps::kOnlyKey));
  ++control.audit;
  RETURN_IF_ERROR(maps_.control.Set(AhMaps::kOnlyKey, control));
  // Without ib_uverbs, no process can have an AH.
  if (const auto link = programs_.find(absl::StrCat(kAudit, kLinkSuffix));
      link != programs_.end()) {
    RETURN_IF_ERROR(RunIterator(link->second.get()));
  }
  ++control.audits_finished;
  RETURN_IF_ERROR(maps_.control.Set(AhMaps::kOnlyKey, control));
  return control.audit;
}

absl::Status AhProbes::VisitLiveAhs(
    absl::Duration now, absl::FunctionRef<void(const live_ah&)> visit) const {
  ASSIGN_OR_RETURN(const auto before,
                   maps_.losses.Get<ah_losses>(AhMaps::kOnlyKey));
  ASSIGN_OR_RETURN(const uint32_t audit, Audit());
  const auto verify = programs_.find(kVerify);
  absl::Status status;
  const auto check = [&](uint64_t address, const live_ah& ah) {
    if (ah.owner.tgid != 0 && ah.last_audit != audit &&
        now - absl::Nanoseconds(ah.created_ns) > kTimeToSettle) {
      if (verify == programs_.end()) return;
      const auto exists = StillExists(verify->second.get(), address, ah);
      status.Update(exists.status());
      if (!exists.value_or(false)) return;
    }
    visit(ah);
  };
  status.Update(maps_.live.ForEach<uint64_t, live_ah>(check));
  RETURN_IF_ERROR(status);
  ASSIGN_OR_RETURN(const auto after,
                   maps_.losses.Get<ah_losses>(AhMaps::kOnlyKey));
  if (after.left_out == before.left_out &&
      after.dropped_ahs == before.dropped_ahs) {
    return absl::OkStatus();
  }
  return absl::ResourceExhaustedError(absl::StrCat(
      "the host has more AHs than --max_traced_ahs=", plan_.capacity,
      ", or the kernel has no memory to record them"));
}

}  // namespace rdmascope
