// The agent on the guest's drivers. Counts and memory hold anywhere; CPU times
// are those of an emulator.

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/bench/parts/parts.h"
#include "tests/bench/rig/meters.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"
#include "tests/support/running_aggregator.h"
#include "tests/vm/support/scripted_device.h"

namespace rdmascope::bench {
namespace {

constexpr int kDevices = 32;
constexpr int kQps = 10'000;
// Of a core, for counting them at the default interval.
constexpr double kCensusBudget = 0.01;
constexpr absl::Duration kDefaultCensusInterval = absl::Seconds(30);
constexpr absl::Duration kInterval = absl::Seconds(4);

// An agent that takes a census at every tick, and its aggregator.
class Host {
 public:
  explicit Host(const std::string& flag)
      : agent_({ProgramPath("rdmascope-agent"), "--host=guest",
                "--aggregator=" + aggregator_.address(),
                "--state_dir=" + state_.path(), "--farewell=agent",
                "--pin_dir=", "--device_timeout=3s",
                "--interval=" + absl::FormatDuration(kInterval),
                "--resource_interval=" + absl::FormatDuration(kInterval),
                flag}) {}

  pid_t pid() const { return agent_.pid(); }

  void AwaitSource(absl::string_view name) {
    Await(name, [&] {
      const auto host = aggregator_.GetHost("host: 'guest'");
      return host.ok() &&
             std::ranges::any_of(
                 host->summary().sources(), [&](const auto& source) {
                   return source.source() == name &&
                          source.state() == v1::SOURCE_STATE_WORKING;
                 });
    });
  }

  void AwaitQps(uint64_t count) {
    Await("the count of QPs", [&] {
      const auto usage = Must(aggregator_.ListResourceUsage(""));
      return std::ranges::any_of(usage.usage(), [&](const auto& row) {
        return row.counts().qp() >= count;
      });
    });
  }

 private:
  void Await(absl::string_view what, const std::function<bool()>& condition) {
    Require(Eventually([&] {
              absl::SleepFor(kInterval);
              return condition();
            }),
            absl::StrCat(what, " comes: ", agent_.err()));
  }

  RunningAggregator aggregator_;
  TempDir state_;
  Subprocess agent_;
};

// Returns the agent's CPU seconds for each of `ticks` ticks. `clock` is read by
// it once in each, and `between` is called before the first and after the last.
double CpuATick(
    const Host& host, const ScriptedDevice& clock, int ticks,
    const std::function<void()>& between = [] {}) {
  const auto await_lull = [&] {
    const uint64_t reads = clock.Reads("port");
    Require(Eventually([&] { return clock.Reads("port") > reads; }),
            "the agent ticks");
    absl::SleepFor(kInterval * 3 / 4);
  };
  await_lull();
  between();
  const double cpu = CpuSeconds(host.pid());
  absl::SleepFor(kInterval * ticks);
  const double used = CpuSeconds(host.pid()) - cpu;
  between();
  return used / ticks;
}

void CountDriverReads(int ticks) {
  std::deque<ScriptedDevice> devices;
  for (int i = 0; i < kDevices; ++i) {
    devices.emplace_back(absl::StrCat("bench_", i),
                         i % 2 == 0 ? "mana-6.17" : "mlx5", 100 + i);
  }
  Host host("--sources=netlink,sysfs,verbs,ethtool,resources");
  host.AwaitSource("netlink");
  // Each is what the second call counted less what the first did.
  double port = 0;
  double device = 0;
  double pma = 0;
  const double cpu = CpuATick(host, devices.back(), ticks, [&] {
    port = -port, device = -device, pma = -pma;
    for (int i = 0; i < kDevices; ++i) {
      port += static_cast<double>(devices[i].Reads("port"));
      (i % 2 == 0 ? device : pma) +=
          static_cast<double>(devices[i].Reads(i % 2 == 0 ? "device" : "pma"));
    }
  });
  const double sets = kDevices * ticks;
  PrintFigure("driver reads a tick of a port's counters", port / sets, "",
              kAtMost, 1);
  PrintFigure("  of a device's", 2 * device / sets, "", kAtMost, 1);
  PrintFigure("  of counters/", 2 * pma / sets, "", kAtMost, 1);
  PrintFigure("CPU a tick, emulated", cpu * 1000, "ms");
}

void HoldManyQps(int ticks) {
  const ScriptedDevice device("bench", "mlx5", 100);
  Host host("--exclude_devices=rxe*,efa*,mana*,mlx5*");
  for (const char* source : {"ah", "cq", "cm"}) host.AwaitSource(source);
  const double idle = CpuATick(host, device, ticks);
  PrintFigure("resident memory, tracing", ResidentMib(host.pid()), "MiB",
              kAtMost, 40);

  const Subprocess holder({ProgramPath("../test-bin/qp-holder"), device.name(),
                           absl::StrCat(kQps), "0"});
  host.AwaitQps(kQps);
  const double census = CpuATick(host, device, ticks) - idle;
  PrintFigure(
      "CPU a census of 10,000 QPs, emulated", census * 1000, "ms", kAtMost,
      kCensusBudget * absl::ToDoubleMilliseconds(kDefaultCensusInterval));
  PrintFigure("resident memory then", ResidentMib(host.pid()), "MiB", kAtMost,
              40);
  PrintFigure("peak memory", PeakResidentMib(host.pid()), "MiB");
}

}  // namespace

void RunInGuest(const Settings& settings) {
  if (std::getenv("RDMASCOPE_GUEST") == nullptr) {
    Subprocess guest({SourcePath("tests/vm/run"),
                      std::filesystem::read_symlink("/proc/self/exe"),
                      "--parts=guest",
                      settings.quick ? "--quick" : "--noquick"});
    const int status = guest.Wait();
    std::cout << guest.out() << std::flush;
    return Require(status == 0, "the guest's part runs: " + guest.err());
  }
  const int ticks = settings.quick ? 2 : 8;
  PrintHeading("The agent in the guest, with 32 scripted devices");
  CountDriverReads(ticks);
  PrintHeading("The agent in the guest, beside a process with 10,000 QPs");
  HoldManyQps(ticks);
}

}  // namespace rdmascope::bench
