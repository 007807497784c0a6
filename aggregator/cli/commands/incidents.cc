// incidents: the list, one in full, and the stream.

#include "aggregator/cli/commands/incidents.h"

#include <map>
#include <set>

#include "absl/time/clock.h"
#include "aggregator/cli/commands/registry.h"

namespace rdmascope::cli {
namespace {

constexpr int kFindingsShown = 20;
constexpr size_t kEvidenceBars = 40;
constexpr absl::Duration kRetryPause = absl::Seconds(1);

bool IsOpen(const v1::Incident& incident) {
  return incident.state() == v1::INCIDENT_STATE_OPEN;
}

Cell SeverityOf(const v1::Incident& incident) {
  const std::string word =
      Word(v1::Severity_Name(incident.severity()), "SEVERITY_");
  return {word, word,
          !IsOpen(incident)                              ? Tone::kFaint
          : incident.severity() == v1::SEVERITY_CRITICAL ? Tone::kBad
          : incident.severity() == v1::SEVERITY_WARNING  ? Tone::kDoubtful
                                                         : Tone::kPlain};
}

Cell StateOf(const v1::Incident& incident) {
  const std::string word =
      Word(v1::IncidentState_Name(incident.state()), "INCIDENT_STATE_");
  return {incident.silenced_by().empty() ? word : "silenced", word};
}

std::string When(const google::protobuf::Timestamp& time, absl::Time now) {
  const Cell cell = Relative(time, now);
  return cell.text.empty() ? "" : cell.exact + " (" + cell.text + ")";
}

// Readings have no steps: a bar is the highest of those near its time.
std::string EvidenceLine(const v1::Evidence& evidence) {
  const auto& points = evidence.points();
  if (points.size() < 2) return "";
  const absl::Time first = FromProto(points[0].time());
  const absl::Duration span = FromProto(points.rbegin()->time()) - first;
  if (span <= absl::ZeroDuration()) return "";
  std::vector<absl::Duration> pauses;
  for (int i = 1; i < points.size(); ++i) {
    pauses.push_back(FromProto(points[i].time()) -
                     FromProto(points[i - 1].time()));
  }
  std::ranges::sort(pauses);
  const absl::Duration bar =
      std::max(pauses[pauses.size() / 2], span / (kEvidenceBars - 1));
  const auto index = [&](absl::Duration offset) {
    return std::lround(absl::FDivDuration(offset, bar));
  };
  std::vector<std::optional<double>> values(index(span) + 1);
  for (const v1::Point& point : points) {
    const auto at = static_cast<size_t>(index(FromProto(point.time()) - first));
    if (at < values.size())
      values[at] = std::max(values[at], IF_SET(point, value));
  }
  return Sparkline(values);
}

void ShowFindings(const v1::Incident& incident, absl::Time now,
                  Answer& answer) {
  Table findings{{{"ROLE", "role"},
                  {"", "kind"},
                  {"HOST", "host"},
                  {"", "host_id"},
                  {"PORT", ""},
                  {"", "device"},
                  {"", "port"},
                  {"BEGAN", "onset_time"},
                  {"ENDED", "end_time"},
                  {"", "tenants"},
                  {"", "simulated"},
                  {"FINDING", "summary"}}};
  Table evidence{{{"HOST"},
                  {"PORT"},
                  {"FIGURE"},
                  {"WORST"},
                  {"THRESHOLD"},
                  {"USUAL"},
                  {"PEERS"},
                  {"AROUND THE ONSET"}}};
  for (const v1::Finding& finding : incident.findings()) {
    const std::string port = PortName(finding.device(), finding.port());
    findings.rows.push_back(
        {Word(v1::FindingRole_Name(finding.role()), "FINDING_ROLE_"),
         finding.kind(), finding.host(), finding.host_id(), port,
         finding.device(), Whole(finding.port()),
         Relative(finding.onset_time(), now), Relative(finding.end_time(), now),
         Names(finding.tenants()), Yes(incident.simulated()),
         finding.summary()});
    if (findings.rows.size() > kFindingsShown) continue;
    for (const v1::Evidence& figure : finding.evidence()) {
      const auto amount = [&](std::optional<double> value) {
        return value ? Amount(value, figure.unit()) : Cell();
      };
      evidence.rows.push_back(
          {finding.host(), port, figure.name(), amount(IF_SET(figure, value)),
           amount(IF_SET(figure, threshold)), amount(IF_SET(figure, usual)),
           amount(IF_SET(figure, peers)), EvidenceLine(figure)});
    }
  }
  answer.csv = findings;
  findings.rows.resize(std::min<size_t>(findings.rows.size(), kFindingsShown));
  answer.Show(findings,
              incident.finding_count() > findings.rows.size()
                  ? absl::StrCat("The first ", findings.rows.size(), " of ",
                                 Count(incident.finding_count(), "finding"),
                                 " (--output csv has more)")
                  : "Findings");
  answer.Show(evidence, "Evidence");
}

absl::StatusOr<Answer> ShowOne(Context& context) {
  v1::GetIncidentRequest request;
  request.set_id(context.arguments.operands()[0]);
  ASSIGN_OR_RETURN(const auto response,
                   context.aggregators.Ask<v1::GetIncidentResponse>(request));
  const v1::Incident& incident = response.incident();
  const absl::Time now = context.now;
  Answer answer = AnswerWith(response);
  answer.Say(incident.summary(), Tone::kStrong);
  answer.List({{"Do first", incident.advice()},
               {"Severity", SeverityOf(incident)},
               {"State", StateOf(incident).exact},
               {"Silenced by", absl::StrJoin(incident.silenced_by(), ", ")},
               {"Kind", incident.kind()},
               {"Scope", incident.scope()},
               {"Began", When(incident.onset_time(), now)},
               {"Ended", When(incident.end_time(), now)},
               {"Hosts", Names(incident.hosts(), incident.host_count())},
               {"Caused by", absl::StrJoin(incident.source_tenants(), ", ")},
               {"Hurts", absl::StrJoin(incident.tenants(), ", ")},
               {"Jobs", absl::StrJoin(incident.jobs(), ", ")},
               {"In common", Pairs(incident.shared_labels())}});
  ShowFindings(incident, now, answer);
  Table changes{{{"TIME"}, {"HOSTS"}, {"CHANGE"}}};
  for (const v1::Change& change : incident.changes()) {
    changes.rows.push_back({FormatUtc(FromProto(change.time())),
                            Names(change.hosts(), change.host_count()),
                            change.summary()});
  }
  answer.Show(changes, "What changed before it");
  Table timeline{{{"TIME"}, {"EVENT"}}};
  for (const v1::TimelineEntry& entry : incident.timeline()) {
    timeline.rows.push_back({FormatUtc(FromProto(entry.time())), entry.text()});
  }
  answer.Show(timeline, "Timeline");
  if (IsOpen(incident)) answer.verdict = ExitCode::kFound;
  return answer;
}

template <typename Request>
Request Wanted(const Context& context) {
  auto request = context.scope.As<Request>();
  for (const std::string& kind : context.arguments.List("kind")) {
    request.add_kinds(kind);
  }
  request.set_min_severity(context.arguments.Text("severity"));
  return request;
}

absl::StatusOr<Answer> ShowAll(Context& context) {
  auto request = Wanted<v1::ListIncidentsRequest>(context);
  request.set_state(context.arguments.Text("state"));
  ASSIGN_OR_RETURN(const auto response,
                   context.aggregators.Ask<v1::ListIncidentsResponse>(request));
  Answer answer = AnswerWith(response);
  answer.csv = IncidentTable(response.incidents(), context.now);
  answer.Show(answer.csv);
  if (response.incidents().empty()) {
    SayNothingFound("No incidents", response.coverage(), answer);
  } else {
    answer.verdict = ExitCode::kFound;
    answer.Say("For advice and evidence: rdmascope incidents " +
                   response.incidents(0).id(),
               Tone::kFaint);
  }
  AddCoverage(response.coverage(), answer);
  return answer;
}

// Prints each change to an incident, from whichever aggregator is there.
class Follower {
 public:
  explicit Follower(Context& context)
      : context_(context),
        request_(Wanted<v1::WatchIncidentsRequest>(context)) {}

  absl::Status Run() {
    while (true) {
      std::vector<std::string> errors;
      for (const auto& connection : context_.aggregators.all()) {
        const absl::Status status = Follow(*connection);
        if (!absl::IsUnavailable(status)) return status;
        errors.push_back(absl::StrCat("cannot follow ",
                                      From(*connection, status).message()));
        const bool more =
            ever_heard_ || errors.size() < context_.aggregators.all().size();
        if (more && lost_.insert(connection->address()).second) {
          context_.printer.Note(errors.back());
        }
      }
      if (!ever_heard_) return absl::UnavailableError(errors.back());
      absl::SleepFor(kRetryPause);
      RETURN_IF_ERROR(context_.aggregators.Connect());
    }
  }

 private:
  // Unavailable if it is worth another try.
  absl::Status Follow(Connection& connection) {
    const std::string& address = connection.address();
    request_.set_resume_token(tokens_[address]);
    v1::WatchIncidentsResponse response;
    bool heard = false;
    absl::Status status = connection.Stream(request_, response, [&] {
      heard = ever_heard_ = true;
      tokens_[address] = response.resume_token();
      if (response.has_incident()) return Print(response.incident());
      lost_.erase(address);
      context_.printer.Note(
          absl::StrCat("following ", address, ": each change will be printed"));
      return absl::OkStatus();
    });
    // Its data folder was replaced, so its tokens are void.
    if (absl::IsInvalidArgument(status) && !request_.resume_token().empty()) {
      tokens_.erase(address);
      return Follow(connection);
    }
    // Credentials that expired in mid-stream may have been renewed on disk.
    if (status.ok() || (heard && absl::IsUnauthenticated(status))) {
      return absl::UnavailableError("the stream ended");
    }
    return status;
  }

  absl::Status Print(const v1::Incident& incident) {
    Incidents one;
    *one.Add() = incident;
    Answer answer = AnswerWith(incident);
    answer.csv = IncidentTable(one, absl::Now());
    answer.blocks.push_back(
        {.table = {{{"TIME"},
                    {"SEVERITY", "", 8},
                    {"STATE", "", 8},
                    {"ID"},
                    {"SUMMARY"}},
                   {{FormatUtc(FromProto(incident.update_time())),
                     SeverityOf(incident), StateOf(incident), incident.id(),
                     incident.summary()}}},
         .headings = false});
    return context_.printer.Print(answer);
  }

  Context& context_;
  v1::WatchIncidentsRequest request_;
  std::map<std::string, std::string> tokens_;  // By address.
  std::set<std::string> lost_;                 // Those said to be down.
  bool ever_heard_ = false;
};

absl::Status Refuse(const Arguments& arguments, absl::string_view with,
                    const Flags& flags) {
  for (const Flag& flag : flags) {
    if (arguments.Has(flag.name)) {
      return BadFlag(flag.name, absl::StrCat("does not go with ", with));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Answer> Run(Context& context) {
  const Arguments& arguments = context.arguments;
  const Flags of_lists = WindowFlags("") + Flags{{"state"}};
  if (!arguments.operands().empty()) {
    RETURN_IF_ERROR(Refuse(
        arguments, "an incident's id",
        of_lists + FilterFlags() + Flags{{"kind"}, {"severity"}, {"follow"}}));
    return ShowOne(context);
  }
  if (!arguments.Has("follow")) return ShowAll(context);
  RETURN_IF_ERROR(Refuse(arguments, "--follow", of_lists + RepeatFlags()));
  return Follower(context).Run();
}

}  // namespace

Table IncidentTable(const Incidents& incidents, absl::Time now) {
  Table table{{{"ID", "id"},
               {"SEVERITY", "severity"},
               {"STATE", "state"},
               {"KIND", "kind"},
               {"", "scope"},
               {"BEGAN", "onset_time"},
               {"ENDED", "end_time"},
               {"", "host_count"},
               {"", "hosts"},
               {"", "source_tenants"},
               {"", "tenants"},
               {"", "silenced_by"},
               {"", "simulated"},
               {"SUMMARY", "summary"}}};
  for (const v1::Incident& incident : incidents) {
    table.rows.push_back(
        {incident.id(), SeverityOf(incident), StateOf(incident),
         incident.kind(), incident.scope(),
         Relative(incident.onset_time(), now),
         Relative(incident.end_time(), now), Whole(incident.host_count()),
         Names(incident.hosts(), incident.host_count()),
         Names(incident.source_tenants()), Names(incident.tenants()),
         Names(incident.silenced_by()), Yes(incident.simulated()),
         incident.summary()});
  }
  return table;
}

Command IncidentsCommand() {
  return {
      {"incidents",
       "[ID]",
       "What is wrong, where, and whom it hurts.",
       "Lists incidents, open ones first. With an id, shows that one's advice, "
       "members and evidence. With --follow, prints the open ones and then "
       "every change, and goes on through a restart of the aggregator.",
       Flags{{"state", "STATE", "Only those that are open, or cleared"},
             {"severity", "LEAST", "info (the default), warning or critical"},
             {"kind", "KINDS", "Only these, such as cnp_storm or port_down"},
             {"follow", "", "Print changes as they come, until Ctrl-C", 'f'}} +
           WindowFlags("24h") + FilterFlags() + RepeatFlags("there is one"),
       {"incidents --state open", "incidents --since 7d --kind cnp_storm,leak",
        "incidents 20260301-120041-5d0c6a1f",
        "incidents --follow --severity critical"}},
      Run};
}

}  // namespace rdmascope::cli
