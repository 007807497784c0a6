#include "agent/tenants/process_resolver.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "agent/tenants/cgroup.h"
#include "agent/tenants/cgroup_paths.h"
#include "agent/tenants/procfs.h"
#include "common/proto_time.h"
#include "common/protocol.h"
#include "common/small_file.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {
namespace {

// One census asks about a process once for each device. Nothing is kept for
// longer, as pids are reused and processes move between cgroups.
constexpr absl::Duration kCacheLife = absl::Seconds(1);

// How long a traced process is remembered after it was last asked about, and
// how many are.
constexpr absl::Duration kTracedLife = absl::Minutes(10);
constexpr size_t kMaxTraced = 4096;

// All but the cgroups. The start time is rounded as /proc rounds it.
ProcEntry EntryOf(const traced_owner& owner) {
  return {
      .pid = owner.tgid,
      .uid = std::to_string(owner.uid),
      .command = {owner.command, strnlen(owner.command, sizeof(owner.command))},
      .start_after_boot = absl::Floor(absl::Nanoseconds(owner.start_ns),
                                      absl::Seconds(1) / sysconf(_SC_CLK_TCK))};
}

struct Pod {
  std::string name_space;
  std::string name;
};

// By UID, from the kubelet's folders "<namespace>_<name>_<UID>".
std::map<std::string, Pod> ListPods(const std::string& pod_log_dir) {
  std::map<std::string, Pod> pods;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(pod_log_dir, error), end;
       !error && entry != end; entry.increment(error)) {
    const std::vector<std::string> parts =
        absl::StrSplit(entry->path().filename().string(), '_');
    if (parts.size() == 3) pods[parts[2]] = {parts[0], parts[1]};
  }
  return pods;
}

// By uid. Not getpwuid(), which can wait on a directory server for ever.
std::map<std::string, std::string> ListUsers(const std::string& passwd_file) {
  std::map<std::string, std::string> users;
  const std::string passwd = ReadTrimmedOrEmpty(passwd_file);
  for (const absl::string_view line : absl::StrSplit(passwd, '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, ':');
    if (fields.size() > 2 && !fields[0].empty())
      users.emplace(fields[2], fields[0]);
  }
  return users;
}

}  // namespace

class ProcessResolver::Impl {
 public:
  explicit Impl(Options options)
      : options_(std::move(options)),
        boot_time_(ReadBootTime(options_.proc_root, options_.state_dir)),
        cgroup_paths_(options_.cgroup_root) {}

  absl::StatusOr<v1::Process> Resolve(uint32_t id, absl::Duration now) {
    if (std::optional<v1::Process> known = Recall(id, now))
      return *std::move(known);
    // Outside the lock, so that a slow process delays no other.
    ASSIGN_OR_RETURN(const ProcEntry entry,
                     ReadProcEntry(options_.proc_root, id));
    const std::lock_guard lock(mutex_);
    return cache_.processes[id] = Describe(entry, GatherFacts(entry));
  }

  v1::Process ResolveTraced(const traced_owner& owner, absl::Duration now) {
    ProcEntry entry = EntryOf(owner);
    const TracedKey key = {entry.pid, entry.start_after_boot};
    if (std::optional<v1::Process> known = RecallTraced(key, now))
      return *std::move(known);
    const absl::StatusOr<ProcEntry> running =
        ReadProcEntry(options_.proc_root, owner.tgid);

    const std::lock_guard lock(mutex_);
    // Also for one that runs: the cgroup may be gone when next it is needed.
    const std::optional<std::string> cgroup =
        cgroup_paths_.Find(owner.cgroup_id, now);
    if (traced_.size() >= kMaxTraced) ForgetOlderHalf();
    const auto [place, added] = traced_.try_emplace(key);
    Traced& traced = place->second;
    traced.last_asked = now;
    if (running.ok() &&
        TracedKey(running->pid, running->start_after_boot) == key) {
      traced.process = Describe(*running, GatherFacts(*running));
    } else if (added) {
      if (cgroup) entry.cgroups = "0::" + *cgroup;
      ProcessFacts facts = GatherFacts(entry);
      if (!cgroup) facts.tenant = kUnknownTenant;
      traced.process = Describe(entry, facts);
    }
    return traced.process;
  }

 private:
  // A pid and a start time.
  using TracedKey = std::pair<uint32_t, absl::Duration>;

  struct Traced {
    v1::Process process;
    absl::Duration last_asked;
  };

  struct Cache {
    absl::Duration since = -absl::InfiniteDuration();
    std::map<uint32_t, v1::Process> processes;
    std::optional<std::map<std::string, Pod>> pods;
    std::optional<std::map<std::string, std::string>> users;
  };

  std::optional<v1::Process> Recall(uint32_t id, absl::Duration now) {
    const std::lock_guard lock(mutex_);
    AgeCache(now);
    const auto found = cache_.processes.find(id);
    if (found == cache_.processes.end()) return std::nullopt;
    return found->second;
  }

  std::optional<v1::Process> RecallTraced(const TracedKey& key,
                                          absl::Duration now) {
    const std::lock_guard lock(mutex_);
    AgeCache(now);
    const auto found = traced_.find(key);
    if (found == traced_.end() ||
        now - found->second.last_asked >= kCacheLife) {
      return std::nullopt;
    }
    return found->second.process;
  }

  void AgeCache(absl::Duration now) {
    if (now - cache_.since < kCacheLife) return;
    cache_ = {.since = now};
    std::erase_if(traced_, [&](const auto& entry) {
      return now - entry.second.last_asked > kTracedLife;
    });
  }

  void ForgetOlderHalf() {
    std::vector<std::pair<absl::Duration, TracedKey>> by_age;
    by_age.reserve(traced_.size());
    for (const auto& [key, traced] : traced_) {
      by_age.emplace_back(traced.last_asked, key);
    }
    std::ranges::sort(by_age);
    by_age.resize(by_age.size() / 2);
    for (const auto& [time, key] : by_age) traced_.erase(key);
  }

  std::string UserName(const std::string& uid) {
    if (!cache_.users) cache_.users = ListUsers(options_.passwd_file);
    const auto found = cache_.users->find(uid);
    return found != cache_.users->end() ? found->second : uid;
  }

  Pod FindPod(const std::string& uid) {
    // A pod that is not listed may have started since.
    if (!cache_.pods || !cache_.pods->contains(uid)) {
      cache_.pods = ListPods(options_.pod_log_dir);
    }
    return cache_.pods->try_emplace(uid, Pod{kUnknownTenant, uid})
        .first->second;
  }

  ProcessFacts GatherFacts(const ProcEntry& entry) {
    const Workload workload = FindWorkload(entry.cgroups);
    ProcessFacts facts = {
        .cgroup = CleanName(workload.cgroup),
        .command = CleanName(entry.command),
        .uid = workload.uid.empty() ? entry.uid : workload.uid};
    facts.user = UserName(facts.uid);
    if (workload.kind == Workload::Kind::kPod) {
      const Pod pod = FindPod(workload.id);
      facts.tenant = pod.name_space;
      facts.job = pod.name;
    } else if (workload.kind == Workload::Kind::kService) {
      facts.tenant = workload.id;
    } else {
      facts.tenant = facts.user;
      facts.job = workload.id;
    }
    return facts;
  }

  v1::Process Describe(const ProcEntry& entry, const ProcessFacts& facts) {
    std::string tenant =
        options_.host_tenant.empty() ? facts.tenant : options_.host_tenant;
    std::string job = facts.job;
    options_.rules.Apply(facts, tenant, job);

    v1::Process process;
    process.set_pid(entry.pid);
    if (boot_time_) {
      *process.mutable_start_time() =
          ToProto(*boot_time_ + entry.start_after_boot);
    }
    process.set_command(facts.command);
    process.set_tenant(CleanName(tenant));
    process.set_job(CleanName(job));
    return process;
  }

  const Options options_;
  const std::optional<absl::Time> boot_time_;
  std::mutex mutex_;
  // Guarded by mutex_.
  Cache cache_;
  CgroupPaths cgroup_paths_;
  std::map<TracedKey, Traced> traced_;
};

ProcessResolver::ProcessResolver(Options options)
    : impl_(std::make_unique<Impl>(std::move(options))) {}

ProcessResolver::~ProcessResolver() = default;

absl::StatusOr<v1::Process> ProcessResolver::Resolve(
    uint32_t id, absl::Duration monotonic_now) {
  return impl_->Resolve(id, monotonic_now);
}

v1::Process ProcessResolver::ResolveTraced(const traced_owner& owner,
                                           absl::Duration monotonic_now) {
  if (owner.tgid != 0) return impl_->ResolveTraced(owner, monotonic_now);
  v1::Process kernel;
  kernel.set_tenant(kKernelTenant);
  return kernel;
}

}  // namespace rdmascope
