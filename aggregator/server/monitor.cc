#include "aggregator/server/monitor.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/store/store.h"
#include "common/status_macros.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

// Sealing an hour of a large fleet comes between two calls of Maintain().
constexpr absl::Duration kHealthHolds = absl::Minutes(5);

void LogHooks(const Config& config) {
  for (const Destination& destination : config.destinations) {
    spdlog::info("{}", Describe(destination));
  }
}

}  // namespace

Monitor::Monitor(const Store& store, ConfigSource source,
                 std::function<absl::Time()> clock)
    : store_(store), source_(std::move(source)), clock_(std::move(clock)) {}

absl::StatusOr<std::unique_ptr<Monitor>> Monitor::Start(
    Store& store, Config config, const std::function<absl::Time()>& clock) {
  std::unique_ptr<Monitor> owned(new Monitor(store, config.source, clock));
  Monitor& monitor = *owned;
  const std::string& dir = store.options().dir;
  ASSIGN_OR_RETURN(monitor.incidents_, IncidentLog::Open(dir));
  ASSIGN_OR_RETURN(monitor.notifier_,
                   Notifier::Open(dir, *monitor.incidents_, clock,
                                  [&monitor] { return monitor.IsHealthy(); }));
  monitor.cell_ = config.cell;
  LogHooks(config);
  monitor.notifier_->Configure(std::move(config.destinations));
  // What opened just before a crash must be queued before it can clear.
  RETURN_IF_ERROR(monitor.notifier_->Update());

  std::vector<v1::Incident> open;
  for (const IncidentLog::Entry& entry : monitor.incidents_->OpenIncidents()) {
    open.push_back(*entry.incident);
  }
  monitor.sentinel_ = std::make_unique<Sentinel>(
      store, config.rules, std::move(open),
      [&monitor](std::vector<v1::Incident> incidents) {
        return monitor.Publish(std::move(incidents));
      },
      clock);
  monitor.exporter_ = std::make_unique<Exporter>(
      store, *monitor.incidents_,
      [&monitor] { return monitor.sentinel_->judged_time().has_value(); },
      clock);
  RETURN_IF_ERROR(
      monitor.exporter_->Configure(std::move(config.remote_targets)));
  return owned;
}

absl::Status Monitor::Publish(std::vector<v1::Incident> incidents) {
  RETURN_IF_ERROR(incidents_->Record(std::move(incidents)));
  return notifier_->Update();
}

void Monitor::Reload(const std::function<void(const Config&)>& apply) {
  absl::StatusOr<Config> config = Config::Load(source_);
  if (config.ok()) {
    absl::Status exporting =
        exporter_->Configure(std::move(config->remote_targets));
    if (!exporting.ok()) config = std::move(exporting);
  }
  std::string warning;
  if (config.ok()) {
    apply(*config);
    LogHooks(*config);
    sentinel_->SetRules(config->rules);
    notifier_->Configure(std::move(config->destinations));
  } else {
    warning = absl::StrCat(
        "the config has a mistake, so the old rules and hooks stay, and no "
        "access is granted or revoked: ",
        config.status().message());
  }
  const std::lock_guard lock(mutex_);
  reload_warning_ = warning;
  if (config.ok()) {
    cell_ = config->cell;
    spdlog::info("reloaded the config");
  } else {
    spdlog::error("{}", warning);
  }
}

void Monitor::Maintain() {
  const absl::Time now = clock_();
  absl::Status status = notifier_->Update();
  status.Update(notifier_->RemovalFailure());
  status.Update(incidents_->Maintain(now));
  const bool healthy = status.ok() && sentinel_->Trouble(now).empty() &&
                       store_.Status(now).failure.ok();
  const std::string warning =
      status.ok() ? ""
                  : absl::StrCat("incidents and alerts cannot be written: ",
                                 status.message());

  const std::lock_guard lock(mutex_);
  if (!status.ok() && disk_warning_.empty()) spdlog::error("{}", warning);
  disk_warning_ = warning;
  healthy_until_ = healthy ? now + kHealthHolds : absl::InfinitePast();
}

std::string Monitor::cell() const {
  const std::lock_guard lock(mutex_);
  return cell_;
}

bool Monitor::IsHealthy() const {
  const std::lock_guard lock(mutex_);
  return clock_() < healthy_until_;
}

std::vector<std::string> Monitor::Warnings() const {
  std::vector<std::string> warnings = notifier_->Warnings();
  warnings.push_back(sentinel_->Trouble(clock_()));
  for (const RemoteTally& tally : exporter_->Tallies()) {
    std::ranges::move(tally.Warnings(clock_()), std::back_inserter(warnings));
  }
  const std::lock_guard lock(mutex_);
  warnings.push_back(reload_warning_);
  warnings.push_back(disk_warning_);
  std::erase(warnings, "");
  return warnings;
}

}  // namespace rdmascope
