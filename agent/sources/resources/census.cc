#include "agent/sources/resources/census.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "common/proto_time.h"
#include "common/protocol.h"
#include "common/resource_types.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {
namespace {

using Objects = std::vector<VerbsObject>;
// Lacks the kinds that could not be dumped.
using Inventory = std::map<ObjectKind, Objects>;

struct Kind {
  ObjectKind kind;
  const char* type;
};

// In the order of dumping: PDs come right before what uses them.
constexpr Kind kKinds[] = {
    {ObjectKind::kContext, "context"}, {ObjectKind::kCq, "cq"},
    {ObjectKind::kCmId, "cm_id"},      {ObjectKind::kPd, "pd"},
    {ObjectKind::kQp, "qp"},           {ObjectKind::kMr, "mr"},
    {ObjectKind::kSrq, "srq"},
};

// What raises a PD's use count, beside AHs, and can be dumped.
constexpr ObjectKind kPdUsers[] = {ObjectKind::kQp, ObjectKind::kMr,
                                   ObjectKind::kSrq};

void Add(const ResourceType& type, uint64_t count, v1::ResourceCounts& counts) {
  (counts.*type.set)(type.In(counts).value_or(0) + count);
}

// Works out whose each object is.
class Owners {
 public:
  Owners(const ProcessLookup& look_up, absl::Duration now)
      : look_up_(look_up), now_(now) {}

  // Learns each PD's context, and each context's owner: the process that opened
  // it, else one that made something in it, else the one in `remembered` if it
  // still runs. Leaves the outcome in `remembered`.
  void TraceContexts(const Inventory& inventory,
                     std::map<uint32_t, v1::Process>& remembered) {
    std::map<uint32_t, v1::Process> previous = std::exchange(remembered, {});
    // The kinds are in order: contexts, then PDs, then the rest.
    for (const auto& [kind, objects] : inventory) {
      for (const VerbsObject& object : objects) {
        if (kind == ObjectKind::kPd && object.id) pds_[*object.id] = &object;
        const std::optional<uint32_t> context = ContextOf(object);
        if (!context) continue;
        Owner*& owner = contexts_[*context];
        if (owner == nullptr) owner = OfThread(object.thread);
      }
    }
    for (auto& [context, owner] : contexts_) {
      if (owner == nullptr && previous.contains(context)) {
        owner = IfStillRunning(previous[context]);
      }
      if (owner != nullptr) remembered[context] = owner->process;
    }
  }

  Owner& Of(const VerbsObject& object) {
    if (object.module) {
      const auto [entry, added] = modules_.try_emplace(*object.module);
      if (added) {
        v1::Process& process = entry->second.process;
        process.set_command(CleanName(*object.module));
        process.set_tenant(kKernelTenant);
        process.set_job(process.command());
      }
      return entry->second;
    }
    Owner* owner = OfThread(object.thread);
    if (const VerbsObject* pd = PdOf(object); !owner && pd != nullptr) {
      owner = OfThread(pd->thread);
    }
    if (const auto context = ContextOf(object); !owner && context) {
      owner = contexts_[*context];
    }
    if (owner != nullptr) return *owner;
    if (!unknown_) unknown_.emplace().process.set_tenant(kUnknownTenant);
    return *unknown_;
  }

  bool has_unknown() const { return unknown_.has_value(); }

  std::vector<Owner> Release(uint32_t without_pid) {
    std::vector<Owner> all;
    all.reserve(processes_.size() + modules_.size() + 1);
    processes_.erase(without_pid);
    for (auto& [pid, owner] : processes_) all.push_back(std::move(owner));
    for (auto& [module, owner] : modules_) all.push_back(std::move(owner));
    if (unknown_) all.push_back(*std::move(unknown_));
    return all;
  }

 private:
  const VerbsObject* PdOf(const VerbsObject& object) const {
    const auto pd = object.pd ? pds_.find(*object.pd) : pds_.end();
    return pd == pds_.end() ? nullptr : pd->second;
  }

  std::optional<uint32_t> ContextOf(const VerbsObject& object) const {
    if (object.context) return object.context;
    const VerbsObject* pd = PdOf(object);
    return pd == nullptr ? std::nullopt : pd->context;
  }

  Owner* OfProcess(const v1::Process& process) {
    return &processes_.try_emplace(process.pid(), Owner{process}).first->second;
  }

  Owner* OfThread(uint32_t thread) {
    if (thread == 0) return nullptr;
    const auto [entry, added] = threads_.try_emplace(thread, nullptr);
    if (added) {
      if (const auto process = look_up_(thread, now_)) {
        entry->second = OfProcess(*process);
      }
    }
    return entry->second;
  }

  Owner* IfStillRunning(const v1::Process& earlier) {
    const std::optional<v1::Process> process = look_up_(earlier.pid(), now_);
    const bool same = process && FromProto(process->start_time()) ==
                                     FromProto(earlier.start_time());
    return same ? OfProcess(*process) : nullptr;
  }

  const ProcessLookup& look_up_;
  absl::Duration now_;
  std::map<uint32_t, Owner> processes_;
  std::map<std::string, Owner> modules_;
  std::optional<Owner> unknown_;
  absl::flat_hash_map<uint32_t, Owner*> threads_;
  absl::flat_hash_map<uint32_t, Owner*> contexts_;
  absl::flat_hash_map<uint32_t, const VerbsObject*> pds_;
};

// The AHs on each user's PD: its use count, less its QPs, MRs and SRQs. The
// kernel's own objects do not name their PD, so its AHs cannot be told.
absl::StatusOr<absl::flat_hash_map<uint32_t, uint64_t>> EstimateAhs(
    Nldev& nldev, const v1::Device& device, const Inventory& inventory) {
  if (!KernelSeesAhs(device)) {
    return absl::UnimplementedError(
        "not visible: this driver builds address handles in user space");
  }
  // EFA has no SRQs, which older kernels do not track.
  if (!inventory.contains(ObjectKind::kPd) ||
      !inventory.contains(ObjectKind::kQp) ||
      !inventory.contains(ObjectKind::kMr) ||
      !(inventory.contains(ObjectKind::kSrq) || device.driver() == "efa")) {
    return absl::UnavailableError(
        "cannot be estimated without the lists of PDs, QPs, MRs and SRQs");
  }
  absl::flat_hash_map<uint32_t, uint64_t> before;
  for (const VerbsObject& pd : inventory.at(ObjectKind::kPd)) {
    if (pd.module) continue;
    if (!pd.id) return absl::UnimplementedError("this kernel numbers no PDs");
    before[*pd.id] = pd.use_count;
  }
  if (before.empty()) return before;

  // The dumps are not atomic. Taking the lower of the use counts before and
  // after keeps a QP that came or went meanwhile from passing for an AH.
  absl::flat_hash_map<uint32_t, uint64_t> ahs;
  ASSIGN_OR_RETURN(const Objects after, nldev.DumpObjects(ObjectKind::kPd));
  for (const VerbsObject& pd : after) {
    if (const auto seen = pd.id ? before.find(*pd.id) : before.end();
        seen != before.end()) {
      ahs[*pd.id] = std::min(seen->second, pd.use_count);
    }
  }
  // A PD that the second dump lacks was either skipped or destroyed. If it was
  // being torn down, some of its QPs and MRs are missing too; if skipped, it
  // holds what it did. Only a third look tells which.
  if (ahs.size() < before.size()) {
    ASSIGN_OR_RETURN(const Objects again, nldev.DumpObjects(ObjectKind::kPd));
    for (const VerbsObject& pd : again) {
      if (pd.id && before.contains(*pd.id)) {
        ahs.try_emplace(*pd.id, std::min(before[*pd.id], pd.use_count));
      }
    }
  }
  for (const auto& [kind, objects] : inventory) {
    if (!absl::c_linear_search(kPdUsers, kind)) continue;
    for (const VerbsObject& object : objects) {
      const auto pd = object.pd ? ahs.find(*object.pd) : ahs.end();
      if (pd != ahs.end() && pd->second > 0) --pd->second;
    }
  }
  return ahs;
}

// Dumps each kind. One that cannot be dumped becomes a gap, and gets the total
// from the kernel's summary.
absl::StatusOr<Inventory> TakeInventory(Nldev& nldev,
                                        CensusTaker::Result& result) {
  ASSIGN_OR_RETURN(const auto summary, nldev.CountObjects());
  Inventory inventory;
  for (const auto& [kind, type] : kKinds) {
    const auto count = summary.find(kind);
    if (count == summary.end()) {
      result.gaps.push_back({type, "this kernel does not track them"});
      continue;
    }
    absl::StatusOr<Objects> objects =
        count->second == 0 ? Objects() : nldev.DumpObjects(kind);
    if (objects.ok()) {
      inventory[kind] = *std::move(objects);
      continue;
    }
    Add(*FindResourceType(type), count->second, result.census.total);
    result.gaps.push_back({type, absl::StrCat("cannot be listed by owner: ",
                                              objects.status().message())});
  }
  return inventory;
}

}  // namespace

bool KernelSeesAhs(const v1::Device& device) {
  if (device.driver() == "mlx4" || device.driver() == "vmw_pvrdma")
    return false;
  if (device.driver() == "efa" || device.driver() == "hfi1") return true;
  return absl::c_none_of(device.ports(), [](const v1::Port& port) {
    return port.link_layer() == "InfiniBand";
  });
}

CensusTaker::CensusTaker(ProcessLookup look_up, uint32_t own_pid)
    : look_up_(std::move(look_up)), own_pid_(own_pid) {}

absl::StatusOr<CensusTaker::Result> CensusTaker::Take(
    Nldev& nldev, const v1::Device& device, absl::Duration monotonic_now) {
  Result result;
  result.census.monotonic_time = monotonic_now;
  ASSIGN_OR_RETURN(const Inventory inventory, TakeInventory(nldev, result));
  const auto ahs = EstimateAhs(nldev, device, inventory);

  Owners owners(look_up_, monotonic_now);
  owners.TraceContexts(inventory, context_owners_);
  // A zero for each type that was counted.
  v1::ResourceCounts zeros;
  for (const auto& [kind, name] : kKinds) {
    const auto objects = inventory.find(kind);
    if (objects == inventory.end()) continue;
    const ResourceType& type = *FindResourceType(name);
    Add(type, 0, zeros);
    for (const VerbsObject& object : objects->second) {
      v1::ResourceCounts& counts = owners.Of(object).counts;
      Add(type, 1, counts);
      if (kind == ObjectKind::kMr) {
        counts.set_mr_bytes(counts.mr_bytes() + object.bytes);
      } else if (kind == ObjectKind::kPd && ahs.ok() && object.id &&
                 ahs->contains(*object.id)) {
        counts.set_ah(counts.ah() + ahs->at(*object.id));
      }
    }
  }
  if (zeros.has_mr()) zeros.set_mr_bytes(0);
  v1::ResourceCounts user_zeros = zeros;
  if (ahs.ok()) {
    user_zeros.set_ah(0);
    user_zeros.set_ah_method(v1::AH_METHOD_ESTIMATED);
  } else {
    result.gaps.push_back({"ah", std::string(ahs.status().message())});
  }
  if (owners.has_unknown()) {
    result.gaps.push_back(
        {"owner",
         "some objects have no visible owner: the threads that made them have "
         "exited, or the agent is outside the host's pid namespace"});
  }

  result.census.owners = owners.Release(own_pid_);
  AddResourceCounts(user_zeros, result.census.total);
  for (Owner& owner : result.census.owners) {
    const bool kernel =
        owner.process.pid() == 0 && owner.process.tenant() == kKernelTenant;
    AddResourceCounts(kernel ? zeros : user_zeros, owner.counts);
    AddResourceCounts(owner.counts, result.census.total);
  }
  return result;
}

}  // namespace rdmascope
