// status: the first look.

#include <set>

#include "aggregator/cli/commands/incidents.h"
#include "aggregator/cli/commands/registry.h"
#include "rdmascope/v1/cli.pb.h"

namespace rdmascope::cli {
namespace {

constexpr size_t kIncidentsShown = 10;

// What needs attention on one aggregator.
std::vector<std::string> Troubles(const v1::AggregatorReport& report) {
  if (!report.has_status()) return {report.error()};
  const v1::GetStatusResponse& status = report.status();
  std::vector<std::string> troubles(status.warnings().begin(),
                                    status.warnings().end());
  for (const v1::HookStatus& hook : status.hooks()) {
    if (hook.error().empty()) continue;
    troubles.push_back(absl::StrCat("hook ", hook.name(), " fails, with ",
                                    Count(hook.pending(), "notification"),
                                    " waiting: ", hook.error()));
  }
  for (const v1::RemoteWriteStatus& write : status.remote_writes()) {
    if (write.error().empty()) continue;
    troubles.push_back(absl::StrCat("remote write to ", write.url(),
                                    " fails: ", write.error()));
  }
  return troubles;
}

std::vector<Cell> Row(const v1::AggregatorReport& report, absl::Time now) {
  const v1::GetStatusResponse& status = report.status();
  const std::vector<std::string> troubles = Troubles(report);
  const bool storing = !status.has_storing() || status.storing();
  const char* state = !report.has_status() ? "down"
                      : !storing           ? "not storing"
                      : troubles.empty()   ? "ok"
                                           : "warning";
  const auto amount = [](bool known, uint64_t bytes) {
    return known ? Whole(bytes, "bytes") : Cell();
  };
  return {report.address(),
          {state, state, troubles.empty() ? Tone::kGood : Tone::kBad},
          status.version(),
          status.cell(),
          Relative(status.history_start_time(), now),
          amount(status.has_stored_bytes(), status.stored_bytes()),
          amount(status.has_max_bytes(), status.max_bytes()),
          report.has_status() && !status.has_judged_time()
              ? Cell("not yet", "", Tone::kDoubtful)
              : Relative(status.judged_time(), now),
          status.tenant().empty() ? status.role() : "tenant " + status.tenant(),
          absl::StrJoin(troubles, "; ")};
}

void ShowRemoteWrites(const v1::StatusReport& report, absl::Time now,
                      Answer& answer) {
  Table table{{{"AGGREGATOR", "aggregator"},
               {"REMOTE WRITE", "url"},
               {"SENT UP TO", "sent_time"},
               {"SAMPLES", "samples_sent"},
               {"REFUSED", "samples_refused"},
               {"OF THOSE LATE", "late_samples_refused"}}};
  for (const v1::AggregatorReport& each : report.aggregators()) {
    for (const v1::RemoteWriteStatus& write : each.status().remote_writes()) {
      table.rows.push_back(
          {each.address(), write.url(),
           write.has_sent_time() ? Relative(write.sent_time(), now)
                                 : Cell("not yet", "", Tone::kDoubtful),
           Whole(write.samples_sent()), Whole(write.samples_refused()),
           Whole(write.late_samples_refused())});
    }
  }
  if (!table.rows.empty()) answer.Show(table);
}

void ShowAggregators(const v1::StatusReport& report, absl::Time now,
                     Answer& answer) {
  answer.csv = {{{"AGGREGATOR", "aggregator"},
                 {"STATE", "state"},
                 {"VERSION", "version"},
                 {"CELL", "cell"},
                 {"HISTORY FROM", "history_start_time"},
                 {"STORED", "stored_bytes"},
                 {"LIMIT", "max_bytes"},
                 {"JUDGED", "judged_time"},
                 {"YOU ARE", "role"},
                 {"", "troubles"},
                 {"", "open_incidents"},
                 {"", "hosts_silent"},
                 {"", "coverage_complete"}}};
  std::set<std::string> cells;
  for (const v1::AggregatorReport& each : report.aggregators()) {
    // The last three are of the cell, and the same in every row.
    std::vector<Cell>& row = answer.csv.rows.emplace_back(Row(each, now));
    row.insert(row.end(), {Whole(report.open_incidents_size()),
                           Whole(IF_SET(report.coverage(), hosts_silent)),
                           Yes(report.coverage().complete())});
    if (each.has_status()) cells.insert(each.status().cell());
  }
  answer.Show(answer.csv);
  ShowRemoteWrites(report, now, answer);
  for (const v1::AggregatorReport& each : report.aggregators()) {
    for (const std::string& trouble : Troubles(each)) {
      answer.Say(absl::StrCat(each.address(), ": ", trouble), Tone::kBad);
      answer.verdict = ExitCode::kFound;
    }
  }
  if (cells.size() > 1) {
    answer.caveats.push_back(
        {"These aggregators name different cells, so their alerts are not "
         "merged. Only the first that answers is asked about the fleet.",
         Tone::kDoubtful});
  }
}

absl::StatusOr<Answer> Run(Context& context) {
  v1::StatusReport report;
  for (const auto& connection : context.aggregators.all()) {
    v1::AggregatorReport& each = *report.add_aggregators();
    each.set_address(connection->address());
    const absl::Status status =
        connection->Call(v1::GetStatusRequest(), *each.mutable_status());
    if (status.ok()) continue;
    each.clear_status();
    each.set_error(std::string(status.message()));
  }
  v1::ListIncidentsRequest request;
  request.set_state("open");
  ASSIGN_OR_RETURN(const auto open,
                   context.aggregators.Ask<v1::ListIncidentsResponse>(request));
  *report.mutable_open_incidents() = open.incidents();
  *report.mutable_coverage() = open.coverage();

  Answer answer = AnswerWith(report);
  Table incidents = IncidentTable(open.incidents(), context.now);
  if (incidents.rows.empty()) {
    SayNothingFound("No open incidents", open.coverage(), answer);
  } else {
    answer.verdict = ExitCode::kFound;
    std::string title = Count(incidents.rows.size(), "open incident");
    if (incidents.rows.size() > kIncidentsShown) {
      incidents.rows.resize(kIncidentsShown);
      title += ", the worst first (all: rdmascope incidents --state open)";
    }
    answer.Show(incidents, title);
    answer.Say("For advice and evidence: rdmascope incidents " +
                   open.incidents(0).id(),
               Tone::kFaint);
  }
  answer.Say("Hosts: " + open.coverage().summary());
  ShowAggregators(report, context.now, answer);
  AddCoverage(open.coverage(), answer);
  return answer;
}

}  // namespace

Command StatusCommand() {
  return {
      {"status",
       "",
       "Open incidents, who reports, and each aggregator's health.",
       "It asks every aggregator for its own state.",
       RepeatFlags("an incident is open or an aggregator is in trouble"),
       {"status", "status --watch", "status --aggregator agg1:7410,agg2:7410"}},
      Run};
}

}  // namespace rdmascope::cli
