#include "agent/sim/model/tenants.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/sim/model/flows.h"
#include "common/proto_time.h"
#include "common/protocol.h"
#include "common/resource_types.h"

namespace rdmascope::sim {
namespace {

constexpr Seconds kStartUp = 90;
constexpr uint64_t kRegionBytes = uint64_t{16} << 20;
constexpr uint64_t kAgeBounds[] = {1, 10, 60, 600, 3600, 86'400};

const Layout& CgroupLayout() {
  static const auto& layout =
      *new Layout{scope::kCgroup, {"objects", "max_objects"}};
  return layout;
}

// From 0 to 1.
double Progress(Seconds age, Seconds length) {
  return std::clamp(age / length, 0.0, 1.0);
}

double Whole(double count) {
  return static_cast<double>(static_cast<int64_t>(count));
}

// Of a process that started at `started`.
double Grown(const Growth& growth, Seconds started, Seconds now) {
  Seconds age = std::min(now, growth.until) - std::max(growth.from, started);
  if (age <= 0) return 0;
  if (growth.flush_cycle > 0) age = std::fmod(age, growth.flush_cycle);
  if (growth.burst_cycle > 0)
    age = std::ceil(age / growth.burst_cycle) * growth.burst_cycle;
  return Whole(age * growth.per_second);
}

// `count` AHs, made evenly from `youngest` to `oldest` ago.
void AddAges(double count, Seconds youngest, Seconds oldest,
             v1::Histogram& ages) {
  double placed = 0;
  for (int i = 0; i < ages.counts_size(); ++i) {
    const Seconds bound = i < ages.upper_bounds_size()
                              ? static_cast<Seconds>(ages.upper_bounds(i))
                              : kForever;
    const double within =
        Whole(count * Progress(bound - youngest, oldest - youngest + 1e-3));
    ages.set_counts(i, ages.counts(i) + static_cast<uint64_t>(within - placed));
    placed = within;
  }
}

}  // namespace

Tenants::Tenants(const Plan& plan, const DeviceRef& device, Traces* traces,
                 uint64_t seed)
    : plan_(plan),
      machine_(plan.hosts[device.host].machine),
      device_(device.device),
      traces_(traces),
      // On InfiniBand, mlx5 builds them where the kernel cannot see.
      shows_ahs_(machine_.hardware->fabric != Fabric::kInfiniBand),
      shows_slots_(traces != nullptr &&
                   machine_.hardware->fabric == Fabric::kEfa),
      job_layout_{scope::kResources, {"qp", "mr", "cq", "pd"}},
      random_(seed) {
  if (shows_ahs_) {
    job_layout_.names.emplace_back(ResourceCounterName(
        *FindResourceType("ah"),
        traces != nullptr ? v1::AH_METHOD_EXACT : v1::AH_METHOD_ESTIMATED));
  }
  if (shows_slots_) job_layout_.names.emplace_back("ah_slots");
  job_layout_.names.emplace_back("mr_bytes");
  total_layout_ = {scope::kDeviceResources, job_layout_.names};

  if (device_ >= machine_.devices_in_use) return;
  for (const Tenancy& tenancy : plan.hosts[device.host].tenancies) {
    if (tenancy.device == device_ || tenancy.device == kEveryDevice)
      Schedule({&tenancy, &plan.jobs[tenancy.job], tenancy.period});
  }
}

void Tenants::Schedule(Stay stay) {
  stay.name = stay.job->name;
  if (stay.tenancy->cycle > 0) absl::StrAppend(&stay.name, "-", stay.round);
  const auto place = std::ranges::find_if(coming_, [&](const Stay& other) {
    return other.period.from <= stay.period.from;
  });
  coming_.insert(place, std::move(stay));
}

bool Tenants::Advance(const Moment& moment) {
  while (!coming_.empty() && coming_.back().period.from <= moment.now()) {
    Stay stay = std::move(coming_.back());
    coming_.pop_back();
    if (const Seconds cycle = stay.tenancy->cycle; cycle > 0) {
      Schedule({stay.tenancy, stay.job,
                Lasting(stay.period.from + cycle, stay.period.length()),
                stay.round + 1});
    }
    if (stay.period.until > moment.tick.from) stays_.push_back(std::move(stay));
  }
  if (!moment.has_census) return false;

  bool changed =
      std::erase_if(stays_, [&](const Stay& stay) {
        return stay.state != Stay::kSeen && stay.period.until <= moment.now();
      }) > 0;
  total_ = {};
  for (Stay& stay : stays_) {
    const bool running = stay.period.Contains(moment.now());
    changed |= stay.state == Stay::kUnseen || !running;
    stay.state = running ? Stay::kSeen : Stay::kGone;
    stay.holdings = running ? Hold(stay, moment) : Holdings();
    for (int type = 0; type < kObjectCount; ++type)
      total_.objects[type] += stay.holdings.objects[type];
    total_.ah_slots += stay.holdings.ah_slots;
  }
  EnforceLimits();
  if (traces_ != nullptr) {
    for (Stay& stay : stays_) CountAhCalls(stay, moment);
  }
  return changed;
}

Tenants::Holdings Tenants::Hold(Stay& stay, const Moment& moment) {
  const JobPlan& job = *stay.job;
  if (stay.started < moment.boot)  // Its processes are new.
    stay.ahs_counted = stay.ah_creates = stay.ah_destroys = 0;
  stay.started = std::max(stay.period.from, moment.boot);
  const Seconds age = moment.now() - stay.started;
  const double started = Progress(age, kStartUp);
  const double filled =
      age >= job.cache_fill
          ? 1
          : 1 - std::pow(1 - age / job.cache_fill, job.cache_bend);
  double busy = random_.Between(0, 1);
  if (job.tide > 0)
    busy += (1 + std::sin(2 * std::numbers::pi * moment.now() / job.tide)) / 2;

  stay.grown = {};
  for (const Growth& growth : stay.tenancy->growths) {
    if (growth.device == device_ || growth.device == kEveryDevice)
      stay.grown[growth.object] += Grown(growth, stay.started, moment.now());
  }
  Holdings holdings;
  for (int type = 0; type < kObjectCount; ++type) {
    holdings.objects[type] =
        stay.grown[type] +
        Whole(started * (job.held[type] + busy * job.churn[type]) +
              filled * job.cached[type]);
  }
  if (!machine_.hardware->has_user_ahs())
    holdings.objects[kAh] = stay.grown[kAh] = 0;
  holdings.ah_slots =
      stay.grown[kAh] +
      Whole((holdings.objects[kAh] - stay.grown[kAh]) / job.ahs_per_slot);
  return holdings;
}

// What does not fit is refused to the largest holder.
void Tenants::EnforceLimits() {
  const bool has_slots = machine_.hardware->fabric == Fabric::kEfa;
  for (int type = 0; type < kObjectCount; ++type) {
    const double used =
        type == kAh && has_slots ? total_.ah_slots : total_.objects[type];
    const double excess = used - machine_.limits[type];
    if (excess <= 0) continue;
    Stay& largest = *std::ranges::max_element(
        stays_, {},
        [&](const Stay& stay) { return stay.holdings.objects[type]; });
    largest.grown[type] = std::max(0.0, largest.grown[type] - excess);
    for (Holdings* holdings : {&largest.holdings, &total_}) {
      holdings->objects[type] -= excess;
      if (type == kAh)
        holdings->ah_slots = std::max(0.0, holdings->ah_slots - excess);
    }
  }
}

void Tenants::CountAhCalls(Stay& stay, const Moment& moment) {
  const double ahs = stay.holdings.objects[kAh];
  const double ahs_before = std::exchange(stay.ahs_counted, ahs);
  if (stay.ah_calls == nullptr) {
    stay.ah_calls =
        &traces_->Find(Traced().ah_calls, stay.job->tenant, stay.name);
  }
  if (moment.tick.from < 0) {
    stay.ah_creates = ahs;  // Before the plan's start, so in no set.
    return;
  }
  const double replaced = ahs > 0 ? Whole(4 * stay.job->churn[kAh]) : 0;
  const double creates = replaced + std::max(0.0, ahs - ahs_before);
  const double destroys = replaced + std::max(0.0, ahs_before - ahs);
  traces_->Count(moment, *stay.ah_calls, 0, creates);
  traces_->Count(moment, *stay.ah_calls, 1, destroys);
  stay.ah_creates += creates;
  stay.ah_destroys += destroys;
}

Demand Tenants::DemandIn(const Moment& moment) const {
  Demand demand;
  for (const Stay& stay : stays_) {
    const JobPlan& job = *stay.job;
    const Period talking = {
        std::max(stay.period.from, moment.boot) + job.warm_up,
        stay.period.until};
    const double share = talking.Overlap(moment.tick) / moment.tick.length() *
                         job.collectives.ShareOf(moment.tick) *
                         job.between_checkpoints.ShareOf(moment.tick);
    demand.load += share * job.load;
    demand.cnps += share * job.cnps;
    demand.paused += share * job.paused;
    demand.credit_waits += share * job.credit_waits;
  }
  return demand;
}

void Tenants::Write(const Holdings& holdings,
                    std::span<uint64_t> values) const {
  auto value = values.begin();
  for (const Object type : {kQp, kMr, kCq, kPd})
    *value++ = static_cast<int64_t>(holdings.objects[type]);
  if (shows_ahs_) *value++ = static_cast<int64_t>(holdings.objects[kAh]);
  if (shows_slots_) *value++ = static_cast<int64_t>(holdings.ah_slots);
  *value = static_cast<int64_t>(holdings.objects[kMr]) * kRegionBytes;
}

void Tenants::Read(const Moment& moment, uint32_t census_interval_ms,
                   Packer& packer) const {
  const auto add = [&](const SetShape& shape) {
    if (moment.has_census) return packer.Read(shape);
    packer.List(shape);
    return std::span<uint64_t>();
  };
  std::span<uint64_t> values =
      add({.layout = total_layout_, .interval_ms = census_interval_ms});
  if (moment.has_census) Write(total_, values);
  for (const Stay& stay : stays_) {
    if (stay.state == Stay::kUnseen) continue;
    const JobPlan& job = *stay.job;
    values =
        add({job_layout_, 0, job.tenant, stay.name, "", census_interval_ms});
    if (moment.has_census) Write(stay.holdings, values);
    if (stay.state == Stay::kGone) continue;
    if (moment.has_census && plan_.process_rows)
      AddProcesses(stay, moment, packer);
    if (job.max_objects == 0) continue;
    values =
        add({CgroupLayout(), 0, job.tenant, stay.name, "", census_interval_ms});
    if (!moment.has_census) continue;
    const Objects& objects = stay.holdings.objects;
    values[1] = static_cast<uint64_t>(job.max_objects);
    values[0] = std::min(values[1], static_cast<uint64_t>(std::reduce(
                                        objects.begin(), objects.end())));
  }
}

void Tenants::AddProcesses(const Stay& stay, const Moment& moment,
                           Packer& packer) const {
  const JobPlan& job = *stay.job;
  for (int index = 0; index < job.processes; ++index) {
    const bool last = index == job.processes - 1;
    // An even share, and for the last process all that is left.
    const auto part = [&](double all, double grown) {
      const double even = Whole((all - grown) / job.processes);
      return static_cast<uint64_t>(last ? all - even * index : even);
    };
    const auto held = [&](Object type) {
      return part(stay.holdings.objects[type], stay.grown[type]);
    };
    v1::ProcessUsage& usage = *packer.parcel().batch.add_processes();
    usage.set_device(packer.device());
    v1::Process& process = *usage.mutable_process();
    process.set_pid(job.first_pid + stay.round + device_ * job.processes +
                    index);
    *process.mutable_start_time() = ToProto(plan_.TimeAt(stay.started));
    process.set_command(job.command);
    process.set_tenant(job.tenant);
    process.set_job(stay.name);
    v1::ResourceCounts& counts = *usage.mutable_counts();
    counts.set_qp(held(kQp));
    counts.set_mr(held(kMr));
    counts.set_mr_bytes(counts.mr() * kRegionBytes);
    counts.set_cq(held(kCq));
    counts.set_pd(held(kPd));
    if (!shows_ahs_) continue;
    counts.set_ah(held(kAh));
    counts.set_ah_method(traces_ != nullptr ? v1::AH_METHOD_EXACT
                                            : v1::AH_METHOD_ESTIMATED);
    if (traces_ == nullptr) continue;

    const uint64_t slots = part(stay.holdings.ah_slots, stay.grown[kAh]);
    if (shows_slots_) counts.set_ah_slots(slots);
    v1::AhDetail& detail = *usage.mutable_ah_detail();
    detail.set_creates(
        part(stay.ah_creates, std::min(stay.ah_creates, stay.grown[kAh])));
    detail.set_destroys(part(stay.ah_destroys, 0));
    detail.set_distinct_destinations(slots);
    *detail.mutable_read_time() = ToProto(plan_.TimeAt(moment.now()));
    v1::Histogram& ages = *detail.mutable_age_seconds();
    for (const uint64_t bound : kAgeBounds) ages.add_upper_bounds(bound);
    ages.mutable_counts()->Resize(ages.upper_bounds_size() + 1, 0);
    const Seconds age = moment.now() - stay.started;
    const double grown = last ? stay.grown[kAh] : 0;
    AddAges(static_cast<double>(counts.ah()) - grown,
            std::max(0.0, age - job.cache_fill), age, ages);
    if (grown > 0)
      AddAges(grown, 0, moment.now() - stay.tenancy->growths[0].from, ages);
    if (counts.ah() > 0)
      *detail.mutable_oldest_age() = ToProto(absl::Seconds(Whole(age)));
  }
}

}  // namespace rdmascope::sim
