// What the parts of JudgeFitness() share.

#ifndef RDMASCOPE_AGGREGATOR_CLI_FITNESS_HEARING_H_
#define RDMASCOPE_AGGREGATOR_CLI_FITNESS_HEARING_H_

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "aggregator/cli/fitness/fitness.h"
#include "aggregator/cli/output/cells.h"

namespace rdmascope::cli {

using Report = v1::CheckReport;
using Answers = std::map<std::string, v1::QueryRangeResponse>;

inline constexpr size_t kLeastPeers = 2;

// One item of the report: the worst of what it is told.
class Item {
 public:
  template <typename... Parts>
  void Fail(const Parts&... parts) {
    Add(failures_, absl::StrCat(parts...));
  }
  template <typename... Parts>
  void Doubt(const Parts&... parts) {
    Add(doubts_, absl::StrCat(parts...));
  }

  void Finish(const char* name, const std::string& passed,
              Report& report) const {
    Report::Item& item = *report.add_items();
    item.set_name(name);
    item.set_result(!failures_.empty() ? Report::RESULT_FAIL
                    : !doubts_.empty() ? Report::RESULT_UNKNOWN
                                       : Report::RESULT_PASS);
    std::vector<std::string> reasons = failures_.empty() ? doubts_ : failures_;
    if (const size_t count = reasons.size(); count > kReasonsShown) {
      reasons.resize(kReasonsShown);
      reasons.push_back(absl::StrCat("and ", count - kReasonsShown, " more"));
    }
    item.set_reason(reasons.empty() ? passed : absl::StrJoin(reasons, "; "));
    report.set_result(std::max(report.result(), item.result()));
  }

 private:
  static constexpr size_t kReasonsShown = 4;

  static void Add(std::vector<std::string>& reasons, std::string reason) {
    if (std::ranges::count(reasons, reason) == 0)
      reasons.push_back(std::move(reason));
  }

  std::vector<std::string> failures_;
  std::vector<std::string> doubts_;
};

inline std::optional<double> Last(const v1::Series& series) {
  if (series.points().empty()) return std::nullopt;
  return IF_SET(*series.points().rbegin(), value);
}

inline std::string PeerOf(const v1::Series& series) {
  return Member(series.group(), "host") + "\n" +
         Member(series.group(), "host_id");
}

inline std::string PortOf(const v1::Series& series) {
  return Member(series.group(), "device") + "/" +
         Member(series.group(), "port");
}

// The value that `share` of `values` do not exceed.
inline double Quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[std::lround(share * static_cast<double>(values.size() - 1))];
}

inline const v1::QueryRangeResponse& Of(const Answers& answers,
                                        const std::string& signal) {
  const auto found = answers.find(signal);
  return found == answers.end() ? v1::QueryRangeResponse::default_instance()
                                : found->second;
}

// One host's case, and the report so far.
struct Hearing {
  bool active() const { return host.state() == v1::HOST_STATE_ACTIVE; }

  // An item about the present, which needs the host's reports.
  Item Observed() const {
    Item item;
    if (!active()) item.Doubt("it does not report");
    return item;
  }

  // The host's own `signal`. What is missing from it goes to `item`.
  const v1::QueryRangeResponse& Own(const std::string& signal,
                                    Item& item) const {
    const v1::QueryRangeResponse& response = Of(evidence.own, signal);
    const v1::Coverage& coverage = response.coverage();
    if (!active()) return response;
    if (coverage.hosts_reporting() == 0) item.Doubt("there are no readings");
    if (coverage.hosts_silent() > 0) item.Doubt("it does not report");
    for (const v1::BlindSpot& spot : coverage.blind()) {
      item.Doubt("the source ", spot.source(),
                 " is blind: ", spot.problem().cause());
    }
    for (const std::string& gap : coverage.gaps()) item.Doubt(gap);
    for (const std::string& warning : coverage.warnings()) item.Doubt(warning);
    if (coverage.counters_saturated() > 0) {
      item.Doubt(signal, " is stuck at its maximum: reset the counter");
    }
    if (coverage.counter_resets() > 0)
      item.Doubt("counters restarted", in_quiet);
    return response;
  }

  std::string TooFewPeers() const {
    if (type.empty()) {
      return absl::StrCat("it has no label ", rules.like,
                          " to find its peers by: see --like");
    }
    return absl::StrCat("fewer than ", kLeastPeers, " other hosts with ",
                        rules.like, "=", type, " can be compared");
  }

  const FitnessEvidence& evidence;
  const FitnessRules& rules;
  const v1::HostSummary& host = evidence.host.summary();
  const absl::Time now = FromProto(evidence.host.coverage().end_time());
  const std::string type = Member(host.host().labels(), rules.like);
  const std::string in_quiet = " in the last " + FormatLength(rules.quiet);
  Report report;
};

// Each adds its items to the report.
void JudgeLinks(Hearing& h);
void JudgeErrors(Hearing& h);
void JudgeDistress(Hearing& h);
void JudgeIncidents(Hearing& h);

}  // namespace rdmascope::cli

#endif  // RDMASCOPE_AGGREGATOR_CLI_FITNESS_HEARING_H_
