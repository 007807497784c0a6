// How much of a spool a large simulated host fills. $RDMASCOPE_SPOOL_HOURS sets
// how long it is played for.

#include <cstdlib>
#include <iostream>
#include <optional>

#include "agent/sim/model/simulated_host.h"
#include "agent/sim/scenarios/stage.h"
#include "agent/spool/segment.h"
#include "agent/spool/spool.h"
#include "gtest/gtest.h"

namespace rdmascope::sim {
namespace {

// Traced, with 8 busy processes on each device, and a new pod every 5 minutes.
Plan LargeHost(Fabric fabric) {
  Stage stage(1);
  Machine machine = stage.MachineOf(fabric);
  machine.hardware = &FullHardware(fabric);
  machine.devices = machine.devices_in_use = 32;
  const Crew crew = stage.AddCrew(machine, 1, /*traced=*/true);
  const size_t training = stage.AddTrainingJob(machine);
  stage.plan.jobs[training].processes = 8;
  stage.Run(training, crew.hosts, {.from = -kHour});
  const size_t pod = stage.AddTrainingJob(machine);
  stage.Run(pod, crew.hosts, {0, 4 * kMinute});
  stage.TenancyOf(0, pod).cycle = 5 * kMinute;
  return std::move(stage.plan);
}

TEST(DefaultSpool, HoldsADayOfAHostWith32Devices) {
  const char* given = std::getenv("RDMASCOPE_SPOOL_HOURS");
  const double hours = given == nullptr ? 0.5 : std::stod(given);
  for (const Fabric fabric : {Fabric::kEfa, Fabric::kRoce}) {
    const Plan plan = LargeHost(fabric);
    SimulatedHost host(plan, 0);
    std::optional<SegmentWriter> writer;
    size_t bytes = 0;
    int most_values = 0;
    while (host.next_tick() < hours * kHour) {
      const Parcel& parcel = *host.Tick();
      if (!writer || writer->info().bytes >= 1 << 20) writer.emplace(1);
      bytes += writer->Add(parcel).size();
      most_values = std::max(most_values, parcel.batch.values_size());
    }
    const double a_day = static_cast<double>(bytes) * 24 / hours;
    std::cout << FullHardware(fabric).driver << ": up to " << most_values
              << " values a batch, " << a_day / (1 << 20) << " MiB a day\n";
    EXPECT_GT(most_values, 32 * 30);
    EXPECT_LT(a_day, SpoolOptions().max_bytes);
  }
}

}  // namespace
}  // namespace rdmascope::sim
