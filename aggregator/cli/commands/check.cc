// check: gathers what JudgeFitness() needs.

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "aggregator/cli/commands/registry.h"
#include "aggregator/cli/fitness/fitness.h"

namespace rdmascope::cli {
namespace {

// Enough for a median, and few enough to be quick in any fleet.
constexpr size_t kMostPeers = 64;
// The most that an aggregator gives.
constexpr int kMostSteps = 10'000;
constexpr absl::Duration kLongestQuiet = absl::Hours(30 * 24);

// A level shows only each step's last reading, so its steps are short.
absl::Duration StateStep(absl::Duration window) {
  return absl::Ceil(
      std::max(std::min(window / 360, absl::Seconds(5)), window / kMostSteps),
      absl::Milliseconds(100));
}

// A pause shows only if it fills a step. These are even, and 30 seconds or more
// if the window is.
absl::Duration KeepAliveStep(absl::Duration window) {
  const int64_t steps =
      std::clamp<int64_t>(window / absl::Seconds(30), 1, kMostSteps);
  return absl::Ceil(window / steps, absl::Milliseconds(1));
}

absl::StatusOr<FitnessRules> ParseRules(const Arguments& arguments) {
  FitnessRules rules;
  ASSIGN_OR_RETURN(rules.quiet, arguments.Length("quiet", rules.quiet));
  if (rules.quiet > kLongestQuiet) return BadFlag("quiet", "is over 30d");
  ASSIGN_OR_RETURN(rules.history, arguments.Length("history", rules.history));
  rules.history = std::max(rules.history, rules.quiet);
  ASSIGN_OR_RETURN(rules.max_faults,
                   arguments.Number("max_faults", rules.max_faults, 0, 1000));
  if (arguments.Has("like")) rules.like = arguments.Text("like");
  return rules;
}

class Gatherer {
 public:
  Gatherer(Aggregators& aggregators, const FitnessRules& rules)
      : aggregators_(aggregators), rules_(rules) {}

  absl::StatusOr<FitnessEvidence> Run(const std::string& name) {
    auto request = Scope{.length = rules_.quiet}.As<v1::GetHostRequest>();
    request.set_host(name);
    evidence_.asked_as = name;
    RETURN_IF_ERROR(aggregators_.Ask(request, evidence_.host));
    RETURN_IF_ERROR(aggregators_.Ask(v1::GetStatusRequest(), evidence_.status));
    own_ = peers_ = Scope::Of(evidence_.host.coverage());
    own_.filter.add_hosts(host().id());
    RETURN_IF_ERROR(ChoosePeers());
    for (const char* level : {"port_state", "link_rate"}) {
      RETURN_IF_ERROR(Fetch(level, true));
    }
    for (const std::string& signal : FitnessSignals(evidence_.host.summary())) {
      RETURN_IF_ERROR(Fetch(signal, false));
    }
    RETURN_IF_ERROR(
        aggregators_.Ask(own_.As<v1::DiagnoseRequest>(), evidence_.diagnosis));
    RETURN_IF_ERROR(FetchIncidents());
    if (NeedsBacktest(evidence_) && evidence_.status.role() != "tenant") {
      RETURN_IF_ERROR(aggregators_.Ask(own_.As<v1::BacktestRulesRequest>(),
                                       evidence_.backtest.emplace()));
    }
    return std::move(evidence_);
  }

 private:
  const v1::Host& host() const { return evidence_.host.summary().host(); }

  absl::Status ChoosePeers() {
    const std::string type = Member(host().labels(), rules_.like);
    if (type.empty()) return absl::OkStatus();
    auto request = peers_.As<v1::ListHostsRequest>();
    (*request.mutable_filter()->mutable_labels())[rules_.like] = type;
    ASSIGN_OR_RETURN(const auto all,
                     aggregators_.Ask<v1::ListHostsResponse>(request));
    std::vector<std::string> ids;
    for (const v1::HostSummary& peer : all.hosts()) {
      // Made-up hosts must not vouch for a real one.
      if (peer.state() == v1::HOST_STATE_ACTIVE &&
          peer.host().id() != host().id() &&
          peer.host().simulated() == host().simulated()) {
        ids.push_back(peer.host().id());
      }
    }
    // Spread over the names, and so over the racks.
    const size_t count = std::min(ids.size(), kMostPeers);
    for (size_t i = 0; i < count; ++i) {
      peers_.filter.add_hosts(ids[i * ids.size() / count]);
    }
    return absl::OkStatus();
  }

  absl::Status Fetch(const std::string& signal, bool level) {
    const absl::Duration window = *own_.end - *own_.start;
    const auto ask = [&](const Scope& scope, absl::Duration step,
                         v1::QueryRangeResponse& response) {
      auto request = scope.As<v1::QueryRangeRequest>();
      if (absl::StrContains(signal, '/')) {
        request.set_counter(signal);
      } else {
        request.set_signal(signal);
      }
      request.add_group_by("host");
      request.add_group_by("device");
      if (level) request.add_group_by("port");
      *request.mutable_step() = ToProto(step);
      return aggregators_.Ask(request, response);
    };
    v1::QueryRangeResponse& own = evidence_.own[signal];
    if (absl::EndsWith(signal, "/keep_alive_rcvd")) {
      return ask(own_, KeepAliveStep(window), own);
    }
    const absl::Duration step = level ? window : FitnessStep(window);
    RETURN_IF_ERROR(
        ask(own_, signal == "port_state" ? StateStep(window) : step, own));
    const bool moved =
        std::ranges::any_of(own.series(), [](const v1::Series& series) {
          return std::ranges::any_of(series.points(), [](const auto& point) {
            return point.value() > 0;
          });
        });
    const bool needed = moved || level || absl::EndsWith(signal, "_packets");
    if (!needed || peers_.filter.hosts().empty()) return absl::OkStatus();
    return ask(peers_, step, evidence_.peers[signal]);
  }

  absl::Status FetchIncidents() {
    Scope scope = own_;
    scope.start = *scope.end - rules_.history;
    // Of a host whose findings were not kept, an incident has only the name.
    scope.filter.add_hosts(host().name());
    ASSIGN_OR_RETURN(const auto list,
                     aggregators_.Ask<v1::ListIncidentsResponse>(
                         scope.As<v1::ListIncidentsRequest>()));
    evidence_.incident_coverage = list.coverage();
    for (const v1::Incident& abridged : list.incidents()) {
      v1::GetIncidentRequest request;
      request.set_id(abridged.id());
      ASSIGN_OR_RETURN(const auto whole,
                       aggregators_.Ask<v1::GetIncidentResponse>(request));
      evidence_.incidents.push_back(whole.incident());
    }
    return absl::OkStatus();
  }

  Aggregators& aggregators_;
  const FitnessRules& rules_;
  FitnessEvidence evidence_;
  Scope own_;
  Scope peers_;
};

Cell ResultCell(v1::CheckReport::Result result) {
  const std::string word =
      Word(v1::CheckReport::Result_Name(result), "RESULT_");
  return {absl::AsciiStrToUpper(word), word,
          result == v1::CheckReport::RESULT_PASS   ? Tone::kGood
          : result == v1::CheckReport::RESULT_FAIL ? Tone::kBad
                                                   : Tone::kDoubtful};
}

absl::StatusOr<Answer> Run(Context& context) {
  ASSIGN_OR_RETURN(const FitnessRules rules, ParseRules(context.arguments));
  ASSIGN_OR_RETURN(const FitnessEvidence evidence,
                   Gatherer(context.aggregators, rules)
                       .Run(context.arguments.operands()[0]));
  const v1::CheckReport report = JudgeFitness(evidence, rules);

  const bool pass = report.result() == v1::CheckReport::RESULT_PASS;
  const bool fail = report.result() == v1::CheckReport::RESULT_FAIL;
  const Cell result = ResultCell(report.result());
  Answer answer = AnswerWith(report);
  answer.verdict = pass   ? ExitCode::kOk
                   : fail ? ExitCode::kFound
                          : ExitCode::kUnknown;
  answer.Say(
      absl::StrCat(result.text, ": ", report.simulated() ? "[simulated] " : "",
                   report.host(),
                   pass   ? " may go back into service."
                   : fail ? " should stay out of service."
                          : " shows no fault, but too little was seen to "
                            "clear it."),
      result.tone);
  answer.csv = {{{"", "host"},
                 {"ITEM", "item"},
                 {"RESULT", "result"},
                 {"", "simulated"},
                 {"", "verdict"},
                 {"REASON", "reason"}}};
  for (const v1::CheckReport::Item& item : report.items()) {
    answer.csv.rows.push_back({report.host(), item.name(),
                               ResultCell(item.result()),
                               Yes(report.simulated()), result, item.reason()});
  }
  answer.Show(answer.csv);
  return answer;
}

}  // namespace

Command CheckCommand() {
  return {
      {"check",
       "HOST",
       "May this host go back into service?",
       "Judges its ports, link rates and errors against other hosts of its "
       "instance type, its quiet time and its repeat faults. Exits with 0 for "
       "pass, 3 for fail, and 4 if too little was seen to tell.",
       {{"quiet", "LENGTH",
         "How long it must be seen with no fault. Default: 30m"},
        {"history", "LENGTH", "How far back faults are counted. Default: 7d"},
        {"max_faults", "COUNT", "How many it may have had. Default: 2"},
        {"like", "KEY",
         "The label that its peers share. Default: instance_type"},
        RepeatFlags()[0]},
       {"check node7", "check node7 --quiet 10m && kubectl uncordon node7"}},
      Run,
      /*judges=*/true};
}

}  // namespace rdmascope::cli
