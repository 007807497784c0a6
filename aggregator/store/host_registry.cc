#include "aggregator/store/host_registry.h"

#include <algorithm>
#include <cstdlib>
#include <span>

#include "absl/strings/str_cat.h"
#include "aggregator/store/interner.h"
#include "aggregator/store/keys.h"
#include "aggregator/store/prefetch.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {
namespace {

// By then a host has retired, and questions about the present pass it by.
constexpr int64_t kShelveAfterMs = 25 * kBlockMs;
constexpr int64_t kShelveEveryMs = 60'000;
// For each host that may be active.
constexpr size_t kMaxKnownPerActive = 10;

// Bounds the work for a fleet that is all called "localhost".
constexpr size_t kMaxNamesakesAsked = 16;

constexpr size_t kMaxFormerNames = 16;

constexpr size_t kMaxAbsences = 64;

// Few enough that no commit waits for the lock, and that a scan finds them
// still in the processor's cache.
constexpr size_t kLivesAtOnce = 64;

// Call before `life` takes in the batch at `time`.
void NoteReturn(UnixMs time, HostLife& life) {
  const Presence& whole = life.whole;
  if (whole.farewell == v1::FAREWELL_HOST_DEPARTING && time > whole.time.last) {
    if (life.absences.size() == kMaxAbsences)
      life.absences.erase(life.absences.begin());
    life.absences.push_back({whole.time.last, time});
  }
  // A backlog may show that it was back sooner.
  for (TimeRange& absence : life.absences) {
    if (time > absence.first) absence.last = std::min(absence.last, time);
  }
}

void NoteFormerName(const std::string& name, HostLife& life) {
  std::vector<std::string>& names = life.former_names;
  if (name == life.host().name() || std::ranges::count(names, name) > 0) return;
  if (names.size() == kMaxFormerNames) names.erase(names.begin());
  names.push_back(name);
}

absl::Status Damaged(absl::string_view what, absl::string_view host_id) {
  return absl::DataLossError(
      absl::StrCat("the ", what, " of host ", Quoted(host_id), " is damaged"));
}

}  // namespace

absl::Status HostRegistry::Recover(UnixMs now) {
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(database_.ForEach(
      keys::kNotes, [&](absl::string_view key, absl::string_view bytes) {
        return hosts_[std::string(key.substr(1))].notes.Load(bytes)
                   ? absl::OkStatus()
                   : Damaged("list of notes", key.substr(1));
      }));
  return database_.ForEach(
      keys::kHosts, [&](absl::string_view key, absl::string_view record) {
        Entry& entry = hosts_[std::string(key.substr(1))];
        if (!Parse(record, entry)) return Damaged("record", key.substr(1));
        List(entry);
        ShelveIfDue(now, entry);
        return absl::OkStatus();
      });
}

absl::Status HostRegistry::Welcome(const std::string& host_id, size_t max_hosts,
                                   UnixMs now) {
  const std::lock_guard lock(mutex_);
  auto host = hosts_.find(host_id);
  const bool is_new = host == hosts_.end();
  if ((is_new || host->second.shelved) &&
      hosts_.size() - shelved_ >= max_hosts) {
    return absl::UnavailableError(
        absl::StrCat("the aggregator is at its limit of ", max_hosts,
                     " hosts heard in a day"));
  }
  if (is_new && hosts_.size() / kMaxKnownPerActive >= max_hosts) {
    return absl::UnavailableError(
        absl::StrCat("the aggregator is at its limit of ",
                     max_hosts * kMaxKnownPerActive, " hosts with history"));
  }
  Entry& entry = is_new ? hosts_[host_id] : host->second;
  if (entry.shelved) {
    RETURN_IF_ERROR(Read(host_id, entry));
    entry.shelved = false;
    --shelved_;
    List(entry);
  }
  entry.heard = now;
  return absl::OkStatus();
}

void HostRegistry::Edit(
    const std::string& host_id,
    const std::function<void(HostNotes&, const StoredBatches&)>& edit) {
  const std::lock_guard lock(mutex_);
  Entry& entry = hosts_.at(host_id);
  edit(entry.notes, entry.stored);
}

bool HostRegistry::SharesItsName(const std::string& host_id) const {
  const std::lock_guard lock(mutex_);
  const Entry& entry = hosts_.at(host_id);
  const Presence& own = entry.life.whole;
  if (own.inventory == nullptr) return false;
  // A name that passes from one host to the next is not shared.
  const auto overlaps = [&](const Entry* other) {
    const Presence& its = other->life.whole;
    return other != &entry && its.inventory != nullptr &&
           its.time.last > entry.named_since &&
           own.time.last > other->named_since &&
           own.time.last - its.time.last <= its.inventory->max_gap_ms();
  };
  const std::string& name = entry.life.host().name();
  const std::span namesakes(by_name_.at(name));
  const auto by_id = hosts_.find(name);
  return (by_id != hosts_.end() && overlaps(&by_id->second)) ||
         std::ranges::any_of(
             namesakes.last(std::min(namesakes.size(), kMaxNamesakesAsked)),
             overlaps);
}

bool HostRegistry::Note(const HostSchema& schema, const v1::Batch& batch) {
  const std::lock_guard lock(mutex_);
  Entry& entry = hosts_.at(schema.host_id());
  const SequenceSet::Range sequence{batch.sequence(), batch.sequence()};
  entry.stored.Add(schema.run_id, sequence);
  entry.notes.NoteStored(schema.run_id, sequence);
  entry.saved = false;
  entry.calm_watch.Note(schema, batch, entry.life);

  const UnixMs time = batch.unix_ms();
  Presence& whole = entry.life.whole;
  if (whole.inventory == nullptr) {
    whole = {schema.inventory, {time, time}};
    entry.named_since = time;
    List(entry);
  }
  NoteReturn(time, entry.life);
  whole.time.first = std::min(whole.time.first, time);
  const bool latest = time >= whole.time.last;
  if (latest) {
    whole.time.last = time;
    whole.farewell = batch.farewell();
  }
  if (whole.inventory == schema.inventory) return latest;

  std::shared_ptr<const Inventory> older = schema.inventory;
  if (latest) {
    const bool renamed = older->host->name() != entry.life.host().name();
    if (renamed) Unlist(entry);
    whole.inventory.swap(older);
    if (renamed) {
      entry.named_since = time;
      List(entry);
    }
  }
  NoteFormerName(older->host->name(), entry.life);
  return latest;
}

void HostRegistry::List(const Entry& entry) {
  by_name_[entry.life.host().name()].push_back(&entry);
}

void HostRegistry::Unlist(const Entry& entry) {
  const auto namesakes = by_name_.find(entry.life.host().name());
  std::erase(namesakes->second, &entry);
  if (namesakes->second.empty()) by_name_.erase(namesakes);
}

bool HostRegistry::IsApart(const std::string& host_id, uint64_t run_id) const {
  const std::lock_guard lock(mutex_);
  const auto host = hosts_.find(host_id);
  return host != hosts_.end() && host->second.notes.IsApart(run_id);
}

std::vector<v1::SequenceRange> HostRegistry::Stored(
    const std::string& host_id) const {
  const std::lock_guard lock(mutex_);
  const auto host = hosts_.find(host_id);
  if (host == hosts_.end()) return {};
  return host->second.stored.Ranges();
}

absl::StatusOr<bool> HostRegistry::TakeLives(
    const std::function<bool(const HostLife&)>& wanted, HostSpan& rest,
    std::vector<HostLife>& lives) const {
  lives.clear();
  std::vector<size_t> shelved;
  bool more = false;
  {
    const std::lock_guard lock(mutex_);
    for (auto host = hosts_.lower_bound(rest.first);
         host != hosts_.end() && (rest.end.empty() || host->first < rest.end);
         ++host) {
      more = lives.size() == kLivesAtOnce;
      if (more) {
        rest.first = host->first;
        break;
      }
      if (const auto next = std::next(host); next != hosts_.end()) {
        Prefetch(*next);
      }
      const Entry& entry = host->second;
      if (entry.life.whole.inventory == nullptr) continue;
      const store::v1::HostNotes& notes = entry.notes.stored();
      if (notes.losses().empty() && wanted && !wanted(entry.life)) continue;
      HostLife life = entry.life;
      life.flags.assign(notes.flags().begin(), notes.flags().end());
      life.losses.assign(notes.losses().begin(), notes.losses().end());
      // It was in the fleet when it read what it lost.
      for (const store::v1::Loss& loss : life.losses) {
        UnixMs& first = life.whole.time.first;
        if (loss.first_unix_ms() != 0) {
          first = std::min(first, loss.first_unix_ms());
        }
      }
      if (!life.losses.empty() && wanted && !wanted(life)) continue;
      if (entry.shelved) shelved.push_back(lives.size());
      lives.push_back(std::move(life));
    }
  }
  for (const size_t index : shelved) {
    Entry whole;
    const absl::Status status = Read(lives[index].host().id(), whole);
    if (absl::IsNotFound(status)) continue;  // Retention has just dropped it.
    RETURN_IF_ERROR(status);
    lives[index].whole.inventory = whole.life.whole.inventory;
  }
  return more;
}

std::vector<HostSpan> HostRegistry::Divide(size_t most) const {
  const std::lock_guard lock(mutex_);
  const size_t active = hosts_.size() - shelved_;
  const size_t parts = std::min(most, active);
  std::vector<HostSpan> spans(1);
  size_t passed = 0;
  for (auto host = hosts_.begin(); spans.size() < parts; ++host) {
    if (host->second.shelved) continue;
    if (passed++ < spans.size() * active / parts) continue;
    spans.back().end = host->first;
    spans.push_back({host->first});
  }
  return spans;
}

void HostRegistry::Shelve(UnixMs now) {
  const std::lock_guard lock(mutex_);
  if (std::abs(now - last_shelving_) < kShelveEveryMs) return;
  last_shelving_ = now;
  for (auto& [id, entry] : hosts_) ShelveIfDue(now, entry);
  std::erase_if(hosts_, [&](const auto& host) {
    const Entry& entry = host.second;
    return entry.life.whole.inventory == nullptr &&
           entry.notes.stored().ByteSizeLong() == 0 &&
           now - entry.heard > kShelveAfterMs;
  });
}

void HostRegistry::ShelveIfDue(UnixMs now, Entry& entry) {
  Presence& whole = entry.life.whole;
  if (entry.shelved || !entry.saved || whole.inventory == nullptr ||
      now - std::max(entry.heard, whole.time.last) <= kShelveAfterMs) {
    return;
  }
  Unlist(entry);
  whole.inventory =
      std::make_shared<Inventory>(Inventory{whole.inventory->host});
  entry.stored = {};
  entry.calm_watch = {};
  entry.life.calm = {};
  entry.shelved = true;
  ++shelved_;
}

void HostRegistry::ForgetBefore(UnixMs time, Database::Changes& changes) {
  const std::lock_guard lock(mutex_);
  for (auto host = hosts_.begin(); host != hosts_.end();) {
    auto& [id, entry] = *host;
    const Presence& whole = entry.life.whole;
    if ((whole.inventory != nullptr ? whole.time.last : entry.heard) >= time) {
      entry.notes.ForgetBefore(time);
      ++host;
      continue;
    }
    changes.Delete(keys::Host(id));
    changes.Delete(keys::Notes(id));
    if (entry.shelved) {
      --shelved_;
    } else if (whole.inventory != nullptr) {
      Unlist(entry);
    }
    host = hosts_.erase(host);
  }
}

void HostRegistry::Save(const std::string& host_id,
                        Database::Changes& changes) {
  const std::lock_guard lock(mutex_);
  Entry& entry = hosts_.at(host_id);
  if (std::exchange(entry.saved, true)) return;
  const Presence& whole = entry.life.whole;
  store::v1::HostRecord record;
  v1::Schema& latest = *record.mutable_latest();
  *latest.mutable_host() = *whole.inventory->host;
  for (const auto& device : whole.inventory->devices) {
    *latest.add_devices() = *device;
  }
  for (const auto& source : whole.inventory->sources) {
    *latest.add_sources() = source;
  }
  for (const auto& name : entry.life.former_names) {
    record.add_former_names(name);
  }
  for (const TimeRange& absence : entry.life.absences) {
    store::v1::Absence& stored = *record.add_absences();
    stored.set_left_unix_ms(absence.first);
    stored.set_back_unix_ms(absence.last);
  }
  record.set_first_unix_ms(whole.time.first);
  record.set_last_unix_ms(whole.time.last);
  record.set_farewell(whole.farewell);
  for (const auto& range : entry.stored.Ranges()) *record.add_stored() = range;
  changes.Put(keys::Host(host_id), record.SerializeAsString());
}

absl::Status HostRegistry::Read(const std::string& host_id,
                                Entry& entry) const {
  ASSIGN_OR_RETURN(const std::optional<std::string> record,
                   database_.Get(keys::Host(host_id)));
  if (!record) {
    return absl::NotFoundError(
        absl::StrCat("the record of host ", Quoted(host_id), " is missing"));
  }
  return Parse(*record, entry) ? absl::OkStatus() : Damaged("record", host_id);
}

bool HostRegistry::Parse(absl::string_view bytes, Entry& entry) const {
  store::v1::HostRecord record;
  if (!record.ParseFromString(std::string(bytes))) return false;
  entry.life = {{interner_.InventoryOf(record.latest()),
                 {record.first_unix_ms(), record.last_unix_ms()},
                 record.farewell()},
                {record.former_names().begin(), record.former_names().end()}};
  entry.named_since = record.last_unix_ms();
  for (const store::v1::Absence& absence : record.absences()) {
    entry.life.absences.push_back(
        {absence.left_unix_ms(), absence.back_unix_ms()});
  }
  for (const v1::SequenceRange& range : record.stored()) {
    entry.stored.Add(range.run_id(), {range.first(), range.last()});
    entry.notes.NoteStored(range.run_id(), {range.first(), range.last()});
  }
  return true;
}

}  // namespace rdmascope
