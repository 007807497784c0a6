// The API's values as parts of an answer.

#ifndef RDMASCOPE_AGGREGATOR_CLI_OUTPUT_CELLS_H_
#define RDMASCOPE_AGGREGATOR_CLI_OUTPUT_CELLS_H_

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "aggregator/cli/output/answer.h"
#include "aggregator/cli/output/units.h"
#include "aggregator/query/wording.h"
#include "common/proto_time.h"
#include "rdmascope/v1/query.pb.h"

namespace rdmascope::cli {

// Says what is missing from `coverage` and how much is simulated. Call it after
// setting the verdict, which it makes unknown if nothing was found.
void AddCoverage(const v1::Coverage& coverage, Answer& answer);

// For a further question behind the same answer: adds what it missed, unless
// that has been said.
void AddMoreCoverage(const v1::Coverage& coverage, Answer& answer);

// "the 15m to 2026-03-01T12:00:41Z".
std::string WindowOf(const v1::Coverage& coverage);

// `nothing`, which is qualified unless the coverage is complete.
void SayNothingFound(const std::string& nothing, const v1::Coverage& coverage,
                     Answer& answer);

// An enum's value, in lower case and without the type's prefix.
std::string Word(absl::string_view name, absl::string_view prefix);

// "mlx5_0/1", or only the device for port 0.
std::string PortName(const std::string& device, uint32_t port);

// Unknown is "?".
Cell Amount(std::optional<double> value, absl::string_view unit = "");
Cell Whole(std::optional<uint64_t> value, absl::string_view unit = "");
Cell Relative(const google::protobuf::Timestamp& time, absl::Time now);
Cell Yes(bool value);
// Tables show the first few, of `total` if the list is not whole.
Cell Names(const google::protobuf::RepeatedPtrField<std::string>& names,
           size_t total = 0);
// "a=1 b=2", by key.
template <typename Map>
std::string Pairs(const Map& map) {
  std::vector<std::string> pairs;
  pairs.reserve(map.size());
  for (const auto& pair : map) {
    pairs.push_back(absl::StrCat(pair.first, "=", pair.second));
  }
  std::sort(pairs.begin(), pairs.end());
  return absl::StrJoin(pairs, " ");
}

// The value of an optional field.
#define IF_SET(message, field) \
  ((message).has_##field() ? std::optional((message).field()) : std::nullopt)

// One value of `series` for each step of `response`.
std::vector<std::optional<double>> ValuesOf(
    const v1::Series& series, const v1::QueryRangeResponse& response);

// A step that gives `window` a sparkline that fits in a table.
google::protobuf::Duration SparklineStep(absl::Duration window);

// A key of a series' or row's group, else empty.
std::string Member(const google::protobuf::Map<std::string, std::string>& group,
                   const std::string& key);

}  // namespace rdmascope::cli

#endif  // RDMASCOPE_AGGREGATOR_CLI_OUTPUT_CELLS_H_
