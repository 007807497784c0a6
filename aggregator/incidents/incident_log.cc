#include "aggregator/incidents/incident_log.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "aggregator/incidents/incident.h"
#include "aggregator/store/coding.h"
#include "aggregator/store/data_folder.h"
#include "aggregator/store/database.h"
#include "common/proto_time.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {
namespace {

constexpr char kLogIdKey[] = "id";
constexpr char kSequenceKey[] = "sequence";

// Stands for the clear time of an incident that is open.
constexpr int64_t kStillOpen = std::numeric_limits<int64_t>::max();

// Bounds how long Maintain() keeps Record() waiting.
constexpr int kMaxDropsAtOnce = 100;

constexpr auto kSynced = Database::Durability::kSynced;

int64_t Ms(absl::Time time) {
  return std::max<int64_t>(0, absl::ToUnixMillis(time));
}

std::string IncidentKey(absl::string_view id) { return absl::StrCat("I", id); }

std::string ChangeKey(uint64_t sequence) {
  return "C" + BigEndian(sequence, 8);
}

// The parts of an outline's key. The onset is there so that a listing can pass
// over later incidents unparsed.
struct Span {
  static std::string FirstKey(int64_t clear_ms) {
    return "T" + BigEndian(clear_ms, 8);
  }
  static constexpr char kEnd[] = "U";

  static std::string KeyOf(const v1::Incident& incident) {
    const int64_t clear_ms =
        IsOpen(incident) ? kStillOpen : Ms(FromProto(incident.clear_time()));
    const absl::Time onset =
        FromProto(incident.has_onset_time() ? incident.onset_time()
                                            : incident.open_time());
    return absl::StrCat(FirstKey(clear_ms), BigEndian(Ms(onset), 8),
                        incident.id());
  }

  static absl::StatusOr<Span> Parse(absl::string_view key) {
    if (key.size() <= 17) {
      return absl::DataLossError("an incident's key is damaged");
    }
    return Span{static_cast<int64_t>(FromBigEndian(key.substr(9, 8))),
                key.substr(17)};
  }

  int64_t onset_ms;
  absl::string_view id;
};

absl::Status Damaged(absl::string_view id) {
  return absl::DataLossError(
      absl::StrCat("the record of incident ", Quoted(id), " is damaged"));
}

void Erase(const IncidentLog::Entry& entry, Database::Changes& changes) {
  changes.Delete(IncidentKey(entry.incident->id()));
  changes.Delete(ChangeKey(entry.sequence));
  changes.Delete(Span::KeyOf(*entry.incident));
}

absl::Status Put(const IncidentLog::Entry& entry, Database::Changes& changes) {
  const v1::Incident& incident = *entry.incident;
  const std::string bytes = incident.SerializeAsString();
  // Protobuf writes text that is not UTF-8, and then cannot read it.
  if (incident.id().empty() || !v1::Incident().ParseFromString(bytes) ||
      (!IsOpen(incident) && !incident.has_clear_time())) {
    return absl::InvalidArgumentError(absl::StrCat(
        "incident ", Quoted(incident.id()),
        " needs an id, text in UTF-8, and a clear time unless it is open"));
  }
  changes.Put(IncidentKey(incident.id()), BigEndian(entry.sequence, 8) + bytes);
  changes.Put(ChangeKey(entry.sequence), incident.id());
  changes.Put(Span::KeyOf(incident), Outline(incident).SerializeAsString());
  return absl::OkStatus();
}

}  // namespace

IncidentLog::IncidentLog(std::unique_ptr<Database> database)
    : database_(std::move(database)) {}

IncidentLog::~IncidentLog() = default;

absl::StatusOr<std::unique_ptr<IncidentLog>> IncidentLog::Open(
    const std::string& data_dir) {
  const std::string dir = data_dir + "/" + kIncidentsFolder;
  ASSIGN_OR_RETURN(auto database, Database::Open(dir));
  std::unique_ptr<IncidentLog> log(new IncidentLog(std::move(database)));
  if (const absl::Status status = log->Recover(); !status.ok()) {
    return absl::Status(status.code(), absl::StrCat("cannot open ", dir, ": ",
                                                    status.message()));
  }
  return log;
}

absl::Status IncidentLog::Recover() {
  RETURN_IF_ERROR(database_->CheckFormat(kDatabaseVersion));
  ASSIGN_OR_RETURN(std::optional<std::string> id, database_->Get(kLogIdKey));
  if (!id) {
    id = BigEndian(absl::Uniform<uint64_t>(absl::BitGen()), 8);
    Database::Changes changes(*database_);
    changes.Put(kLogIdKey, *id);
    RETURN_IF_ERROR(database_->Write(changes, kSynced));
  }
  id_ = FromBigEndian(*id);
  ASSIGN_OR_RETURN(const std::optional<std::string> sequence,
                   database_->Get(kSequenceKey));
  last_sequence_ = FromBigEndian(sequence.value_or(""));
  return database_->ForRange(
      Span::FirstKey(kStillOpen), Span::kEnd,
      [&](absl::string_view key, absl::string_view) -> absl::StatusOr<bool> {
        ASSIGN_OR_RETURN(const Span span, Span::Parse(key));
        ASSIGN_OR_RETURN(const Entry entry, Read(span.id));
        if (entry.incident == nullptr) return Damaged(span.id);
        open_.emplace(span.id, entry);
        return true;
      });
}

absl::StatusOr<IncidentLog::Entry> IncidentLog::Read(
    absl::string_view id) const {
  ASSIGN_OR_RETURN(const std::optional<std::string> value,
                   database_->Get(IncidentKey(id)));
  if (!value) return Entry();
  auto incident = std::make_shared<v1::Incident>();
  if (value->size() < 8 || !incident->ParseFromString(value->substr(8))) {
    return Damaged(id);
  }
  return Entry{FromBigEndian(value->substr(0, 8)), std::move(incident)};
}

absl::Status IncidentLog::Record(std::vector<v1::Incident> incidents) {
  if (incidents.empty()) return absl::OkStatus();
  const std::lock_guard write_lock(write_mutex_);
  uint64_t sequence = last_sequence_;
  std::map<std::string, Entry> latest;
  for (v1::Incident& incident : incidents) {
    incident.set_host_count(incident.hosts_size());
    Entry& entry = latest[incident.id()];
    entry = {++sequence, std::make_shared<v1::Incident>(std::move(incident))};
  }

  Database::Changes changes(*database_);
  for (const auto& [id, entry] : latest) {
    const auto open = open_.find(id);
    ASSIGN_OR_RETURN(const Entry before,
                     open != open_.end() ? open->second : Read(id));
    if (before.incident != nullptr) Erase(before, changes);
    RETURN_IF_ERROR(Put(entry, changes));
  }
  changes.Put(kSequenceKey, BigEndian(sequence, 8));
  RETURN_IF_ERROR(database_->Write(changes, kSynced));

  const std::lock_guard state_lock(state_mutex_);
  for (const auto& [id, entry] : latest) {
    open_.erase(id);
    if (IsOpen(*entry.incident)) open_.emplace(id, entry);
  }
  last_sequence_ = sequence;
  changed_.notify_all();
  return absl::OkStatus();
}

std::vector<IncidentLog::Entry> IncidentLog::OpenIncidents() const {
  std::vector<Entry> entries;
  const std::lock_guard lock(state_mutex_);
  entries.reserve(open_.size());
  for (const auto& [id, entry] : open_) entries.push_back(entry);
  std::ranges::sort(entries, {}, &Entry::sequence);
  return entries;
}

absl::StatusOr<v1::Incident> IncidentLog::Get(const std::string& id) const {
  ASSIGN_OR_RETURN(const Entry entry, Read(id));
  if (entry.incident != nullptr) return *entry.incident;
  return absl::NotFoundError(absl::StrCat("there is no incident ", Quoted(id)));
}

absl::Status IncidentLog::List(
    absl::Time start, absl::Time end, const v1::Filter& filter,
    const std::function<absl::Status(v1::Incident)>& visit) const {
  return database_->ForRange(
      Span::FirstKey(std::min(Ms(start), kStillOpen - 1) + 1), Span::kEnd,
      [&](absl::string_view key,
          absl::string_view value) -> absl::StatusOr<bool> {
        ASSIGN_OR_RETURN(const Span span, Span::Parse(key));
        if (span.onset_ms > Ms(end)) return true;
        v1::Incident outline;
        if (!outline.ParseFromArray(value.data(),
                                    static_cast<int>(value.size()))) {
          return Damaged(span.id);
        }
        if (Matches(outline, filter)) {
          RETURN_IF_ERROR(visit(std::move(outline)));
        }
        return true;
      });
}

absl::StatusOr<std::vector<IncidentLog::Entry>> IncidentLog::ChangedAfter(
    uint64_t sequence, size_t limit) const {
  // The database shows a write before last_sequence() does.
  const uint64_t last = last_sequence();
  std::vector<Entry> entries;
  if (sequence >= last) return entries;
  RETURN_IF_ERROR(database_->ForRange(
      ChangeKey(sequence + 1), ChangeKey(last + 1),
      [&](absl::string_view key, absl::string_view id) -> absl::StatusOr<bool> {
        ASSIGN_OR_RETURN(Entry entry, Read(id));
        // Else it has just changed again, and has a later place.
        if (ChangeKey(entry.sequence) == key) {
          entries.push_back(std::move(entry));
        }
        return entries.size() < limit;
      }));
  return entries;
}

bool IncidentLog::AwaitChangeAfter(uint64_t sequence,
                                   absl::Duration timeout) const {
  std::unique_lock lock(state_mutex_);
  return changed_.wait_for(lock, absl::ToChronoNanoseconds(timeout),
                           [&] { return last_sequence_ > sequence; });
}

uint64_t IncidentLog::last_sequence() const {
  const std::lock_guard lock(state_mutex_);
  return last_sequence_;
}

absl::Status IncidentLog::Maintain(absl::Time now) {
  const std::lock_guard lock(write_mutex_);
  const int64_t horizon_ms = Ms(now - kRetention);
  if (horizon_ms <= dropped_until_ms_) return absl::OkStatus();
  Database::Changes changes(*database_);
  int dropped = 0;
  RETURN_IF_ERROR(database_->ForRange(
      Span::FirstKey(dropped_until_ms_), Span::FirstKey(horizon_ms),
      [&](absl::string_view key, absl::string_view) -> absl::StatusOr<bool> {
        ASSIGN_OR_RETURN(const Span span, Span::Parse(key));
        ASSIGN_OR_RETURN(const Entry entry, Read(span.id));
        if (entry.incident == nullptr) return Damaged(span.id);
        Erase(entry, changes);
        return ++dropped < kMaxDropsAtOnce;
      }));
  if (dropped > 0) RETURN_IF_ERROR(database_->Write(changes, kSynced));
  if (dropped < kMaxDropsAtOnce) dropped_until_ms_ = horizon_ms;
  return absl::OkStatus();
}

}  // namespace rdmascope
