// A fleet reconnects all at once, each host with a day of backlog. Meanwhile an
// operator asks, and a storm begins.

#include <algorithm>
#include <future>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/bench/parts/parts.h"
#include "tests/bench/rig/load.h"
#include "tests/bench/rig/meters.h"

namespace rdmascope::bench {
namespace {

constexpr int64_t kStormAfterMs = 60'000;
constexpr int64_t kLengthMs = 150'000;

struct Answers {
  std::vector<double> rank_ms;
  std::optional<int64_t> storm_listed_ms;
};

Answers Operate(BenchAggregator& aggregator, int64_t end_ms) {
  Answers answers;
  v1::RankRequest rank;
  rank.set_signal("tx_bytes");
  rank.mutable_window()->set_seconds(300);
  for (int second = 0; NowMs() < end_ms; ++second) {
    if (second % 5 == 0) {
      const int64_t asked = NowMs();
      aggregator.Ask(rank);
      answers.rank_ms.push_back(static_cast<double>(NowMs() - asked));
    }
    const auto list = aggregator.Ask(v1::ListIncidentsRequest());
    if (!answers.storm_listed_ms &&
        std::ranges::count(list.incidents(), "cnp_storm", &v1::Incident::kind) >
            0) {
      answers.storm_listed_ms = NowMs();
    }
    absl::SleepFor(absl::Seconds(1));
  }
  return answers;
}

}  // namespace

void Reconnect(const Settings& settings) {
  const int hosts = settings.quick ? 1000 : 10'000;
  PrintHeading(absl::StrCat(
      hosts, " simulated hosts reconnect, each with a day of backlog"));
  BenchAggregator aggregator(BenchAggregator::kClear);
  const int64_t start = NowMs();
  Load load(aggregator, {.shape = {.faults_from_ms = start + kStormAfterMs,
                                   .faulty_one_in = hosts},
                         .hosts = hosts,
                         .start_ms = start,
                         .batches_a_request = 30,
                         .backlog_ms = 24 * kHourMs});
  auto operating = std::async(std::launch::async, Operate, std::ref(aggregator),
                              start + kLengthMs);
  load.RunUntil([&] { return load.IsUpToDate(/*age_ms=*/kLengthMs); });
  PrintFigure("until all are connected",
              static_cast<double>(NowMs() - start) / 1000, "s");
  load.RunFor(start + kLengthMs - NowMs());
  const Answers answers = operating.get();
  const LoadTally tally = load.TakeTally();
  Require(tally.streams_ended == 0, "no stream ends");
  Require(answers.storm_listed_ms.has_value(), "the storm opens");

  PrintFigure("from a live tick to its acknowledgement, median",
              Quantile(tally.waits_ms, 0.5), "ms");
  PrintFigure("  99%", Quantile(tally.waits_ms, 0.99), "ms");
  PrintFigure("backlog stored",
              static_cast<double>(tally.backlog_stored) * 1000 / kLengthMs,
              "batches/s");
  PrintFigure("requests sent back",
              static_cast<double>(tally.backlog_requests_sent_back), "");
  PrintFigure("ranking the fleet over 5 minutes, median",
              Quantile(answers.rank_ms, 0.5), "ms");
  PrintFigure("  most", Quantile(answers.rank_ms, 1), "ms");
  PrintFigure(
      "from the storm's start until it is listed",
      static_cast<double>(*answers.storm_listed_ms - start - kStormAfterMs) /
          1000,
      "s", kAtMost, 60);
  PrintFigure("peak memory", PeakResidentMib(aggregator.pid()), "MiB", kAtMost,
              4096);
}

}  // namespace rdmascope::bench
