// A large fleet at its real pace, over mutual TLS.

#include <future>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/bench/parts/parts.h"
#include "tests/bench/rig/load.h"
#include "tests/bench/rig/meters.h"

namespace rdmascope::bench {
namespace {

// A host with no older tick waiting is keeping up.
constexpr int64_t kKeepsUpMs = 2000;

class LiveFleet {
 public:
  // Returns once `history_ms` of the past is stored.
  LiveFleet(const Shape& shape, int hosts, int64_t history_ms)
      : options_{.shape = shape,
                 .hosts = hosts,
                 .start_ms = NowMs() - history_ms,
                 .batches_a_request = 30},
        load_(aggregator_, options_) {
    load_.RunUntil([&] { return load_.IsUpToDate(kKeepsUpMs); });
  }

  BenchAggregator& aggregator() { return aggregator_; }
  Load& load() { return load_; }

  // Keeps the fleet reporting while `work` runs beside it.
  void During(const std::function<void()>& work) {
    auto done = std::async(std::launch::async, work);
    load_.RunUntil([&] {
      return done.wait_for(std::chrono::seconds(0)) ==
             std::future_status::ready;
    });
    done.get();
  }

  // Of `run`, which must keep the fleet reporting. Returns the cores used.
  double PrintCost(const std::function<void()>& run) {
    load_.TakeTally();
    const double cpu = CpuSeconds(aggregator_.pid());
    const int64_t start = NowMs();
    run();
    const double used = CpuSeconds(aggregator_.pid()) - cpu;
    const LoadTally tally = load_.TakeTally();
    Require(tally.streams_ended == 0, "no stream ends");
    PrintFigure(
        "CPU a sample",
        used * 1e9 /
            static_cast<double>(tally.batches_stored *
                                MadeUpHost::SamplesABatch(options_.shape)),
        "ns");
    PrintFigure("from a tick to its acknowledgement, 99%",
                Quantile(tally.waits_ms, 0.99), "ms");
    return used * 1000 / static_cast<double>(NowMs() - start);
  }

 private:
  BenchAggregator aggregator_{BenchAggregator::kMutualTls};
  const LoadOptions options_;
  Load load_;
};

void AskForFaults(BenchAggregator& aggregator, int faults, int times) {
  v1::FindLeaksResponse leaks;
  const Timing for_leaks = Time(aggregator.pid(), times, [&] {
    leaks = aggregator.Ask(v1::FindLeaksRequest());
  });
  int sites = 0;
  for (const v1::Leak& leak : leaks.leaks())
    sites += static_cast<int>(leak.site_count());
  Require(sites == faults && leaks.coverage().complete(),
          "FindLeaks gives the leaks: " + leaks.coverage().summary());
  PrintFigure("FindLeaks over the last hour, median", for_leaks.median_ms,
              "ms");
  PrintFigure("  99%", for_leaks.p99_ms, "ms", kAtMost, 100);

  v1::FindCnpStormsRequest request;
  request.mutable_window()->set_seconds(3600);
  v1::FindCnpStormsResponse storms;
  const Timing for_storms =
      Time(aggregator.pid(), times, [&] { storms = aggregator.Ask(request); });
  Require(storms.storms_size() == faults && storms.coverage().complete(),
          "FindCnpStorms gives the storms: " + storms.coverage().summary());
  PrintFigure("FindCnpStorms over the last hour, median", for_storms.median_ms,
              "ms");
  PrintFigure("  99%", for_storms.p99_ms, "ms", kAtMost, 100);
}

// After a restart no host is known to have been calm for an hour, so all are
// read.
void AskWithoutShortcut(BenchAggregator& aggregator) {
  const auto print = [&](absl::string_view name, auto request) {
    request.mutable_window()->set_seconds(3600);
    const Timing timing =
        Time(aggregator.pid(), 10, [&] { aggregator.Ask(request); });
    PrintFigure(absl::StrCat(name, " over the last hour, median"),
                timing.median_ms, "ms");
  };
  print("FindLeaks", v1::FindLeaksRequest());
  print("FindCnpStorms", v1::FindCnpStormsRequest());
}

void Crash(LiveFleet& fleet) {
  PrintHeading("After SIGKILL");
  const int64_t start = NowMs();
  const auto seconds = [&] {
    return static_cast<double>(NowMs() - start) / 1000;
  };
  PrintFigure("of the open hour had passed",
              static_cast<double>(start % kHourMs) / 60'000, "minutes");
  fleet.aggregator().Crash();
  fleet.During([&] {
    v1::RankRequest request;
    request.set_signal("tx_bytes");
    Require(!fleet.aggregator().Ask(request).entries().empty(),
            "history is back");
  });
  PrintFigure("until it answers a ranking", seconds(), "s", kAtMost, 30);
  fleet.load().RunUntil([&] { return fleet.load().IsUpToDate(kKeepsUpMs); });
  PrintFigure("until all hosts are back and have caught up", seconds(), "s",
              kAtMost, 120);
  PrintFigure("  its CPU until then", CpuSeconds(fleet.aggregator().pid()),
              "s");
  fleet.During([&] {
    while (!fleet.aggregator().Ask(v1::GetStatusRequest()).has_judged_time()) {
      absl::SleepFor(absl::Seconds(1));
    }
  });
  PrintFigure("until the detectors judge too", seconds(), "s");
  fleet.During([&] { AskWithoutShortcut(fleet.aggregator()); });
  PrintFigure("peak memory", PeakResidentMib(fleet.aggregator().pid()), "MiB",
              kAtMost, 4096);
}

}  // namespace

void RunAtScale(const Settings& settings) {
  const int hosts = settings.quick ? 1000 : 10'000;
  const int64_t spell_ms = settings.quick ? 20'000 : 120'000;
  PrintHeading(
      absl::StrCat(hosts, " simulated hosts with jobs, at their real pace"));
  const Shape shape{
      .jitter = true, .jobs = true, .faults_from_ms = NowMs() - kHourMs / 4};
  const int64_t start_ms = NowMs();
  LiveFleet fleet(shape, hosts, kHourMs + 15 * 60'000);
  PrintFigure("time to take 75 minutes of history at once",
              static_cast<double>(NowMs() - start_ms) / 1000, "s");
  fleet.During([&] { fleet.aggregator().AwaitSealing(!settings.quick); });
  PrintFigure("peak memory until that is sealed",
              PeakResidentMib(fleet.aggregator().pid()), "MiB");
  ResetPeakResident(fleet.aggregator().pid());
  PrintFigure("CPU", fleet.PrintCost([&] { fleet.load().RunFor(spell_ms); }),
              "cores", kAtMost, 0.5);
  fleet.During([&] {
    AskForFaults(fleet.aggregator(), hosts / shape.faulty_one_in,
                 settings.quick ? 20 : 200);
  });

  PrintHeading("The same, with every host replaced in an hour");
  const double cores = fleet.PrintCost([&] {
    const int64_t start = NowMs();
    for (int64_t replaced = 0; NowMs() - start < spell_ms;
         fleet.load().RunFor(100)) {
      for (; replaced < (NowMs() - start) * hosts / kHourMs; ++replaced) {
        fleet.load().ReplaceAHost();
      }
    }
  });
  PrintFigure("CPU", cores, "cores", kAtMost, 0.5);
  PrintFigure("peak memory", PeakResidentMib(fleet.aggregator().pid()), "MiB",
              kAtMost, 4096);
  Crash(fleet);
}

void RunWithEfa(const Settings& settings) {
  const int hosts = settings.quick ? 200 : 2000;
  PrintHeading(absl::StrCat(
      hosts,
      " simulated hosts with 32 EFA devices and jobs, at their real pace"));
  LiveFleet fleet({.cards = Shape::kThirtyTwoEfa, .jitter = true, .jobs = true},
                  hosts, /*history_ms=*/60'000);
  fleet.load().RunFor(10'000);
  PrintFigure("CPU", fleet.PrintCost([&] {
    fleet.load().RunFor(settings.quick ? 20'000 : 120'000);
  }),
              "cores");
}

}  // namespace rdmascope::bench
