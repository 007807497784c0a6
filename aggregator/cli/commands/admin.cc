// backup and enrolment: each aggregator's own affairs.

#include "aggregator/cli/commands/everywhere.h"
#include "aggregator/cli/commands/registry.h"
#include "rdmascope/v1/admin.pb.h"
#include "rdmascope/v1/cli.pb.h"
#include "rdmascope/v1/enrolment.pb.h"

namespace rdmascope::cli {
namespace {

struct Outcome {
  Connection& connection;
  absl::Status status;
};

using Rows = std::vector<std::vector<Cell>>;

// Asks every aggregator. `describe` gives the rows of one's response.
template <typename Response, typename Describe>
absl::StatusOr<Answer> AskEach(Context& context, const Message& request,
                               Table table, const char* failure,
                               const std::string& remedy, Describe describe) {
  table.columns.insert(table.columns.begin(), {"AGGREGATOR", "aggregator"});
  v1::AdminReport report;
  std::vector<Outcome> outcomes;
  for (const auto& connection : context.aggregators.all()) {
    Response response;
    const absl::Status status = CallForAllPages(*connection, request, response);
    outcomes.push_back({*connection, status});
    v1::AdminReport::Result& result = *report.add_results();
    result.set_aggregator(connection->address());
    result.set_error(std::string(status.message()));
    if (!status.ok()) continue;
    result.mutable_response()->PackFrom(response);
    for (std::vector<Cell>& row : describe(response)) {
      row.insert(row.begin(), connection->address());
      table.rows.push_back(std::move(row));
    }
  }
  RETURN_IF_ERROR(AnySucceeded(outcomes));
  Answer answer = AnswerWith(report);
  answer.csv = table;
  answer.Show(std::move(table));
  ReportFailures(outcomes, failure, remedy, answer);
  return answer;
}

absl::StatusOr<Answer> Backup(Context& context) {
  v1::CreateBackupRequest request;
  request.set_name(absl::StrJoin(context.arguments.operands(), ""));
  return AskEach<v1::CreateBackupResponse>(
      context, request, {{{"SIZE", "size_bytes"}, {"BACKUP", "path"}}},
      "No backup of", "Repeat this command with only that --aggregator.",
      [](const v1::CreateBackupResponse& response) {
        return Rows{{Whole(response.size_bytes(), "bytes"), response.path()}};
      });
}

absl::StatusOr<Answer> ListEnrolments(Context& context) {
  v1::ListEnrolmentsRequest request;
  request.set_host_id(absl::StrJoin(context.arguments.operands(), ""));
  request.set_contested(context.arguments.Has("contested"));
  const Table table{{{"HOST ID", "host_id"},
                     {"KEY", "key_id"},
                     {"TOKEN", "token_name"},
                     {"ENROLLED", "create_time"},
                     {"EXPIRES", "expire_time"},
                     {"CLAIMED", "rival_time"},
                     {"BY RIVAL KEY", "rival_key_id"}}};
  const auto describe = [&](const v1::ListEnrolmentsResponse& response) {
    Rows rows;
    for (const v1::Enrolment& each : response.enrolments()) {
      // A rival's is whole, as --successor takes it.
      rows.push_back(
          {each.host_id(), Cell(each.key_id().substr(0, 12), each.key_id()),
           each.token_name(), Relative(each.create_time(), context.now),
           Relative(each.expire_time(), context.now),
           Relative(each.rival_time(), context.now), each.rival_key_id()});
    }
    return rows;
  };
  ASSIGN_OR_RETURN(Answer answer,
                   AskEach<v1::ListEnrolmentsResponse>(
                       context, request, table, "Not known for", "", describe));
  const bool whole = answer.verdict == ExitCode::kOk;
  if (!whole) answer.verdict = ExitCode::kUnknown;
  if (answer.csv.rows.empty()) {
    answer.Say(whole ? "No enrolments."
                     : "No enrolments, as far as could be seen.");
  }
  return answer;
}

absl::StatusOr<Answer> ForgetEnrolment(Context& context) {
  v1::ForgetEnrolmentRequest request;
  request.set_host_id(context.arguments.operands()[0]);
  request.set_successor_key_id(context.arguments.Text("successor"));
  return AskEach<v1::ForgetEnrolmentResponse>(
      context, request,
      {{{"HOST ID", "host_id"},
        {"FORGOTTEN KEY", "key_id"},
        {"KEPT FOR", "successor_key_id"}}},
      "Not forgotten by", "Repeat this command with only that --aggregator.",
      [&](const v1::ForgetEnrolmentResponse& response) {
        const std::string& key = response.enrolment().key_id();
        return Rows{{request.host_id(),
                     Cell(key.empty() ? "none" : key.substr(0, 12), key),
                     request.successor_key_id()}};
      });
}

}  // namespace

Command BackupCommand() {
  return {{"backup",
           "[NAME]",
           "Has every aggregator copy its data, while it runs.",
           "The copy is a new folder in its --backup_dir, named for the time "
           "unless NAME is given. It needs the admin role.",
           {},
           {"backup", "backup before-upgrade --timeout 1h"}},
          Backup,
          /*judges=*/true};
}

Command EnrolmentListCommand() {
  return {
      {"enrolment list",
       "[HOST_ID]",
       "The hosts that have enrolled, and any rival claims.",
       "It needs the admin role. Exits with 4 if an aggregator did not answer.",
       {{"contested", "", "Only hosts that another key has claimed"}},
       {"enrolment list", "enrolment list --contested"}},
      ListEnrolments,
      /*judges=*/true};
}

Command EnrolmentForgetCommand() {
  return {
      {"enrolment forget",
       "HOST_ID",
       "Lets a host enrol anew, as after its state folder was wiped.",
       "It goes to every aggregator, and needs the admin role.",
       {{"successor", "KEY",
         "Keep the host for this key, not for whoever first has a join token"}},
       {"enrolment forget i-0abc123"}},
      ForgetEnrolment,
      /*judges=*/true};
}

}  // namespace rdmascope::cli
