#include "agent/tenants/cgroup.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "re2/re2.h"

namespace rdmascope {
namespace {

using Kind = Workload::Kind;

struct Pattern {
  Kind kind;
  // Matches anywhere in a path, as roots are configurable. Captures the id.
  LazyRE2 path;
};

const Pattern kPatterns[] = {
    // The systemd driver writes the UID with '_'. A static pod's has neither.
    {Kind::kPod, {R"(kubepods.*?[/-]pod([0-9a-f_-]{32,36})(?:\.slice|/|$))"}},
    // From Slurm 26.05, a SLUID takes the place of "job_N".
    {Kind::kSlurmJob, {R"(slurm[^/]*/(?:uid_\d+/)?job_(\d+)(?:/|$))"}},
    {Kind::kSlurmJob, {R"(slurmstepd\.scope/(s[0-9A-Z]{13})(?:/|$))"}},
    {Kind::kEcsTask, {R"(/ecstasks-([0-9a-f]+)\.slice)"}},
    {Kind::kEcsTask, {R"(/ecs/(?:[^/]+/)??([0-9a-f-]{32,36})(?:/|$))"}},
    {Kind::kContainer,
     {R"(/(?:docker[/-]|libpod-)([0-9a-f]{12})[0-9a-f]{52})"}},
    {Kind::kService, {R"(/([^/]+\.service)(?:/|$))"}},
};

const LazyRE2 kUserSlice = {R"(^(?:/\.\.)*/user\.slice/)"};
const LazyRE2 kSlurmOwner = {R"(/uid_(\d+)/job_)"};

Workload ParsePath(absl::string_view path) {
  Workload found = {.cgroup = std::string(path)};
  // Users name the cgroups in their own slice, so those prove no tenant.
  const bool user_named = RE2::PartialMatch(found.cgroup, *kUserSlice);
  for (const Pattern& pattern : kPatterns) {
    if (user_named && pattern.kind != Kind::kContainer) continue;
    if (RE2::PartialMatch(found.cgroup, *pattern.path, &found.id)) {
      found.kind = pattern.kind;
      break;
    }
  }
  if (found.kind == Kind::kPod) std::ranges::replace(found.id, '_', '-');
  if (found.kind == Kind::kSlurmJob) {
    RE2::PartialMatch(found.cgroup, *kSlurmOwner, &found.uid);
  }
  return found;
}

}  // namespace

Workload FindWorkload(absl::string_view cgroups) {
  Workload best;
  for (const absl::string_view line : absl::StrSplit(cgroups, '\n')) {
    // "hierarchy:controllers:path". The path may have colons too.
    const std::vector<absl::string_view> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    Workload found = ParsePath(absl::StripSuffix(fields[2], " (deleted)"));
    // On cgroup v1 a login stays in sshd's cgroup for some controllers, so only
    // systemd's own hierarchy can name a service.
    const bool of_systemd = fields[1].empty() || fields[1] == "name=systemd";
    if (found.kind == Kind::kService && !of_systemd) continue;
    if (found.kind < best.kind ||
        (found.kind == best.kind && found.cgroup.size() > best.cgroup.size())) {
      best = std::move(found);
    }
  }
  return best;
}

}  // namespace rdmascope
