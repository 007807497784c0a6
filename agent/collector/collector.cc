#include "agent/collector/collector.h"

#include <algorithm>
#include <ctime>
#include <iterator>
#include <utility>

#include "absl/algorithm/container.h"
#include "agent/sources/resources/exact_ahs.h"
#include "common/protocol.h"

namespace rdmascope {
namespace {

// Whether all that the problem says is lost was read after all.
bool IsRecovered(const v1::Problem& problem, const DeviceSnapshot& device) {
  if (problem.scope().empty() || !problem.counter().empty()) return false;
  if (problem.port() != 0) {
    return HasReading(device.readings, problem.port(), problem.scope());
  }
  return !device.device.ports().empty() &&
         absl::c_all_of(device.device.ports(), [&](const v1::Port& port) {
           return HasReading(device.readings, port.number(), problem.scope());
         });
}

// One cause that stops a source on every device is said once.
void MergeAlikeProblems(v1::SourceStatus& status) {
  auto& problems = *status.mutable_problems();
  const bool alike = absl::c_all_of(problems, [&](const v1::Problem& each) {
    return each.cause() == problems[0].cause() &&
           each.recovered() == problems[0].recovered();
  });
  if (!alike || problems.size() < 2) return;
  problems.DeleteSubrange(1, problems.size() - 1);
  problems[0].clear_device();
}

}  // namespace

absl::Duration TimeSinceBoot() {
  timespec now;
  clock_gettime(CLOCK_BOOTTIME, &now);
  return absl::DurationFromTimespec(now);
}

Collector::Collector(Options options)
    : options_(std::move(options)),
      sources_(std::make_shared<const std::vector<Source>>(options_.sources)),
      discovery_(options_.sysfs_root, options_.exclusions,
                 options_.look_up_process) {
  for (const Source& source : *sources_) {
    if (source.open_host != nullptr) {
      host_workers_.try_emplace(snapshot_.sources.size(), source,
                                options_.clock, options_.find_device_index);
    }
    v1::SourceStatus& status = snapshot_.sources.emplace_back();
    status.set_source(source.name);
    status.mutable_scopes()->Add(source.scopes.begin(), source.scopes.end());
    status.set_state(v1::SOURCE_STATE_DISABLED);
  }
}

Collector::~Collector() {
  // All are told first, so that one that hangs costs the others no time.
  for (auto& [id, worker] : workers_) worker.Stop({});
  const DeviceWorker::Deadline deadline = Deadline();
  for (auto& [id, worker] : workers_) worker.Stop(deadline);
}

void Collector::SwitchOff(std::set<std::string> sources) {
  switched_off_ = std::move(sources);
  for (v1::SourceStatus& status : snapshot_.sources) {
    if (!switched_off_.contains(status.source())) continue;
    status.clear_problems();
    status.set_state(v1::SOURCE_STATE_DISABLED);
  }
}

void Collector::SetExtraStatus(v1::SourceStatus status) {
  snapshot_.sources.resize(sources_->size());
  snapshot_.sources.push_back(std::move(status));
}

const Snapshot& Collector::Collect(absl::Time now) {
  const absl::Duration grace =
      last_census_time_ ? absl::ZeroDuration() : options_.start_up_time;
  const Tick tick = NextTick();
  snapshot_.time = now;
  snapshot_.monotonic_time = tick.monotonic_time;

  discovery_.Refresh(tick.monotonic_time);
  const std::vector<FoundDevice>& devices = discovery_.devices();
  std::erase_if(workers_, [&](const auto& worker) {
    return absl::c_none_of(devices, [&](const FoundDevice& device) {
      return device.id == worker.first;
    });
  });
  for (const FoundDevice& device : devices) {
    workers_.try_emplace(device.id, sources_, options_.clock)
        .first->second.Start(device, tick, switched_off_);
  }
  // A host-wide source retires when it is given no device.
  const std::vector<FoundDevice> none;
  const auto is_off = [&](size_t source) {
    return switched_off_.contains((*sources_)[source].name);
  };
  for (auto& [source, worker] : host_workers_) {
    worker.Start(is_off(source) ? none : devices, tick);
  }

  const DeviceWorker::Deadline deadline = Deadline();
  snapshot_.devices.resize(workers_.size());
  outcomes_.resize(workers_.size());
  size_t index = 0;
  for (auto& [id, worker] : workers_) {
    worker.Finish(deadline, snapshot_.devices[index], outcomes_[index]);
    ++index;
  }
  Summarise();

  snapshot_.host_readings.clear();
  for (auto& [source, worker] : host_workers_) {
    HostOutcome outcome =
        worker.Finish(deadline + absl::ToChronoNanoseconds(grace));
    if (is_off(source)) continue;
    const bool failed = outcome.failed;
    AddHostOutcome(std::move(outcome), snapshot_.sources[source]);
    Conclude((*sources_)[source], failed, snapshot_.sources[source]);
  }
  return snapshot_;
}

Tick Collector::NextTick() {
  const absl::Duration now = options_.clock();
  // Half a tick of slack keeps jitter from putting a census off by a whole one.
  const bool census_due = !last_census_time_ ||
                          now - *last_census_time_ >=
                              options_.census_interval - options_.interval / 2;
  if (census_due) last_census_time_ = now;
  return {now, census_due};
}

DeviceWorker::Deadline Collector::Deadline() const {
  return std::chrono::steady_clock::now() +
         absl::ToChronoNanoseconds(options_.device_timeout);
}

void Collector::Summarise() {
  for (size_t s = 0; s < sources_->size(); ++s) {
    const Source& source = (*sources_)[s];
    if (source.open == nullptr || switched_off_.contains(source.name)) continue;
    v1::SourceStatus& status = snapshot_.sources[s];
    status.clear_problems();
    bool failed_everywhere = !snapshot_.devices.empty();
    for (size_t d = 0; d < snapshot_.devices.size(); ++d) {
      const DeviceSnapshot& device = snapshot_.devices[d];
      SourceOutcome& outcome = outcomes_[d][s];
      failed_everywhere &= outcome.failed;
      for (v1::Problem& problem : outcome.problems) {
        problem.set_device(device.device.name());
        problem.set_recovered(IsRecovered(problem, device));
        *status.add_problems() = std::move(problem);
      }
    }
    if (failed_everywhere) MergeAlikeProblems(status);
    if (source.review != nullptr) {
      const std::vector<v1::Problem> found = source.review(snapshot_.devices);
      status.mutable_problems()->Add(found.begin(), found.end());
    }
    Conclude(source, failed_everywhere, status);
  }
}

void Collector::AddHostOutcome(HostOutcome outcome, v1::SourceStatus& status) {
  const auto append = [](std::vector<Reading>& from, std::vector<Reading>& to) {
    std::ranges::move(from, std::back_inserter(to));
  };
  append(outcome.host_readings, snapshot_.host_readings);
  for (DeviceSnapshot& device : snapshot_.devices) {
    append(outcome.device_readings[device.device.id()], device.readings);
    const auto& exact = outcome.exact_ahs[device.device.id()];
    if (exact != nullptr && KernelSeesAhs(device.device)) {
      UseExactAhs(*exact, device);
    }
  }
  status.mutable_problems()->Assign(outcome.problems.begin(),
                                    outcome.problems.end());
}

void Collector::UseExactAhs(const ResourceCensus& exact,
                            DeviceSnapshot& device) {
  if (device.resources != nullptr) {
    // Either census may come a tick late.
    if (device.resources->monotonic_time - exact.monotonic_time >
        options_.interval + options_.device_timeout) {
      return;
    }
    device.resources = std::make_shared<ResourceCensus>(
        WithExactAhs(*device.resources, exact));
  }
  // That AHs cannot be estimated no longer costs anything.
  for (v1::SourceStatus& status : snapshot_.sources) {
    for (v1::Problem& problem : *status.mutable_problems()) {
      if (problem.device() == device.device.name() &&
          problem.scope() == scope::kResources && problem.counter() == "ah") {
        problem.set_recovered(true);
      }
    }
  }
}

void Collector::Conclude(const Source& source, bool failed,
                         v1::SourceStatus& status) const {
  // No source can read a device that was not found.
  for (v1::Problem problem : discovery_.problems()) {
    problem.set_scope(source.main_scope);
    *status.add_problems() = std::move(problem);
  }
  status.set_state(failed                      ? v1::SOURCE_STATE_UNAVAILABLE
                   : status.problems().empty() ? v1::SOURCE_STATE_WORKING
                                               : v1::SOURCE_STATE_DEGRADED);
}

}  // namespace rdmascope
