#include "agent/sim/tenants.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "common/proto_time.h"

namespace rdmascope::sim {
namespace {

constexpr absl::Duration kStartUp = absl::Seconds(90);
constexpr uint64_t kRegionBytes = uint64_t{16} << 20;

struct Holdings {
  double ah;
  double qp;
  double mr;
};

// From 0 to 1.
double Progress(absl::Duration age, absl::Duration length) {
  return std::clamp(absl::FDivDuration(age, length), 0.0, 1.0);
}

Owner MakeOwner(const HostPlan& host, const JobPlan& job, uint32_t pid,
                const char* command, const Holdings& holds) {
  Owner owner;
  owner.process.set_pid(pid);
  *owner.process.mutable_start_time() = ToProto(job.start);
  owner.process.set_command(command);
  owner.process.set_tenant(job.tenant);
  owner.process.set_job(job.name);
  v1::ResourceCounts& counts = owner.counts;
  counts.set_ah(host.hardware->has_user_ahs ? static_cast<uint64_t>(holds.ah)
                                            : 0);
  counts.set_ah_method(v1::AH_METHOD_ESTIMATED);
  counts.set_qp(static_cast<uint64_t>(holds.qp));
  counts.set_cq(1 + counts.qp() / 4);
  counts.set_mr(static_cast<uint64_t>(holds.mr));
  counts.set_mr_bytes(counts.mr() * kRegionBytes);
  counts.set_pd(1);
  counts.set_srq(0);
  counts.set_cm_id(0);
  counts.set_context(1);
  return owner;
}

double LeakedAhs(const Plan& plan, const DeviceRef& device, absl::Time time) {
  double leaked = 0;
  for (const Leak& leak : plan.leaks) {
    if (time > leak.onset && std::ranges::count(leak.sites, device) > 0) {
      leaked += leak.per_hour * absl::ToDoubleHours(time - leak.onset);
    }
  }
  return leaked;
}

// Connects at start-up, and caches an AH for each peer, ever more slowly.
Owner Trainer(const HostPlan& host, uint32_t pid, double leaked_ahs,
              absl::Time time, Random& random) {
  const absl::Duration age = time - host.job.start;
  const double started = Progress(age, kStartUp);
  const double unfilled = 1 - Progress(age, host.job.cache_fill);
  return MakeOwner(host, host.job, pid, "trainer",
                   {.ah = 256 * (1 - unfilled * unfilled) +
                          random.Between(0, 4) + leaked_ahs,
                    .qp = 64 * started,
                    .mr = 200 * started});
}

// Makes and frees objects for each request.
Owner StorageServer(const HostPlan& host, Random& random) {
  const double requests = random.Between(0, 120);
  return MakeOwner(
      host, {"storage", "", host.boot + absl::Minutes(1)}, 900, "blockd",
      {.ah = 20 + requests, .qp = 16 + requests / 4, .mr = 40 + requests * 2});
}

// Short jobs follow each other, so that one is always starting somewhere.
void AddBatchJob(const HostPlan& host, absl::Time time,
                 std::vector<Owner>& owners) {
  absl::Duration age;
  const int64_t number =
      absl::IDivDuration(time - host.boot, absl::Minutes(20), &age);
  if (age > absl::Minutes(14)) return;
  const double started = Progress(age, kStartUp);
  owners.push_back(
      MakeOwner(host, {"batch", absl::StrCat("eval-", number), time - age},
                20'000 + number, "evaluate",
                {.ah = 100 * started, .qp = 32 * started, .mr = 60 * started}));
}

}  // namespace

std::vector<Owner> OwnersAt(const Plan& plan, const DeviceRef& device,
                            absl::Time time, Random& random) {
  const HostPlan& host = plan.hosts[device.host];
  std::vector<Owner> owners;
  if (time >= host.job.start) {
    const uint32_t pid = 4000 + 2 * device.device;
    owners.push_back(Trainer(host, pid, 0, time, random));
    owners.push_back(
        Trainer(host, pid + 1, LeakedAhs(plan, device, time), time, random));
  }
  if (device.device == 0) owners.push_back(StorageServer(host, random));
  if (device.device == host.hardware->devices - 1)
    AddBatchJob(host, time, owners);
  return owners;
}

}  // namespace rdmascope::sim
