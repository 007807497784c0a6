#include "aggregator/alerts/courier.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/alerts/notification.h"
#include "aggregator/incidents/incident.h"
#include "common/proto_time.h"
#include "common/text.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kFirstBackoff(500);
constexpr milliseconds kLongestBackoff(30'000);
constexpr std::chrono::minutes kResendClearedFor(5);
constexpr size_t kResendBatch = 64;
// Past this many in one round, it is the receiver that is at fault.
constexpr size_t kMaxFailuresInRound = 20;

}  // namespace

Courier::Courier(Destination destination, Outbox& outbox, Sources sources)
    : outbox_(outbox),
      sources_(std::move(sources)),
      destination_(std::move(destination)) {
  status_.set_name(destination_.name);
  thread_ = std::jthread([this](const std::stop_token& stop) { Run(stop); });
}

void Courier::Reconfigure(Destination destination) {
  {
    const std::lock_guard lock(mutex_);
    next_destination_ = std::move(destination);
  }
  Wake();
}

void Courier::Wake() {
  const std::lock_guard lock(mutex_);
  woken_ = true;
  wake_.notify_one();
}

v1::HookStatus Courier::Status() const {
  std::unique_lock lock(mutex_);
  v1::HookStatus status = status_;
  lock.unlock();
  status.set_pending(outbox_.AccountOf(status.name()).pending);
  return status;
}

absl::Status Courier::removal_failure() const {
  const std::lock_guard lock(mutex_);
  return removal_failure_;
}

void Courier::Run(const std::stop_token& stop) {
  stop_ = stop;
  milliseconds backoff = kFirstBackoff;
  while (!stop.stop_requested()) {
    const Steady::time_point start = Steady::now();
    failed_in_round_ = false;
    bool done = RemoveSettled();
    done &= DeliverOutbox();
    done &= Resend();
    done &= Beat();

    Steady::time_point next =
        Steady::now() + (done ? std::chrono::hours(1) : backoff);
    backoff = done ? kFirstBackoff : std::min(2 * backoff, kLongestBackoff);
    for (const Steady::time_point due : {resend_due_, beat_due_}) {
      if (due > start) next = std::min(next, due);
    }

    std::unique_lock lock(mutex_);
    wake_.wait_until(lock, stop, next, [&] { return woken_; });
    woken_ = false;
    if (next_destination_) {
      destination_ = *std::exchange(next_destination_, std::nullopt);
      resend_due_ = beat_due_ = {};
      backoff = kFirstBackoff;
    }
  }
}

bool Courier::DeliverOutbox() {
  std::set<std::string> held;
  uint64_t position = 0;
  while (held.size() < kMaxFailuresInRound && !stop_.stop_requested()) {
    const auto next = outbox_.Next(destination_.name, position);
    if (!next.ok()) return Fail(next.status().message());
    if (!*next) return held.empty() && settled_.empty();
    const Outbox::Item& item = **next;
    position = item.position;
    if (settled_.contains(position) ||
        held.contains(item.notification.dedup_key())) {
      continue;
    }

    const Outcome outcome = Send({&item.notification, 1});
    if (outcome.result == Outcome::kUnavailable) return false;
    if (outcome.result == Outcome::kFailed) {
      held.insert(item.notification.dedup_key());
    } else {
      Settle(item, outcome);
      RemoveSettled();
    }
  }
  return false;
}

void Courier::Settle(const Outbox::Item& item, const Outcome& outcome) {
  const v1::Notification& notification = item.notification;
  lately_cleared_.erase(notification.dedup_key());
  std::optional<std::string>& refusal = settled_[item.position];
  if (outcome.result == Outcome::kRefused) {
    refusal = absl::StrCat(
        v1::NotificationEvent_Name(notification.event()), " of incident ",
        Quoted(notification.incident().id()), ": ", outcome.error);
    spdlog::error("hook {} refused for good {}", Quoted(destination_.name),
                  *refusal);
  } else if (!IsOpen(notification.incident()) &&
             destination_.receiver->resend_interval()) {
    lately_cleared_[notification.dedup_key()] = {Steady::now(), notification};
  }
}

// In order, or a restart could repeat an opening without its clearing.
bool Courier::RemoveSettled() {
  absl::Status status;
  while (status.ok() && !settled_.empty()) {
    const auto& [position, refusal] = *settled_.begin();
    std::optional<Outbox::Refusals> refusals;
    if (refusal) {
      refusals = Outbox::Refusals{
          outbox_.AccountOf(destination_.name).refusals.count + 1,
          sources_.clock(), *refusal};
    }
    status = outbox_.Remove(destination_.name, position, refusals);
    if (status.ok()) settled_.erase(settled_.begin());
  }
  {
    const std::lock_guard lock(mutex_);
    if (status_.error() == removal_failure_.message() && status.ok())
      status_.clear_error();
    removal_failure_ = status;
  }
  return status.ok() || Fail(status.message());
}

bool Courier::Resend() {
  const auto interval = destination_.receiver->resend_interval();
  const Steady::time_point now = Steady::now();
  if (!interval || now < resend_due_) return true;

  std::vector<v1::Notification> all = sources_.firing(destination_);
  for (const v1::Notification& firing : all) {
    lately_cleared_.erase(firing.dedup_key());
  }
  std::erase_if(lately_cleared_, [&](const auto& entry) {
    return now - entry.second.first > kResendClearedFor;
  });
  for (const auto& entry : lately_cleared_) all.push_back(entry.second.second);

  for (std::span<const v1::Notification> rest = all; !rest.empty();) {
    const auto batch = rest.first(std::min(rest.size(), kResendBatch));
    rest = rest.subspan(batch.size());
    const Outcome::Result result = Send(batch).result;
    if (result == Outcome::kUnavailable || result == Outcome::kFailed) {
      return false;
    }
  }
  resend_due_ = now + absl::ToChronoMilliseconds(*interval);
  return true;
}

bool Courier::Beat() {
  const Steady::time_point now = Steady::now();
  if (!destination_.heartbeat || now < beat_due_) return true;
  if (!sources_.healthy()) {
    beat_due_ = now + std::chrono::seconds(1);
    return true;
  }
  const absl::Duration interval = *destination_.heartbeat;
  const v1::Notification heartbeat =
      MakeHeartbeat(destination_.cell, interval, sources_.clock());
  if (Send({&heartbeat, 1}).result != Outcome::kAccepted) return false;
  beat_due_ = now + absl::ToChronoMilliseconds(interval);
  return true;
}

Outcome Courier::Send(std::span<const v1::Notification> notifications) {
  Outcome outcome = destination_.receiver->Send(
      notifications, sources_.clock(), [&] { return stop_.stop_requested(); });
  if (outcome.result != Outcome::kAccepted) {
    if (!stop_.stop_requested()) Fail(outcome.error);
    return outcome;
  }
  const std::lock_guard lock(mutex_);
  *status_.mutable_last_success_time() = ToProto(sources_.clock());
  if (!failed_in_round_ && !status_.error().empty()) {
    spdlog::info("hook {} works again", Quoted(destination_.name));
    status_.clear_error();
  }
  return outcome;
}

bool Courier::Fail(absl::string_view error) {
  failed_in_round_ = true;
  const std::lock_guard lock(mutex_);
  if (status_.error().empty()) {
    spdlog::warn("hook {} failed: {}", Quoted(destination_.name),
                 std::string(error));
  }
  status_.set_error(std::string(error));
  return false;
}

}  // namespace rdmascope
