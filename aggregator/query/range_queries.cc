// QueryRange and Rank.

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "aggregator/query/evaluator.h"
#include "aggregator/query/queries.h"
#include "common/proto_time.h"

namespace rdmascope {
namespace {

constexpr int64_t kMaxSteps = 10'000;

// Keeps a response under the 4 MiB that gRPC clients take by default.
constexpr int64_t kMaxPointsPerPage = 100'000;

absl::StatusOr<Steps> ParseSteps(const v1::QueryRangeRequest& request,
                                 Window window) {
  const auto whole_seconds_ms = [&](int64_t steps) {
    return (window.length_ms() + steps * 1000 - 1) / (steps * 1000) * 1000;
  };
  if (!request.has_step()) {
    return Steps(window, std::max<int64_t>(10'000, whole_seconds_ms(60)));
  }
  ASSIGN_OR_RETURN(const int64_t step_ms,
                   ParseDurationMs("step", request.step()));
  const Steps steps(window, step_ms);
  if (steps.count() <= kMaxSteps) return steps;
  return BadField("step", "gives ", steps.count(), " points, and the limit is ",
                  kMaxSteps, "; for this window use \"",
                  whole_seconds_ms(kMaxSteps) / 1000, "s\" or more");
}

}  // namespace

absl::StatusOr<v1::QueryRangeResponse> QueryRange(
    const QueryContext& context, const v1::QueryRangeRequest& request) {
  ASSIGN_OR_RETURN(Page page,
                   Page::Parse(request, absl::Hours(1), context.now));
  ASSIGN_OR_RETURN(const Steps steps, ParseSteps(request, page.window()));
  page.Limit(kMaxPointsPerPage / steps.count());
  ASSIGN_OR_RETURN(Evaluator evaluator, Evaluator::Parse(request, steps));
  v1::QueryRangeResponse response;
  std::map<std::string, v1::Series> all;
  const auto add = [&](const std::string& key, const Evaluator::Group& group) {
    v1::Series& series = all[key];
    evaluator.Describe(key, *series.mutable_group());
    series.set_simulated(group.simulated);
    for (int64_t step = 0; step < steps.count(); ++step) {
      const std::optional<StepValue> total = evaluator.Total(group, step);
      if (!total) continue;
      v1::Point& point = *series.add_points();
      *point.mutable_time() = ToTimestamp(steps.At(step).end);
      point.set_value(total->value);
      point.set_partial(total->partial);
    }
  };
  ASSIGN_OR_RETURN(*response.mutable_coverage(),
                   evaluator.Run(context, request.filter(), &page, add));
  response.set_next_page_token(page.Fill(all, *response.mutable_series()));
  response.set_function(evaluator.FunctionName());
  response.set_unit(evaluator.Unit());
  *response.mutable_step() = ToProto(absl::Milliseconds(steps.step_ms()));
  return response;
}

absl::StatusOr<v1::RankResponse> Rank(const QueryContext& context,
                                      const v1::RankRequest& request) {
  ASSIGN_OR_RETURN(const Window window,
                   ParseWindow(request, absl::Minutes(15), context.now));
  ASSIGN_OR_RETURN(const size_t limit,
                   ParseCount("limit", request.limit(), 10));
  ASSIGN_OR_RETURN(
      Evaluator evaluator,
      Evaluator::Parse(request, Steps(window, window.length_ms())));
  v1::RankResponse response;
  uint32_t ranked = 0;
  // The best so far, by their place and then their key.
  std::map<std::pair<double, std::string>, v1::RankEntry> best;
  const auto add = [&](const std::string& key, const Evaluator::Group& group) {
    const std::optional<StepValue> total = evaluator.Total(group, 0);
    if (!total) return;
    ++ranked;
    const double place = request.ascending() ? total->value : -total->value;
    if (best.size() == limit) {
      const auto worst = std::prev(best.end());
      if (std::tie(place, key) >
          std::tie(worst->first.first, worst->first.second)) {
        return;
      }
      best.erase(worst);
    }
    v1::RankEntry& entry = best[{place, key}];
    entry.set_value(total->value);
    entry.set_partial(total->partial);
    entry.set_simulated(group.simulated);
  };
  ASSIGN_OR_RETURN(*response.mutable_coverage(),
                   evaluator.Run(context, request.filter(), nullptr, add));
  response.set_groups_ranked(ranked);
  for (auto& [order, entry] : best) {
    evaluator.Describe(order.second, *entry.mutable_group());
    *response.add_entries() = std::move(entry);
  }
  response.set_function(evaluator.FunctionName());
  response.set_unit(evaluator.Unit());
  return response;
}

}  // namespace rdmascope
