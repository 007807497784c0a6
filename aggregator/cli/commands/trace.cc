// trace: what the kernel did with AHs, CQs and connections.

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "aggregator/cli/commands/registry.h"
#include "rdmascope/v1/trace.pb.h"

namespace rdmascope::cli {
namespace {

using Figures = std::vector<std::pair<const char*, Cell>>;

// Its tables differ, so CSV has a row for each figure in them.
class Report {
 public:
  Report(bool simulated, Answer& answer)
      : simulated_(simulated), answer_(answer) {
    for (const char* name : {"section", "host", "device", "tenant", "module",
                             "subject", "figure", "value", "simulated"}) {
      answer.csv.columns.push_back({"", name});
    }
  }

  // Adds a row to the table that Show() ends.
  void Add(const char* section, const v1::TracePlace& place,
           const std::string& subject, const Figures& figures) {
    std::vector<std::string> parts = {place.host(), place.device(),
                                      place.tenant(), place.module(), subject};
    std::erase(parts, "");
    table_.columns = {{"WHO"}};
    std::vector<Cell>& row = table_.rows.emplace_back();
    row.emplace_back(parts.empty() ? "(all)" : absl::StrJoin(parts, " "));
    for (const auto& [name, cell] : figures) {
      table_.columns.push_back(
          {absl::StrReplaceAll(absl::AsciiStrToUpper(name), {{"_", " "}})});
      row.push_back(cell);
      answer_.csv.rows.push_back({section, place.host(), place.device(),
                                  place.tenant(), place.module(), subject, name,
                                  cell, Yes(simulated_)});
    }
  }

  void Show(const std::string& title) {
    answer_.Show(std::exchange(table_, {}), title);
  }

  // The total, and the rows of two lists.
  template <typename Row, typename Describe>
  void Show(const char* section, const std::string& title, uint32_t hosts,
            const Row& total,
            const google::protobuf::RepeatedPtrField<Row>& first,
            const google::protobuf::RepeatedPtrField<Row>& second,
            Describe describe) {
    Add(section, total.place(), "", describe(total));
    for (const auto* rows : {&first, &second}) {
      for (const Row& row : *rows) Add(section, row.place(), "", describe(row));
    }
    Show(absl::StrCat(title, ", traced on ", Count(hosts, "host")));
  }

 private:
  const bool simulated_;
  Answer& answer_;
  Table table_;
};

// Buckets tell only a range.
Cell P99(const v1::Distribution& values) {
  if (!values.has_p99()) return {};
  const v1::Percentile& p99 = values.p99();
  const std::string text = !p99.has_above() ? absl::StrCat("<=", p99.at_most())
                           : !p99.has_at_most()
                               ? absl::StrCat(">", p99.above())
                               : absl::StrCat(p99.above(), "..", p99.at_most());
  return text;
}

Figures OfAhs(const v1::AhCalls& calls) {
  return {{"creates", Whole(IF_SET(calls, creates))},
          {"destroys", Whole(IF_SET(calls, destroys))},
          {"failures", Whole(IF_SET(calls, failures))},
          {"errnos", Pairs(calls.failures_by_errno())}};
}

Figures OfCqs(const v1::CqActivity& cqs) {
  return {{"polls", Whole(IF_SET(cqs, polls))},
          {"completions", Whole(IF_SET(cqs, completions))},
          {"over_budget", Whole(IF_SET(cqs, budget_exhausted))},
          {"failed", Whole(IF_SET(cqs, failed))},
          {"p99_us", P99(cqs.latency_us())}};
}

Figures OfConnections(const v1::CmActivity& cm) {
  return {{"attempts", Whole(IF_SET(cm, attempts))},
          {"made", Whole(IF_SET(cm, successes))},
          {"rejects", Whole(IF_SET(cm, rejects))},
          {"timeouts", Whole(IF_SET(cm, timeouts))},
          {"errors", Whole(IF_SET(cm, errors))},
          {"p99_us", P99(cm.connect_latency_us())},
          {"reasons", Pairs(cm.rejects_by_reason())}};
}

absl::StatusOr<Answer> Run(Context& context) {
  auto request = context.scope.As<v1::GetTraceSummaryRequest>();
  ASSIGN_OR_RETURN(const int limit,
                   context.arguments.Number("limit", 3, 1, 100));
  request.set_limit(limit);
  ASSIGN_OR_RETURN(
      const auto response,
      context.aggregators.Ask<v1::GetTraceSummaryResponse>(request));

  Answer answer = AnswerWith(response);
  answer.Say(absl::StrCat("In ", WindowOf(response.coverage()), ": ",
                          response.summary()));
  Report report(response.coverage().hosts_simulated() > 0, answer);
  if (const auto& ah = response.ah(); response.has_ah()) {
    report.Show("ah", "Address handles", ah.hosts(), ah.total(), ah.by_tenant(),
                ah.by_device(), OfAhs);
  }
  if (const auto& cq = response.cq(); response.has_cq()) {
    report.Show("cq", "The kernel's completion queues", cq.hosts(), cq.total(),
                cq.by_module(), cq.by_device(), OfCqs);
  }
  for (const v1::BusyCq& cq : response.cq().busiest()) {
    report.Add("busy_cq", cq.place(), "cq " + cq.cq(),
               {{"polls", Whole(cq.polls())},
                {"completions", Whole(cq.completions())},
                {"reschedules", Whole(cq.reschedules())}});
  }
  report.Show("The busiest of them");
  if (const auto& cm = response.cm(); response.has_cm()) {
    report.Show("cm", "Connections", cm.hosts(), cm.total(), cm.by_tenant(),
                cm.by_device(), OfConnections);
  }
  for (const v1::FailingPeer& peer : response.cm().failing_peers()) {
    report.Add("failing_peer", {}, peer.address(),
               {{"is_host", Names(peer.hosts())},
                {"rejects", Whole(peer.rejects())},
                {"timeouts", Whole(peer.timeouts())},
                {"errors", Whole(peer.errors())},
                {"from_hosts", Whole(peer.failing_hosts())},
                {"tenants", Names(peer.tenants())}});
  }
  report.Show("Peers that cannot be connected to");

  for (const std::string& note : response.notes())
    answer.Say(note, Tone::kFaint);
  for (const v1::ProbeGroup& probes : response.probes()) {
    if (probes.dropped() == 0) continue;
    answer.caveats.push_back(
        {absl::StrCat("The ", probes.name(), " probes dropped ",
                      Count(probes.dropped(), "event"), "."),
         Tone::kDoubtful});
  }
  for (const v1::UntracedTime& untraced : response.untraced()) {
    answer.caveats.push_back(
        {absl::StrCat("Not traced: ", untraced.scope(), ", for ",
                      FormatLength(FromProto(untraced.time())), " in all on ",
                      Count(untraced.hosts(), "host"), "."),
         Tone::kDoubtful});
  }
  AddCoverage(response.coverage(), answer);
  return answer;
}

}  // namespace

Command TraceCommand() {
  return {
      {"trace",
       "",
       "What the kernel did with AHs, completion queues and connections.",
       "Each table has the total, then the top tenants or modules, then the "
       "top devices.",
       Flags{{"limit", "COUNT", "How many of each. Default: 3", 'n'}} +
           WindowFlags("15m") + FilterFlags() + RepeatFlags(),
       {"trace", "trace --tenant vision --since 1h -n 10"}},
      Run};
}

}  // namespace rdmascope::cli
