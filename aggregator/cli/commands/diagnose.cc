// diagnose: was it the network?

#include "aggregator/cli/commands/incidents.h"
#include "aggregator/cli/commands/registry.h"

namespace rdmascope::cli {
namespace {

void ShowChecks(const v1::DiagnoseResponse& response, absl::Time now,
                Answer& answer) {
  answer.csv = {{{"", "verdict"},
                 {"SIGNAL", "signal"},
                 {"", "unit"},
                 {"PORTS", "ports"},
                 {"TOTAL", "total"},
                 {"PEAK", "peak_rate"},
                 {"ON HOST", "peak_host"},
                 {"DEVICE", "peak_device"},
                 {"WHEN", "peak_time"},
                 {"", "simulated"},
                 {"", "summary"}}};
  const std::string verdict =
      Word(v1::Verdict_Name(response.verdict()), "VERDICT_");
  const Cell simulated = Yes(response.coverage().hosts_simulated() > 0);
  Table moved = answer.csv;
  std::vector<std::string> still;
  for (const v1::Check& check : response.checks()) {
    answer.csv.rows.push_back(
        {verdict, check.signal(), check.unit(), Whole(check.ports()),
         Amount(IF_SET(check, total), check.unit()),
         Amount(IF_SET(check, peak_rate), check.unit() + "/s"),
         check.peak_host(), check.peak_device(),
         Relative(check.peak_time(), now), simulated, response.summary()});
    if (check.has_total() && check.total() == 0) {
      still.push_back(check.signal());
    } else {
      moved.rows.push_back(answer.csv.rows.back());
    }
  }
  if (response.checks().empty()) {
    answer.csv.rows.push_back({verdict, "", "", "", "", "", "", "", "",
                               simulated, response.summary()});
  }
  answer.Show(moved, "Signs of trouble in " + WindowOf(response.coverage()));
  if (!still.empty()) {
    answer.Say("Zero where counted: " + absl::StrJoin(still, ", "),
               Tone::kFaint);
  }
}

absl::StatusOr<Answer> Run(Context& context) {
  ASSIGN_OR_RETURN(const auto response,
                   context.aggregators.Ask<v1::DiagnoseResponse>(
                       context.scope.As<v1::DiagnoseRequest>()));
  const bool yes = response.verdict() == v1::VERDICT_YES;
  const bool no = response.verdict() == v1::VERDICT_NO;
  Answer answer = AnswerWith(response);
  answer.Say("Was it the network? " + response.summary(),
             yes  ? Tone::kBad
             : no ? Tone::kGood
                  : Tone::kDoubtful);
  answer.Show(IncidentTable(response.incidents(), context.now),
              "Faults of the network");
  answer.Show(IncidentTable(response.other_incidents(), context.now),
              "Other incidents");
  ShowChecks(response, context.now, answer);
  // The blind spots say all that the coverage's examples do, and more.
  v1::Coverage counts = response.coverage();
  counts.clear_silent();
  counts.clear_blind();
  counts.clear_gaps();
  counts.clear_warnings();
  AddCoverage(counts, answer);
  for (const std::string& spot : response.blind_spots()) {
    answer.caveats.push_back({"blind spot: " + spot, Tone::kPlain, 2});
  }
  answer.verdict = yes  ? ExitCode::kFound
                   : no ? ExitCode::kOk
                        : ExitCode::kUnknown;
  return answer;
}

}  // namespace

Command DiagnoseCommand() {
  return {{"diagnose",
           "",
           "Was it the network, for a job, a tenant or some hosts?",
           "Exits with 0 for no, 3 for yes, and 4 if a fault could have been "
           "missed.",
           WindowFlags("1h") + FilterFlags() + Flags{RepeatFlags()[0]},
           {"diagnose --tenant vision",
            "diagnose --job train-4 --since 3h --until 2h"}},
          Run,
          /*judges=*/true};
}

}  // namespace rdmascope::cli
