// The detectors, run on what has already happened. Nothing is kept or sent.

#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_BACKTEST_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_BACKTEST_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/diagnosis/rules.h"
#include "aggregator/query/context.h"
#include "aggregator/query/request.h"
#include "rdmascope/v1/incident.pb.h"

namespace rdmascope {

// The incidents that `rules` would have opened in the window, in that order,
// each as it was at its end. A fault that was going on at the start opens then.
// It judges the whole fleet, whoever asks: a tenant must get them Retold().
absl::StatusOr<std::vector<v1::Incident>> Backtest(const QueryContext& context,
                                                   const Rules& rules,
                                                   Window window);

// `other_keys` are those that a config file may have besides Rules::Keys().
absl::StatusOr<v1::BacktestRulesResponse> BacktestRules(
    const QueryContext& context, const v1::BacktestRulesRequest& request,
    std::vector<absl::string_view> other_keys);

// Reads v1.ReplayRecord messages from a file, or from standard input for "-",
// and writes each version of each v1.Incident to standard output. Each message
// follows its length as a varint.
absl::Status RunReplay(const std::string& path, const Rules& rules);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_BACKTEST_H_
