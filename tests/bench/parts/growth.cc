// How cost grows with hosts and with history.

#include "absl/strings/str_cat.h"
#include "common/proto_time.h"
#include "tests/bench/parts/parts.h"
#include "tests/bench/rig/load.h"
#include "tests/bench/rig/meters.h"

namespace rdmascope::bench {
namespace {

struct Cost {
  double cpu_seconds;
  double disk_bytes;
  double peak_mib;
};

// Sends an hour of the fleet at a time, and then ranks its ports over it all.
Cost Store(int hosts, int hours, const Settings& settings) {
  PrintHeading(absl::StrCat(hosts, " simulated hosts for ", hours,
                            " hours, read every minute"));
  BenchAggregator aggregator(BenchAggregator::kClear);
  const int64_t end_ms = (NowMs() - 150'000) / kHourMs * kHourMs;
  {
    Load load(aggregator, {.shape = {.interval_ms = 60'000},
                           .hosts = hosts,
                           .start_ms = end_ms - hours * kHourMs,
                           .end_ms = end_ms,
                           .batches_a_request = 60});
    load.RunUntil([&] { return load.IsUpToDate(); });
  }
  aggregator.AwaitSealing(/*merging=*/!settings.quick);
  const Cost cost{CpuSeconds(aggregator.pid()),
                  static_cast<double>(FileBytes(aggregator.history_dir())),
                  PeakResidentMib(aggregator.pid())};
  PrintFigure("CPU", cost.cpu_seconds, "s");
  PrintFigure("disk", cost.disk_bytes / 1e6, "MB");
  PrintFigure("peak memory", cost.peak_mib, "MiB");

  v1::RankRequest request;
  request.set_signal("tx_bytes");
  request.mutable_window()->set_seconds(hours * kHourMs / 1000);
  *request.mutable_end_time() = ToProto(absl::FromUnixMillis(end_ms - 1));
  const Timing timing = Time(aggregator.pid(), 10, [&] {
    Require(aggregator.Ask(request).coverage().complete(),
            "the ranking is complete");
  });
  PrintFigure("ranking all ports over all of it, median", timing.median_ms,
              "ms", kAtMost, 1000);
  return cost;
}

void PrintRatios(absl::string_view what, const Cost& large, const Cost& small) {
  PrintHeading(what);
  PrintFigure("CPU", large.cpu_seconds / small.cpu_seconds, "times", kAtMost,
              12);
  PrintFigure("disk", large.disk_bytes / small.disk_bytes, "times", kAtMost,
              12);
  PrintFigure("peak memory", large.peak_mib / small.peak_mib, "times");
}

}  // namespace

void Grow(const Settings& settings) {
  const int hosts = settings.quick ? 100 : 1000;
  const int hours = settings.quick ? 20 : 170;
  const Cost whole = Store(hosts, hours, settings);
  PrintRatios("Ten times the hosts", whole, Store(hosts / 10, hours, settings));
  PrintRatios("Ten times the history", whole,
              Store(hosts, hours / 10, settings));
}

}  // namespace rdmascope::bench
