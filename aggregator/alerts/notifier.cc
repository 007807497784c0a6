#include "aggregator/alerts/notifier.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/alerts/courier.h"
#include "aggregator/alerts/notification.h"
#include "aggregator/query/wording.h"
#include "aggregator/store/data_folder.h"
#include "aggregator/store/database.h"
#include "common/proto_time.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

constexpr absl::Duration kWarnOfRefusalFor = absl::Hours(24);

void StopTogether(std::map<std::string, std::unique_ptr<Courier>> couriers) {
  for (const auto& [name, courier] : couriers) courier->RequestStop();
  couriers.clear();
}

}  // namespace

Notifier::Notifier(std::unique_ptr<Database> database,
                   const IncidentLog& incidents,
                   std::function<absl::Time()> clock,
                   std::function<bool()> healthy)
    : database_(std::move(database)),
      incidents_(incidents),
      clock_(std::move(clock)),
      healthy_(std::move(healthy)),
      silences_(*database_, incidents),
      outbox_(*database_) {}

Notifier::~Notifier() { StopTogether(std::move(couriers_)); }

absl::StatusOr<std::unique_ptr<Notifier>> Notifier::Open(
    const std::string& data_dir, const IncidentLog& incidents,
    std::function<absl::Time()> clock, std::function<bool()> healthy) {
  const std::string dir = data_dir + "/" + kAlertsFolder;
  ASSIGN_OR_RETURN(auto database, Database::Open(dir));
  std::unique_ptr<Notifier> notifier(new Notifier(
      std::move(database), incidents, std::move(clock), std::move(healthy)));
  absl::Status status = notifier->database_->CheckFormat(kDatabaseVersion);
  if (status.ok()) status = notifier->silences_.Recover();
  if (status.ok()) status = notifier->outbox_.Recover();
  if (status.ok()) return notifier;
  return absl::Status(
      status.code(), absl::StrCat("cannot open ", dir, ": ", status.message()));
}

void Notifier::Configure(std::vector<Destination> destinations) {
  std::unique_lock lock(mutex_);
  destinations_ = std::move(destinations);
  auto before = std::exchange(couriers_, {});
  for (const Destination& destination : destinations_) {
    removed_since_.erase(destination.name);
    if (auto kept = before.extract(destination.name)) {
      kept.mapped()->Reconfigure(destination);
      couriers_.insert(std::move(kept));
      continue;
    }
    couriers_[destination.name] = std::make_unique<Courier>(
        destination, outbox_,
        Courier::Sources{clock_, healthy_,
                         [this](const Destination& to) { return Firing(to); }});
  }
  lock.unlock();
  StopTogether(std::move(before));
}

absl::Status Notifier::Update() {
  const std::lock_guard lock(mutex_);
  const absl::Time now = clock_();
  const std::vector<IncidentLog::Entry> open = incidents_.OpenIncidents();
  for (const Destination& destination : destinations_) {
    ASSIGN_OR_RETURN(const std::vector<v1::Notification> due,
                     Due(destination, open, now));
    if (due.empty()) continue;
    RETURN_IF_ERROR(outbox_.Add(destination.name, due));
    couriers_.at(destination.name)->Wake();
  }
  RETURN_IF_ERROR(silences_.Maintain(now));
  return ForgetRemoved(now);
}

absl::StatusOr<std::vector<v1::Notification>> Notifier::Due(
    const Destination& destination, const std::vector<IncidentLog::Entry>& open,
    absl::Time now) const {
  auto told = outbox_.AccountOf(destination.name).told;
  std::vector<v1::Notification> firing;
  for (const IncidentLog::Entry& entry : open) {
    const v1::Incident& incident = *entry.incident;
    const auto known = told.extract(incident.id());
    const bool is_news =
        known ? incident.severity() > known.mapped().incident().severity()
              : destination.route.Takes(incident);
    if (is_news && silences_.Covering(incident, now).empty()) {
      // The cell is part of an alert's identity, so it keeps its first.
      const std::string& cell =
          known ? known.mapped().cell() : destination.cell;
      firing.push_back(MakeNotification(known ? v1::NOTIFICATION_EVENT_ESCALATED
                                              : v1::NOTIFICATION_EVENT_OPENED,
                                        incident, cell, now));
    }
  }

  // These go first, as a new incident may have the dedup_key of an old one.
  std::vector<v1::Notification> due;
  for (const auto& [id, known] : told) {
    absl::StatusOr<v1::Incident> cleared = incidents_.Get(id);
    if (absl::IsNotFound(cleared.status())) {
      cleared = known.incident();
      cleared->set_state(v1::INCIDENT_STATE_CLEARED);
      cleared->set_summary("The aggregator no longer has this incident.");
      *cleared->mutable_open_time() = ToProto(now);
      *cleared->mutable_clear_time() = ToProto(now);
    }
    RETURN_IF_ERROR(cleared.status());
    due.push_back(MakeNotification(v1::NOTIFICATION_EVENT_CLEARED, *cleared,
                                   known.cell(), now));
  }
  due.insert(due.end(), firing.begin(), firing.end());
  return due;
}

std::vector<v1::Notification> Notifier::Firing(
    const Destination& destination) const {
  const absl::Time now = clock_();
  const auto told = outbox_.AccountOf(destination.name).told;
  std::vector<v1::Notification> firing;
  for (const IncidentLog::Entry& entry : incidents_.OpenIncidents()) {
    const auto known = told.find(entry.incident->id());
    if (known == told.end()) continue;
    v1::Incident incident = *entry.incident;
    silences_.Mark(incident, now);
    firing.push_back(MakeNotification(v1::NOTIFICATION_EVENT_OPENED, incident,
                                      known->second.cell(), now));
  }
  return firing;
}

absl::Status Notifier::ForgetRemoved(absl::Time now) {
  for (const std::string& name : outbox_.Destinations()) {
    if (couriers_.contains(name) ||
        now - removed_since_.emplace(name, now).first->second < kKeepRemoved) {
      continue;
    }
    const uint64_t pending = outbox_.AccountOf(name).pending;
    RETURN_IF_ERROR(outbox_.Forget(name));
    removed_since_.erase(name);
    if (pending > 0) {
      spdlog::warn("dropped {} for hook {}, which is no longer in the config",
                   Count(pending, "notification"), Quoted(name));
    }
  }
  return absl::OkStatus();
}

std::vector<Destination> Notifier::destinations() const {
  const std::lock_guard lock(mutex_);
  return destinations_;
}

std::vector<v1::HookStatus> Notifier::HookStatuses() const {
  const std::lock_guard lock(mutex_);
  std::vector<v1::HookStatus> statuses;
  statuses.reserve(destinations_.size());
  for (const Destination& destination : destinations_) {
    statuses.push_back(couriers_.at(destination.name)->Status());
  }
  for (const auto& [name, since] : removed_since_) {
    const uint64_t pending = outbox_.AccountOf(name).pending;
    if (pending == 0) continue;
    v1::HookStatus& status = statuses.emplace_back();
    status.set_name(name);
    status.set_pending(pending);
    status.set_error(
        "it is no longer in the config; its outbox is kept until " +
        Rfc3339(since + kKeepRemoved));
  }
  return statuses;
}

absl::Status Notifier::RemovalFailure() const {
  const std::lock_guard lock(mutex_);
  absl::Status failure;
  for (const auto& [name, courier] : couriers_) {
    failure.Update(courier->removal_failure());
  }
  return failure;
}

std::vector<std::string> Notifier::Warnings() const {
  std::vector<std::string> warnings;
  for (const std::string& name : outbox_.Destinations()) {
    const Outbox::Refusals refusals = outbox_.AccountOf(name).refusals;
    if (clock_() - refusals.last_time > kWarnOfRefusalFor) continue;
    warnings.push_back(absl::StrCat(
        "hook ", Quoted(name), " has refused ",
        Count(refusals.count, "notification"), " for good; the last, at ",
        Rfc3339(refusals.last_time), ", was ", refusals.last_reason));
  }
  return warnings;
}

}  // namespace rdmascope
