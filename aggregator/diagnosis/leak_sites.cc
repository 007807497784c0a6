#include "aggregator/diagnosis/leak_sites.h"

#include <algorithm>

#include "absl/base/attributes.h"
#include "aggregator/query/tenant_history.h"
#include "common/proto_time.h"

namespace rdmascope {
namespace {

constexpr size_t kMaxProcesses = 5;

// The counts since the oldest live process began. Objects die with their
// process, so what came before, a reboot included, says nothing of a leak now.
absl::StatusOr<std::vector<Level>> LevelsOf(const Series& series,
                                            const Census& census,
                                            const Census::Holding& holding,
                                            Window window) {
  UnixMs since = holding.processes.empty() ? 0 : census.time;
  for (const ProcessHistory& process : holding.processes) {
    since = std::min(since, process.observations.front()->unix_ms());
  }
  const auto flat = [](const Chunk& chunk) { return chunk.values.constant(); };
  const TimeRange range{std::max(since, window.start + 1), window.end};
  ASSIGN_OR_RETURN(std::vector<Sample> samples, series.Read(range, flat));
  const auto [low, high] =
      std::ranges::minmax_element(samples, {}, &Sample::value);
  if (samples.empty() || low->value == high->value) return std::vector<Level>();
  ASSIGN_OR_RETURN(samples, series.Read(range));

  std::vector<Level> levels;
  for (const Sample& sample : samples) {
    if (SameEpoch(*sample.track, *census.track)) {
      levels.push_back({sample.time, static_cast<double>(sample.value)});
    }
  }
  std::ranges::stable_sort(levels, {}, &Level::unix_ms);
  return levels;
}

// What a process held at the onset. One that began later began with nothing,
// and one that was counted in another way then is taken from when that changed.
uint64_t CountAtOnset(const ProcessHistory& process, const ResourceType& type,
                      UnixMs onset) {
  uint64_t count = 0;
  bool method_changed = false;
  for (const store::v1::Observation* seen : process.observations) {
    if (seen->unix_ms() > onset && !method_changed) break;
    count = type.In(seen->counts()).value_or(0);
    method_changed = type.name == "ah" &&
                     seen->counts().ah_method() != process.counts().ah_method();
  }
  return count;
}

void AddProcesses(const Census::Holding& holding, const ResourceType& type,
                  UnixMs onset, v1::LeakSite& site) {
  std::vector<v1::LeakingProcess> growers;
  for (const ProcessHistory& process : holding.processes) {
    const uint64_t now = type.In(process.counts()).value_or(0);
    const uint64_t then = CountAtOnset(process, type, onset);
    if (now <= then) continue;
    v1::LeakingProcess& grower = growers.emplace_back();
    *grower.mutable_process() = process.process;
    grower.set_live_count(now);
    grower.set_growth(now - then);
    if (type.name == "ah" && process.ah_detail != nullptr) {
      *grower.mutable_ah_detail() = *process.ah_detail;
    }
  }
  std::ranges::stable_sort(growers, std::greater(),
                           &v1::LeakingProcess::growth);
  growers.resize(std::min(growers.size(), kMaxProcesses));
  site.mutable_processes()->Add(growers.begin(), growers.end());
}

std::optional<uint64_t> LimitOf(const Census& census,
                                const ResourceType& type) {
  const auto& limits = census.track->device->limits();
  const auto limit = limits.find(std::string(type.name));
  if (limit == limits.end()) return std::nullopt;
  return limit->second;
}

// If the quota is full, the last time that it was not. `series` is its count's.
absl::StatusOr<std::optional<UnixMs>> FilledAt(const HostView& view,
                                               std::optional<Quota> quota,
                                               const Series* series) {
  if (!quota || !quota->Full()) return std::nullopt;
  ASSIGN_OR_RETURN(const auto samples, series->Read(view.range()));
  std::optional<UnixMs> time;
  for (const Sample& sample : samples) {
    quota->count = sample.value;
    if (!quota->Full()) time = sample.time;
  }
  return time;
}

// A leak that has reached a limit stands still, so it is also judged as of
// then, if it has given nothing back.
FloorVerdict Judge(std::span<const Level> levels,
                   std::optional<UnixMs> filled_at,
                   const LeakSettings& settings) {
  const FloorVerdict verdict = JudgeFloor(levels, settings);
  if (verdict.kind == FloorVerdict::kLeak || !filled_at) return verdict;
  const std::span<const Level> until_full(
      levels.begin(),
      std::ranges::upper_bound(levels, *filled_at, {}, &Level::unix_ms));
  const FloorVerdict then = JudgeFloor(until_full, settings);
  return then.kind == FloorVerdict::kLeak &&
                 levels.back().count >= until_full.back().count
             ? then
             : verdict;
}

// One job's counts, judged.
struct Job {
  const User& user;
  const Census::Holding& holding;
  FloorVerdict verdict;
  // That of the count which the device limits, and whether it has moved at all.
  FloorVerdict on_device;
  bool takes_room = true;
  std::optional<Quota> cgroup;
};

class DeviceJudge {
 public:
  DeviceJudge(const HostView& view, const Census& census,
              const ResourceType& type, const LeakSettings& settings)
      : view_(view),
        census_(census),
        type_(type),
        limited_(LimitedType(*census.track->device, type)),
        settings_(settings),
        quota_(DeviceQuota(census, type)) {}

  // Every job is judged, as another's leak also brings the limit closer.
  absl::StatusOr<DeviceLeaks> Run() {
    ASSIGN_OR_RETURN(filled_at_,
                     FilledAt(view_, quota_, census_.total.SeriesOf(limited_)));
    std::vector<Job> jobs;
    for (const auto& [user, holding] : census_.holdings) {
      if (holding.SeriesOf(type_) == nullptr) continue;
      jobs.push_back({user, holding});
      RETURN_IF_ERROR(JudgeJob(jobs.back()));
      if (quota_)
        quota_->growth_per_hour += jobs.back().on_device.growth_per_hour;
    }
    DeviceLeaks leaks;
    for (const Job& job : jobs) {
      if (!view_.WantsOwner(job.user.tenant, job.user.job)) continue;
      if (job.verdict.kind == FloorVerdict::kTooEarly) {
        leaks.tenants_too_early.push_back(job.user.tenant);
      } else if (job.verdict.kind == FloorVerdict::kLeak) {
        leaks.sites.emplace_back(job.user.tenant, Site(job));
      }
    }
    return leaks;
  }

 private:
  absl::Status JudgeJob(Job& job) const {
    const auto levels_of = [&](const Series& series) {
      return LevelsOf(series, census_, job.holding, view_.window());
    };
    std::optional<UnixMs> filled_at = filled_at_;
    const auto cgroup = census_.cgroups.find(job.user);
    if (cgroup != census_.cgroups.end()) {
      job.cgroup = {v1::LIMIT_KIND_CGROUP, cgroup->second.objects,
                    *cgroup->second.max_objects};
      ASSIGN_OR_RETURN(const auto cgroup_filled_at,
                       FilledAt(view_, job.cgroup, cgroup->second.series));
      if (cgroup_filled_at && (!filled_at || cgroup_filled_at < filled_at)) {
        filled_at = cgroup_filled_at;
      }
    }
    ASSIGN_OR_RETURN(auto levels, levels_of(*job.holding.SeriesOf(type_)));
    job.verdict = Judge(levels, filled_at, settings_);
    if (job.verdict.kind != FloorVerdict::kLeak) return absl::OkStatus();

    if (job.cgroup) {
      // It also counts other types, and may hold other jobs.
      ASSIGN_OR_RETURN(levels, levels_of(*cgroup->second.series));
      job.cgroup->growth_per_hour =
          std::max(job.verdict.growth_per_hour,
                   Judge(levels, filled_at, settings_).growth_per_hour);
    }
    if (&limited_ == &type_) {
      job.on_device = job.verdict;
    } else if (const Series* slots = job.holding.SeriesOf(limited_)) {
      ASSIGN_OR_RETURN(levels, levels_of(*slots));
      job.on_device = Judge(levels, filled_at, settings_);
      // Its first peers take slots in any case, so look at the later half.
      const UnixMs middle = (job.verdict.onset_ms + census_.time) / 2;
      job.takes_room = std::ranges::any_of(levels, [&](const Level& level) {
        return level.unix_ms >= middle && level.count < levels.back().count;
      });
    }
    return absl::OkStatus();
  }

  v1::LeakSite Site(const Job& job) const {
    v1::LeakSite site;
    site.set_host(view_.host().name());
    site.set_host_id(view_.host().id());
    site.set_device(view_.DeviceName(census_.track->device->id()));
    site.set_driver(census_.track->device->driver());
    site.set_job(job.user.job);
    site.set_live_count(*type_.In(job.holding.counts));
    if (type_.name == "ah") site.set_ah_method(job.holding.counts.ah_method());
    site.set_growth_per_hour(job.verdict.growth_per_hour);
    *site.mutable_onset_time() = ToTimestamp(job.verdict.onset_ms);
    AddProcesses(job.holding, type_, job.verdict.onset_ms, site);

    if (const auto limit = LimitOf(census_, type_))
      site.set_device_limit(*limit);
    const v1::ResourceCounts& total = census_.total.counts;
    if (const auto count = (limited_.In(total) ? limited_ : type_).In(total)) {
      site.set_device_count(*count);
    }
    std::vector<Quota> quotas;
    if (quota_ && job.on_device.kind == FloorVerdict::kLeak) {
      quotas.push_back(*quota_);
    }
    if (job.cgroup) {
      site.set_cgroup_count(job.cgroup->count);
      site.set_cgroup_limit(job.cgroup->limit);
      quotas.push_back(*job.cgroup);
    }
    if (const std::optional<Quota> nearest = NearestQuota(quotas)) {
      site.set_limit_kind(nearest->kind);
      *site.mutable_time_to_limit() = ToProto(nearest->TimeLeft());
    } else {
      site.set_time_to_limit_unknown(WhyNoTime(job));
    }
    return site;
  }

  const char* WhyNoTime(const Job& job) const {
    if (job.holding.SeriesOf(limited_) == nullptr) {
      return "EFA gives all AHs of one PD and peer a single slot, so the "
             "kernel's count does not say how full the device is, and the "
             "agent's source \"ah\" is not counting slots";
    }
    if (job.on_device.kind != FloorVerdict::kLeak) {
      return job.takes_room ? "the slots that these AHs take in the device's "
                              "table are not rising steadily"
                            : kTakesNoSlots;
    }
    if (!LimitOf(census_, type_)) return "the agent could not read the limit";
    if (census_.total.series.contains(kCensusMark)) {
      return "the device's total is withheld from tenants";
    }
    return quota_ ? "the limit is over a century away"
                  : "the device's total could not be counted";
  }

  const HostView& view_;
  const Census& census_;
  const ResourceType& type_;
  const ResourceType& limited_;
  const LeakSettings& settings_;
  std::optional<Quota> quota_;
  std::optional<UnixMs> filled_at_;
};

}  // namespace

const ResourceType& LimitedType(const v1::Device& device,
                                const ResourceType& type
                                    ABSL_ATTRIBUTE_LIFETIME_BOUND) {
  return DeviceLimitKind(device.driver(), type.name) == v1::LIMIT_KIND_AH_SLOTS
             ? *FindResourceType("ah_slots")
             : type;
}

std::optional<Quota> DeviceQuota(const Census& census,
                                 const ResourceType& type) {
  const v1::Device& device = *census.track->device;
  const auto count = LimitedType(device, type).In(census.total.counts);
  const auto limit = LimitOf(census, type);
  if (!count || !limit) return std::nullopt;
  return Quota{DeviceLimitKind(device.driver(), type.name), *count, *limit};
}

absl::StatusOr<DeviceLeaks> JudgeDevice(const HostView& view,
                                        const Census& census,
                                        const ResourceType& type,
                                        const LeakSettings& settings) {
  return DeviceJudge(view, census, type, settings).Run();
}

}  // namespace rdmascope
