#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "agent/sim/plan.h"
#include "agent/sim/simulated_host.h"
#include "tests/support/assertions.h"

namespace rdmascope::sim {
namespace {

constexpr absl::Time kNow = absl::FromUnixSeconds(1'800'000'000);

// Of a host's first device, at each tick of history. Empty if it has none.
std::vector<uint64_t> History(const Plan& plan, size_t index,
                              const std::string& counter) {
  std::vector<uint64_t> values;
  for (SimulatedHost host(plan, index); host.next_time() <= kNow;) {
    const Snapshot snapshot = host.Tick();
    for (const Reading& reading : snapshot.devices[0].readings) {
      const auto name = std::ranges::find(*reading.names, counter);
      if (name != reading.names->end())
        values.push_back(reading.values[name - reading.names->begin()]);
    }
  }
  return values;
}

TEST(Simulator, IsDecidedByItsSeed) {
  const auto history = [](uint64_t seed) {
    return History(Must(MakePlan({.seed = seed, .now = kNow})), 0,
                   "port_xmit_data");
  };
  EXPECT_EQ(history(1).size(), 721);
  EXPECT_EQ(history(1), history(1));
  EXPECT_NE(history(1), history(2));
}

TEST(Simulator, MarksEveryHostAsSimulated) {
  std::set<std::string> drivers;
  std::set<std::string> ids;
  const Plan plan = Must(MakePlan({.hosts = 1000, .now = kNow}));
  for (const HostPlan& host : plan.hosts) {
    EXPECT_TRUE(host.host.simulated());
    EXPECT_THAT(host.host.name(), testing::StartsWith("sim-"));
    EXPECT_EQ(host.host.labels().at("simulated"), "true");
    drivers.insert(host.hardware->driver);
    ids.insert(host.host.id());
  }
  EXPECT_THAT(drivers, testing::ElementsAre("efa", "mana", "mlx5"));
  EXPECT_EQ(ids.size(), 1000);
}

TEST(Simulator, WrapsNarrowCounters) {
  const std::vector<uint64_t> values =
      History(Must(MakePlan({.now = kNow})), 0, "rx_write_requests");
  EXPECT_FALSE(std::ranges::is_sorted(values));
  EXPECT_LE(std::ranges::max(values), UINT32_MAX);
}

TEST(Simulator, KeepsCnpsSteadyButInTheStorm) {
  const Plan plan = Must(MakePlan({.hosts = 12, .now = kNow}));
  ASSERT_EQ(plan.storms.size(), 1);
  EXPECT_GE(plan.storms[0].senders.size(), 3);
  for (size_t host = 0; host < plan.hosts.size(); ++host) {
    if (!plan.hosts[host].hardware->has_cnps) continue;
    const std::vector<uint64_t> sent =
        History(plan, host,
                plan.hosts[host].hardware->driver == "mana" ? "sent_cnps"
                                                            : "np_cnp_sent");
    uint32_t peak = 0;
    for (size_t i = 1; i < sent.size(); ++i)
      peak = std::max(peak, static_cast<uint32_t>(sent[i] - sent[i - 1]) / 10);
    if (host == plan.storms[0].receiver.host) {
      EXPECT_NEAR(peak, 200'000, 25'000);
    } else {
      EXPECT_THAT(peak, testing::AllOf(testing::Gt(0), testing::Lt(15'000)));
    }
  }
}

TEST(Simulator, RefusesFaultsThatDoNotFit) {
  EXPECT_THAT(MakePlan({.hosts = 1, .now = kNow}).status(),
              IsError(absl::StatusCode::kInvalidArgument,
                      "--storms=1 needs more --hosts"));
  EXPECT_OK(MakePlan({.hosts = 1, .storms = 0, .now = kNow}).status());
  EXPECT_OK(MakePlan({.hosts = 2, .now = kNow}).status());
  EXPECT_THAT(MakePlan({.hosts = 0, .now = kNow}).status(),
              IsError(absl::StatusCode::kInvalidArgument, "--hosts"));
}

}  // namespace
}  // namespace rdmascope::sim
