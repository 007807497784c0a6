#include "aggregator/server/incident_queries.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "aggregator/alerts/silences.h"
#include "aggregator/diagnosis/retelling.h"
#include "aggregator/incidents/incident.h"
#include "aggregator/incidents/incident_log.h"
#include "aggregator/query/device_users.h"
#include "aggregator/query/fleet_scan.h"
#include "aggregator/query/request.h"
#include "aggregator/query/tenant_history.h"
#include "aggregator/query/timestamps.h"
#include "aggregator/server/sealed_token.h"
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

// A cause that shows late joins an incident of another kind.
std::set<std::string> KindsOf(const v1::Incident& incident) {
  std::set<std::string> kinds = {incident.kind()};
  for (const v1::Finding& finding : incident.findings()) {
    if (finding.role() == v1::FINDING_ROLE_SOURCE) kinds.insert(finding.kind());
  }
  return kinds;
}

std::set<std::string> TodaysKinds(const IncidentContext& context) {
  std::set<std::string> kinds;
  for (const std::string& kind : context.kinds) {
    kinds.insert(context.tenant ? TenantsKind(kind) : kind);
  }
  return kinds;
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
           (kinds_.empty() ||
            std::ranges::any_of(KindsOf(incident),
                                [&](const std::string& kind) {
                                  return kinds_.contains(kind);
                                }));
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

// What a caller may know of an incident, which for a tenant must be whole.
// Filters see only this, so they cannot probe for the rest.
v1::Incident Told(const IncidentContext& context, v1::Incident incident,
                  absl::Time now) {
  context.silences.Mark(incident, now);
  if (!context.tenant) return incident;
  return Retold(incident, *context.tenant, context.incidents.id());
}

bool MayKnow(const IncidentContext& context, const v1::Incident& whole) {
  return !context.tenant || Concerns(whole, *context.tenant);
}

// What is withheld from a tenant cannot be ruled out.
bool MayMatch(const IncidentContext& context, const v1::Incident& told,
              const v1::Filter& filter) {
  if (!context.tenant) return Matches(told, filter);
  v1::Filter known = filter;
  known.clear_labels();
  if (std::ranges::count(told.jobs(), kWithheld) > 0) known.clear_jobs();
  if (std::ranges::count(told.findings(), kWithheld, &v1::Finding::subject) >
      0) {
    known.clear_instances();
  }
  if (told.findings().empty()) {
    known.Clear();
    *known.mutable_tenants() = filter.tenants();
  }
  return Matches(told, known);
}

// As IncidentLog::List(), of what the caller may know.
absl::Status ListTold(const IncidentContext& context, Window window,
                      const v1::Filter& filter,
                      const std::function<void(v1::Incident)>& visit) {
  v1::Filter own;
  if (context.tenant) own.add_tenants(*context.tenant);
  return context.incidents.List(
      absl::FromUnixMillis(window.start), absl::FromUnixMillis(window.end),
      context.tenant ? own : filter, [&](v1::Incident incident) {
        if (context.cancelled && context.cancelled()) {
          return absl::CancelledError("the caller has gone");
        }
        if (context.tenant) {
          ASSIGN_OR_RETURN(incident, context.incidents.Get(incident.id()));
        }
        if (!MayKnow(context, incident)) return absl::OkStatus();
        incident = Told(context, std::move(incident), context.now);
        if (MayMatch(context, incident, filter)) visit(std::move(incident));
        return absl::OkStatus();
      });
}

// The log's own id for a TenantsId(), which an operator may be given too. Empty
// if it is none.
absl::StatusOr<std::string> ResolveTenantsId(const IncidentLog& log,
                                             const std::string& id) {
  std::string found;
  const std::optional<absl::Time> opened = OpenTimeOfTenantsId(id);
  if (!opened) return found;
  RETURN_IF_ERROR(log.List(*opened - absl::Seconds(1),
                           *opened + absl::Seconds(1), {},
                           [&](const v1::Incident& outline) {
                             if (TenantsId(outline, log.id()) == id) {
                               found = outline.id();
                             }
                             return absl::OkStatus();
                           }));
  return found;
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

// How far a watcher has got in the log. Its token is sealed, as these numbers
// count every tenant's incidents.
struct Position {
  static absl::StatusOr<Position> Parse(const std::string& token,
                                        const IncidentLog& log) {
    if (token.empty()) return Position{.began = log.last_sequence()};
    const std::string text = Unseal(absl::StrCat(log.id()), token).value_or("");
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(text, ' ');
    Position position;
    if (absl::SimpleAtoi(parts.first, &position.began) &&
        absl::SimpleAtoi(parts.second, &position.seen) &&
        std::max(position.began, position.seen) <= log.last_sequence()) {
      return position;
    }
    return BadField("resume_token",
                    "is not one of this aggregator's; start again without it");
  }

  absl::StatusOr<std::string> Token(const IncidentLog& log) const {
    return Seal(absl::StrCat(log.id()),
                absl::StrCat(absl::Dec(began, absl::kZeroPad20), " ",
                             absl::Dec(seen, absl::kZeroPad20)));
  }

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
  std::set<std::string> kinds = TodaysKinds(context);
  std::map<std::string, v1::Incident> incidents;
  RETURN_IF_ERROR(ListTold(
      context, page.window(), request.filter(), [&](v1::Incident incident) {
        kinds.merge(KindsOf(incident));
        const std::string key = SortKey()
                                    .Ascending(incident.state())
                                    .Descending(incident.severity())
                                    .Descending(ToUnixMs(incident.open_time()))
                                    .Text(incident.id())
                                    .Take();
        if (wanted.Has(incident) && (state == 0 || incident.state() == state) &&
            !page.Passed(key)) {
          incidents[key] = Abridged(std::move(incident));
          if (incidents.size() > page.size() + 1) {
            incidents.erase(std::prev(incidents.end()));
          }
        }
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
  const IncidentLog& log = context.incidents;
  ASSIGN_OR_RETURN(std::string id, ResolveTenantsId(log, request.id()));
  if (id.empty() && !context.tenant) id = request.id();
  absl::StatusOr<v1::Incident> incident = log.Get(id);
  if (incident.ok() ? !MayKnow(context, *incident)
                    : absl::IsNotFound(incident.status())) {
    return absl::NotFoundError("there is no incident " + Quoted(request.id()));
  }
  RETURN_IF_ERROR(incident.status());
  v1::GetIncidentResponse response;
  *response.mutable_incident() =
      Told(context, *std::move(incident), context.now);
  return response;
}

absl::Status WatchIncidents(
    const IncidentContext& context, const v1::WatchIncidentsRequest& request,
    const std::function<absl::Time()>& clock,
    const std::function<bool(const v1::WatchIncidentsResponse&)>& write) {
  const IncidentLog& log = context.incidents;
  ASSIGN_OR_RETURN(const Wanted wanted, Wanted::Parse(request));
  RETURN_IF_ERROR(wanted.CheckKinds(TodaysKinds(context)));
  ASSIGN_OR_RETURN(Position position,
                   Position::Parse(request.resume_token(), log));

  const auto send = [&](const v1::Incident* incident) {
    v1::WatchIncidentsResponse response;
    if (incident != nullptr) *response.mutable_incident() = Abridged(*incident);
    ASSIGN_OR_RETURN(*response.mutable_resume_token(), position.Token(log));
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
      const std::string& id = entry.incident->id();
      position.seen = entry.sequence;
      const bool followed = sent_open.erase(id) > 0;
      if (!followed && !MayKnow(context, *entry.incident)) continue;
      const v1::Incident told = Told(context, *entry.incident, clock());
      if (followed ||
          (wanted.Has(told) && MayMatch(context, told, request.filter()))) {
        if (IsOpen(told)) sent_open.insert(id);
        RETURN_IF_ERROR(send(&told));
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
