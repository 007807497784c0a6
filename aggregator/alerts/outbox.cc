#include "aggregator/alerts/outbox.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/incidents/incident.h"
#include "aggregator/store/coding.h"
#include "aggregator/store/database.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

constexpr auto kSynced = Database::Durability::kSynced;

// The first byte of every key of the outbox.
constexpr char kOutbox = 'O';

// The byte after a destination's name and a zero.
enum Part : char { kQueue = 'q', kRefusals = 'r', kTold = 't', kEnd = 'z' };

std::string Key(absl::string_view destination, Part part,
                absl::string_view rest = "") {
  return absl::StrCat(std::string{kOutbox}, destination,
                      std::string{'\0', part}, rest);
}

std::string QueueKey(absl::string_view destination, uint64_t position) {
  return Key(destination, kQueue, BigEndian(position, 8));
}

absl::Status Damaged() {
  return absl::DataLossError("a record of the outbox is damaged");
}

}  // namespace

absl::Status Outbox::Recover() {
  const std::lock_guard lock(mutex_);
  return database_.ForEach(kOutbox, [&](absl::string_view key,
                                        absl::string_view value) {
    const size_t zero = key.find('\0');
    if (zero == key.npos || zero + 1 == key.size()) return Damaged();
    Account& account = accounts_[std::string(key.substr(1, zero - 1))];
    const char part = key[zero + 1];
    const absl::string_view rest = key.substr(zero + 2);
    if (part == kQueue) {
      ++account.pending;
      last_position_ = std::max(last_position_, FromBigEndian(rest));
    } else if (part == kTold) {
      if (!account.told[std::string(rest)].ParseFromString(
              std::string(value))) {
        return Damaged();
      }
    } else if (part == kRefusals && value.size() >= 16) {
      const auto ms = static_cast<int64_t>(FromBigEndian(value.substr(8, 8)));
      account.refusals = {FromBigEndian(value.substr(0, 8)),
                          absl::FromUnixMillis(ms),
                          std::string(value.substr(16))};
    } else {
      return Damaged();
    }
    return absl::OkStatus();
  });
}

std::vector<std::string> Outbox::Destinations() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  names.reserve(accounts_.size());
  for (const auto& [name, account] : accounts_) names.push_back(name);
  return names;
}

Outbox::Account Outbox::AccountOf(const std::string& destination) const {
  const std::lock_guard lock(mutex_);
  const auto account = accounts_.find(destination);
  return account == accounts_.end() ? Account() : account->second;
}

absl::Status Outbox::Add(const std::string& destination,
                         const std::vector<v1::Notification>& notifications) {
  const std::lock_guard lock(mutex_);
  Account account = accounts_[destination];
  Database::Changes changes(database_);
  for (const v1::Notification& notification : notifications) {
    changes.Put(QueueKey(destination, ++last_position_),
                notification.SerializeAsString());
    ++account.pending;
    const v1::Incident& incident = notification.incident();
    const std::string told = Key(destination, kTold, incident.id());
    if (IsOpen(incident)) {
      v1::Notification& last = account.told[incident.id()];
      last.set_cell(notification.cell());
      v1::Incident& known = *last.mutable_incident();
      known.set_id(incident.id());
      known.set_kind(incident.kind());
      known.set_scope(incident.scope());
      known.set_severity(incident.severity());
      changes.Put(told, last.SerializeAsString());
    } else {
      changes.Delete(told);
      account.told.erase(incident.id());
    }
  }
  RETURN_IF_ERROR(database_.Write(changes, kSynced));
  accounts_[destination] = std::move(account);
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Outbox::Item>> Outbox::Next(
    const std::string& destination, uint64_t position) const {
  std::optional<Item> item;
  RETURN_IF_ERROR(database_.ForRange(
      QueueKey(destination, position + 1), Key(destination, kRefusals),
      [&](absl::string_view key,
          absl::string_view value) -> absl::StatusOr<bool> {
        item = Item{FromBigEndian(key.substr(key.size() - 8))};
        if (!item->notification.ParseFromString(std::string(value))) {
          return Damaged();
        }
        return false;
      }));
  return item;
}

absl::Status Outbox::Remove(const std::string& destination, uint64_t position,
                            const std::optional<Refusals>& refusals) {
  Database::Changes changes(database_);
  changes.Delete(QueueKey(destination, position));
  if (refusals) {
    changes.Put(
        Key(destination, kRefusals),
        absl::StrCat(BigEndian(refusals->count, 8),
                     BigEndian(absl::ToUnixMillis(refusals->last_time), 8),
                     refusals->last_reason));
  }
  RETURN_IF_ERROR(database_.Write(changes, kSynced));
  const std::lock_guard lock(mutex_);
  Account& account = accounts_[destination];
  --account.pending;
  if (refusals) account.refusals = *refusals;
  return absl::OkStatus();
}

absl::Status Outbox::Forget(const std::string& destination) {
  const std::lock_guard lock(mutex_);
  Database::Changes changes(database_);
  changes.DeleteRange(Key(destination, kQueue), Key(destination, kEnd));
  RETURN_IF_ERROR(database_.Write(changes, kSynced));
  accounts_.erase(destination);
  return absl::OkStatus();
}

}  // namespace rdmascope
