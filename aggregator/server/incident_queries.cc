#include "aggregator/server/incident_queries.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/escaping.h"
#include "aggregator/alerts/silences.h"
#include "aggregator/incidents/incident.h"
#include "aggregator/incidents/incident_log.h"
#include "aggregator/query/device_users.h"
#include "aggregator/query/fleet_scan.h"
#include "aggregator/query/request.h"
#include "aggregator/store/coding.h"
#include "common/proto_time.h"
#include "common/text.h"

namespace rdmascope {
namespace {

constexpr int64_t kCoverageMs = 5 * 60'000;
// How soon a watch notices that its caller has gone.
constexpr absl::Duration kWatchPoll = absl::Milliseconds(250);
constexpr size_t kWatchBatch = 16;

// The index of `given` in `valid` plus 1, or 0 if it is empty.
absl::StatusOr<int> ParseChoice(absl::string_view field,
                                absl::string_view given,
                                const std::vector<absl::string_view>& valid) {
  if (given.empty()) return 0;
  const auto found = std::ranges::find(valid, given);
  if (found != valid.end()) return static_cast<int>(found - valid.begin()) + 1;
  return BadField(field, UnknownChoice(field, given, valid));
}

// A request's kinds and min_severity.
class Wanted {
 public:
  template <typename Request>
  static absl::StatusOr<Wanted> Parse(const Request& request) {
    Wanted wanted;
    wanted.kinds_ = {request.kinds().begin(), request.kinds().end()};
    ASSIGN_OR_RETURN(
        wanted.min_severity_,
        ParseChoice("min_severity", request.min_severity(), SeverityNames()));
    return wanted;
  }

  bool Has(const v1::Incident& incident) const {
    return incident.severity() >= min_severity_ &&
           (kinds_.empty() || kinds_.contains(incident.kind()));
  }

  absl::Status CheckKinds(const std::set<std::string>& known) const {
    for (const std::string& kind : kinds_) {
      if (known.contains(kind)) continue;
      const std::vector<absl::string_view> valid(known.begin(), known.end());
      return BadField("kinds", UnknownChoice("kind", kind, valid));
    }
    return absl::OkStatus();
  }

 private:
  std::set<std::string> kinds_;
  int min_severity_ = 0;
};

v1::Incident Listed(v1::Incident incident, const Silences& silences,
                    absl::Time now) {
  silences.Mark(incident, now);
  return Abridged(std::move(incident));
}

absl::StatusOr<v1::Coverage> CoverageOfEnd(const IncidentContext& context,
                                           const v1::Filter& filter,
                                           Window window) {
  window.start = std::max(window.start, window.end - kCoverageMs);
  Needs needs{.scope = [](absl::string_view) { return true; }};
  if (FiltersOwners(filter)) needs.Include(DeviceUsers::Required());
  FleetScan scan(context, filter, window);
  RETURN_IF_ERROR(
      scan.Run(needs, [](const HostView&) { return absl::OkStatus(); }));
  if (!context.trouble.empty()) scan.coverage().Warn(context.trouble);
  return scan.coverage().Finish();
}

// How far a watcher has got in the log.
struct Position {
  static absl::StatusOr<Position> Parse(const std::string& token,
                                        const IncidentLog& log) {
    Position position{.log_id = log.id(), .began = log.last_sequence()};
    if (token.empty()) return position;
    std::string bytes;
    const bool decoded = absl::WebSafeBase64Unescape(token, &bytes);
    absl::string_view rest = bytes;
    if (decoded && GetVarint(rest, position.log_id) &&
        GetVarint(rest, position.began) && GetVarint(rest, position.seen) &&
        rest.empty() && position.log_id == log.id() &&
        std::max(position.began, position.seen) <= log.last_sequence()) {
      return position;
    }
    return BadField("resume_token",
                    "is not one of this aggregator's; start again without it");
  }

  std::string Token() const {
    std::string bytes;
    for (const uint64_t part : {log_id, began, seen}) PutVarint(part, bytes);
    return absl::WebSafeBase64Escape(bytes);
  }

  uint64_t log_id = 0;
  // The last change before its first call. Up to there it gets only the open
  // incidents, even if it is cut off among them.
  uint64_t began = 0;
  uint64_t seen = 0;
};

// The next incidents for a watcher, in order. None once it has caught up.
absl::StatusOr<std::vector<IncidentLog::Entry>> After(const Position& position,
                                                      const IncidentLog& log) {
  if (position.seen < position.began) {
    std::vector<IncidentLog::Entry> open = log.OpenIncidents();
    std::erase_if(open, [&](const IncidentLog::Entry& entry) {
      return entry.sequence <= position.seen || entry.sequence > position.began;
    });
    open.resize(std::min(open.size(), kWatchBatch));
    if (!open.empty()) return open;
  }
  return log.ChangedAfter(std::max(position.seen, position.began), kWatchBatch);
}

}  // namespace

absl::StatusOr<v1::ListIncidentsResponse> ListIncidents(
    const IncidentContext& context, const v1::ListIncidentsRequest& request) {
  ASSIGN_OR_RETURN(const Page page,
                   Page::Parse(request, absl::Hours(24), context.now));
  ASSIGN_OR_RETURN(const Wanted wanted, Wanted::Parse(request));
  ASSIGN_OR_RETURN(const int state,
                   ParseChoice("state", request.state(), {"open", "cleared"}));

  // A rule that has since been removed still has its incidents.
  std::set<std::string> kinds(context.kinds.begin(), context.kinds.end());
  std::map<std::string, v1::Incident> incidents;
  RETURN_IF_ERROR(context.incidents.List(
      absl::FromUnixMillis(page.window().start),
      absl::FromUnixMillis(page.window().end), request.filter(),
      [&](v1::Incident incident) {
        if (context.cancelled && context.cancelled()) {
          return absl::CancelledError("the caller has gone");
        }
        kinds.insert(incident.kind());
        const std::string key =
            SortKey()
                .Ascending(incident.state())
                .Descending(incident.severity())
                .Descending(absl::ToUnixMillis(FromProto(incident.open_time())))
                .Text(incident.id())
                .Take();
        if (wanted.Has(incident) && (state == 0 || incident.state() == state) &&
            !page.Passed(key)) {
          incidents[key] =
              Listed(std::move(incident), context.silences, context.now);
          if (incidents.size() > page.size() + 1) {
            incidents.erase(std::prev(incidents.end()));
          }
        }
        return absl::OkStatus();
      }));
  RETURN_IF_ERROR(wanted.CheckKinds(kinds));

  v1::ListIncidentsResponse response;
  response.set_next_page_token(
      page.Fill(incidents, *response.mutable_incidents()));
  ASSIGN_OR_RETURN(*response.mutable_coverage(),
                   CoverageOfEnd(context, request.filter(), page.window()));
  return response;
}

absl::StatusOr<v1::GetIncidentResponse> GetIncident(
    const IncidentContext& context, const v1::GetIncidentRequest& request) {
  if (request.id().empty()) {
    return BadField("id", "give one from ListIncidents");
  }
  v1::GetIncidentResponse response;
  ASSIGN_OR_RETURN(*response.mutable_incident(),
                   context.incidents.Get(request.id()));
  context.silences.Mark(*response.mutable_incident(), context.now);
  return response;
}

absl::Status WatchIncidents(
    const IncidentContext& context, const v1::WatchIncidentsRequest& request,
    const std::function<absl::Time()>& clock,
    const std::function<bool(const v1::WatchIncidentsResponse&)>& write) {
  const IncidentLog& log = context.incidents;
  ASSIGN_OR_RETURN(const Wanted wanted, Wanted::Parse(request));
  RETURN_IF_ERROR(
      wanted.CheckKinds({context.kinds.begin(), context.kinds.end()}));
  ASSIGN_OR_RETURN(Position position,
                   Position::Parse(request.resume_token(), log));

  const auto send = [&](const v1::Incident* incident) {
    v1::WatchIncidentsResponse response;
    if (incident != nullptr) {
      *response.mutable_incident() =
          Listed(*incident, context.silences, clock());
    }
    response.set_resume_token(position.Token());
    return write(response) ? absl::OkStatus()
                           : absl::CancelledError("the caller has gone");
  };
  // These are followed until they clear, even if they cease to match, as one
  // does that spreads beyond a rack.
  std::set<std::string> sent_open;
  bool caught_up = false;
  while (!context.cancelled()) {
    const uint64_t last = log.last_sequence();
    ASSIGN_OR_RETURN(const auto entries, After(position, log));
    for (const IncidentLog::Entry& entry : entries) {
      const v1::Incident& incident = *entry.incident;
      position.seen = entry.sequence;
      if (sent_open.erase(incident.id()) > 0 ||
          (wanted.Has(incident) && Matches(incident, request.filter()))) {
        if (IsOpen(incident)) sent_open.insert(incident.id());
        RETURN_IF_ERROR(send(&incident));
      }
    }
    if (!entries.empty()) continue;
    position.seen = std::max(position.seen, last);
    if (!std::exchange(caught_up, true)) RETURN_IF_ERROR(send(nullptr));
    log.AwaitChangeAfter(position.seen, kWatchPoll);
  }
  return absl::CancelledError("the caller has gone");
}

}  // namespace rdmascope
