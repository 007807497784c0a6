#include "aggregator/alerts/silences.h"

#include <algorithm>
#include <utility>

#include "absl/random/random.h"
#include "absl/strings/ascii.h"
#include "aggregator/alerts/matchers.h"
#include "aggregator/alerts/notification.h"
#include "aggregator/incidents/incident.h"
#include "aggregator/incidents/incident_log.h"
#include "aggregator/query/request.h"
#include "aggregator/query/timestamps.h"
#include "aggregator/store/database.h"
#include "common/proto_time.h"
#include "common/text.h"
#include "re2/re2.h"
#include "spdlog/spdlog.h"

namespace rdmascope {

struct Silences::Entry {
  v1::Silence silence;  // Without its state.
  IncidentTest meets;
};

namespace {

constexpr char kSilences = 'S';
constexpr absl::Duration kKeptAfterEnd = absl::Hours(30 * 24);
constexpr absl::Duration kFurthestEnd = absl::Hours(366 * 24);
constexpr size_t kMaxSilences = 10'000;
constexpr size_t kMaxRequestBytes = 16 << 10;
constexpr int kMaxIncidentIds = 1000;

v1::SilenceState StateOf(const v1::Silence& silence, absl::Time now) {
  if (now >= FromProto(silence.end_time())) return v1::SILENCE_STATE_EXPIRED;
  return now < FromProto(silence.start_time()) ? v1::SILENCE_STATE_PENDING
                                               : v1::SILENCE_STATE_ACTIVE;
}

v1::Silence WithState(v1::Silence silence, absl::Time now) {
  silence.set_state(StateOf(silence, now));
  return silence;
}

absl::Status SetTimes(const v1::CreateSilenceRequest& request, absl::Time now,
                      v1::Silence& silence) {
  if (request.has_duration() == request.has_end_time()) {
    return BadField("duration", "give either it, such as \"7200s\", or ",
                    "end_time: every silence must end");
  }
  const absl::Time start =
      request.has_start_time() ? FromProto(request.start_time()) : now;
  const absl::Time end = request.has_duration()
                             ? start + FromProto(request.duration())
                             : FromProto(request.end_time());
  if (end <= std::max(start, now) || end > now + kFurthestEnd) {
    return BadField(request.has_duration() ? "duration" : "end_time",
                    "the silence must end after it starts, and within a year "
                    "after now, which is ",
                    Rfc3339(now));
  }
  *silence.mutable_create_time() = ToProto(now);
  *silence.mutable_start_time() = ToProto(std::max(start, now));
  *silence.mutable_end_time() = ToProto(end);
  return absl::OkStatus();
}

absl::StatusOr<v1::Silence> MakeSilence(const v1::CreateSilenceRequest& request,
                                        absl::Time now) {
  v1::Silence silence;
  RETURN_IF_ERROR(SetTimes(request, now, silence));
  if (absl::StripAsciiWhitespace(request.comment()).empty()) {
    return BadField("comment", "is required: say why");
  }
  if (absl::StripAsciiWhitespace(request.author()).empty()) {
    return BadField("author", "is required: say who you are");
  }
  if (!RE2::FullMatch(request.request_id(), "[A-Za-z0-9._-]{0,64}")) {
    return BadField("request_id",
                    R"(may have up to 64 letters, digits, ".", "_" and "-")");
  }
  silence.set_id(
      request.request_id().empty()
          ? absl::StrCat(absl::Hex(absl::Uniform<uint64_t>(absl::BitGen()),
                                   absl::kZeroPad16))
          : request.request_id());
  *silence.mutable_matchers() = request.matchers();
  silence.set_comment(request.comment());
  silence.set_author(request.author());
  return silence;
}

bool IsRepeat(const v1::CreateSilenceRequest& request,
              const v1::Silence& silence) {
  v1::Silence asked;
  return SetTimes(request, FromProto(silence.create_time()), asked).ok() &&
         FromProto(asked.start_time()) == FromProto(silence.start_time()) &&
         FromProto(asked.end_time()) == FromProto(silence.end_time()) &&
         request.comment() == silence.comment() &&
         request.author() == silence.author() &&
         std::ranges::equal(request.matchers(), silence.matchers(), {},
                            &v1::Matcher::SerializeAsString,
                            &v1::Matcher::SerializeAsString);
}

}  // namespace

Silences::Silences(Database& database, const IncidentLog& incidents)
    : database_(database), incidents_(incidents) {}

Silences::~Silences() = default;

absl::Status Silences::Recover() {
  const std::lock_guard lock(mutex_);
  return database_.ForEach(
      kSilences, [&](absl::string_view key, absl::string_view value) {
        v1::Silence silence;
        const bool parsed = silence.ParseFromString(std::string(value));
        auto meets = CompileMatchers(silence.matchers(), nullptr);
        if (!parsed || !meets.ok()) {
          return absl::DataLossError(
              absl::StrCat("silence ", Quoted(key.substr(1)), " is damaged"));
        }
        entries_[silence.id()] =
            std::make_unique<Entry>(Entry{silence, *std::move(meets)});
        return absl::OkStatus();
      });
}

absl::Status Silences::Save(const v1::Silence& silence) {
  Database::Changes changes(database_);
  changes.Put(kSilences + silence.id(), silence.SerializeAsString());
  return database_.Write(changes, Database::Durability::kSynced);
}

absl::StatusOr<v1::CreateSilenceResponse> Silences::Create(
    const v1::CreateSilenceRequest& request,
    const std::vector<std::string>& kinds, absl::Time now) {
  if (request.ByteSizeLong() > kMaxRequestBytes) {
    return BadField("matchers", "with the comment, must be under 16 KiB");
  }
  const std::lock_guard lock(mutex_);
  auto entry = entries_.find(request.request_id());
  if (entry == entries_.end()) {
    ASSIGN_OR_RETURN(IncidentTest meets,
                     CompileMatchers(request.matchers(), &kinds));
    ASSIGN_OR_RETURN(const v1::Silence silence, MakeSilence(request, now));
    if (entries_.size() >= kMaxSilences) RETURN_IF_ERROR(MakeRoom(now));
    RETURN_IF_ERROR(Save(silence));
    entry =
        entries_
            .emplace(silence.id(),
                     std::make_unique<Entry>(Entry{silence, std::move(meets)}))
            .first;
    spdlog::info("{} made silence {}, until {}: {}", Quoted(silence.author()),
                 silence.id(), Rfc3339(FromProto(silence.end_time())),
                 Quoted(silence.comment()));
  } else if (!IsRepeat(request, entry->second->silence)) {
    return absl::AlreadyExistsError(
        absl::StrCat("request_id: ", Quoted(request.request_id()),
                     " is that of a different silence, or of one that was "
                     "ended early: use a new id"));
  }

  v1::CreateSilenceResponse response;
  *response.mutable_silence() = WithState(entry->second->silence, now);
  if (response.silence().state() == v1::SILENCE_STATE_EXPIRED) return response;
  for (const IncidentLog::Entry& open : incidents_.OpenIncidents()) {
    if (response.incident_ids_size() < kMaxIncidentIds &&
        entry->second->meets(*open.incident)) {
      response.add_incident_ids(open.incident->id());
    }
  }
  return response;
}

absl::StatusOr<v1::ListSilencesResponse> Silences::List(
    const v1::ListSilencesRequest& request, absl::Time now) const {
  ASSIGN_OR_RETURN(const Page page, Page::Parse(request, absl::Hours(24), now));
  std::map<std::string, v1::Silence> listed;
  const std::lock_guard lock(mutex_);
  for (const auto& [id, entry] : entries_) {
    const v1::Silence& silence = entry->silence;
    const UnixMs made = ToUnixMs(silence.create_time());
    const UnixMs end = ToUnixMs(silence.end_time());
    if (made <= page.window().end && end > page.window().start) {
      listed[SortKey().Descending(made).Text(id).Take()] =
          WithState(silence, now);
    }
  }
  v1::ListSilencesResponse response;
  response.set_next_page_token(page.Fill(listed, *response.mutable_silences()));
  return response;
}

absl::StatusOr<v1::ExpireSilenceResponse> Silences::Expire(
    const v1::ExpireSilenceRequest& request, absl::Time now) {
  if (request.id().empty()) return BadField("id", "give one from ListSilences");
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(request.id());
  if (entry == entries_.end()) {
    return absl::NotFoundError("there is no silence " + Quoted(request.id()));
  }
  v1::Silence silence = entry->second->silence;
  if (StateOf(silence, now) != v1::SILENCE_STATE_EXPIRED) {
    *silence.mutable_start_time() =
        ToProto(std::min(FromProto(silence.start_time()), now));
    *silence.mutable_end_time() = ToProto(now);
    RETURN_IF_ERROR(Save(silence));
    entry->second->silence = silence;
    spdlog::info("silence {} was ended early", silence.id());
  }
  v1::ExpireSilenceResponse response;
  *response.mutable_silence() = WithState(std::move(silence), now);
  return response;
}

std::vector<std::string> Silences::Covering(const v1::Incident& incident,
                                            absl::Time now) const {
  std::vector<std::string> ids;
  if (!IsOpen(incident)) return ids;
  const std::lock_guard lock(mutex_);
  for (const auto& [id, entry] : entries_) {
    if (StateOf(entry->silence, now) == v1::SILENCE_STATE_ACTIVE &&
        entry->meets(incident)) {
      ids.push_back(id);
    }
  }
  return ids;
}

void Silences::Mark(v1::Incident& incident, absl::Time now) const {
  const std::vector<std::string> ids = Covering(incident, now);
  incident.mutable_silenced_by()->Assign(ids.begin(), ids.end());
}

absl::Status Silences::Maintain(absl::Time now) {
  const std::lock_guard lock(mutex_);
  return DropEndedBy(now - kKeptAfterEnd);
}

absl::Status Silences::MakeRoom(absl::Time now) {
  RETURN_IF_ERROR(DropEndedBy(now));
  if (entries_.size() < kMaxSilences) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      kMaxSilences, " silences have yet to end: expire some first"));
}

absl::Status Silences::DropEndedBy(absl::Time time) {
  const auto ended = [&](const auto& entry) {
    return FromProto(entry.second->silence.end_time()) <= time;
  };
  if (std::ranges::none_of(entries_, ended)) return absl::OkStatus();
  Database::Changes changes(database_);
  for (const auto& entry : entries_) {
    if (ended(entry)) changes.Delete(kSilences + entry.first);
  }
  RETURN_IF_ERROR(database_.Write(changes, Database::Durability::kSynced));
  std::erase_if(entries_, ended);
  return absl::OkStatus();
}

}  // namespace rdmascope
