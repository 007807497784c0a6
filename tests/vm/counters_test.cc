// Counters, from the driver to the aggregator's answers.

#include <string>

#include "absl/strings/str_cat.h"
#include "common/protocol.h"
#include "tests/vm/support/guest_fixture.h"
#include "tests/vm/support/pod.h"
#include "tests/vm/support/scripted_device.h"

namespace rdmascope {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Ge;
using testing::IsSupersetOf;
using testing::Key;
using testing::Pair;
using testing::SizeIs;

// The numbers that iproute2's `rdma` prints for one device or port.
Numbers RdmaTool(const std::string& arguments) {
  return ParseNumbers(
      Shell("rdma -j " + arguments +
            R"jq( | jq -r '.[0] | del(.ifindex, .port) | to_entries[]
                          | "\(.key)=\(.value)"')jq"));
}

Numbers RdmaStatistics(const std::string& device) {
  return RdmaTool("statistic show link " + device + "/1");
}

class CountersTest : public GuestTest {
 protected:
  // Of a signal or counter on one device; -1 while it is unknown.
  double Increase(const std::string& device, const std::string& what) {
    const v1::RankResponse ranked = Must(aggregator_.Rank(absl::StrCat(
        what, " function: 'increase' filter { devices: '", device, "' }")));
    return ranked.entries().empty() ? -1 : ranked.entries(0).value();
  }

  v1::FindCnpStormsResponse Storms() {
    return Must(aggregator_.FindCnpStorms("min_duration { seconds: 5 }"));
  }
};

TEST_F(CountersTest, AgreeWithTheRdmaToolAfterRealTraffic) {
  StartAgent();
  const Workload holder("team-a", {"--device=rxe0", "--ahs=9", "--cqs=2",
                                   "--qps=3", "--mrs=4", "--srqs=1"});
  // This server outlives its client, and so keeps a CM id.
  const Subprocess server(
      {"rping", "-s", "-P", "-a", "198.18.0.1", "-C", "50"});
  ASSERT_EVENTUALLY(Shell("rdma resource show cm_id"),
                    testing::HasSubstr("LISTEN"));
  const uint64_t sends_before = RdmaStatistics("rxe0").at("rdma_sends");
  Shell("timeout 120 rping -c -V -a 198.18.0.1 -C 50");
  ASSERT_GE(RdmaStatistics("rxe0").at("rdma_sends"), sends_before + 100);

  // Both sides are read anew until the connection's teardown is over.
  Numbers expected;
  ASSERT_EVENTUALLY(
      (expected = RdmaStatistics("rxe0"), Counters("rxe0", scope::kPort)),
      testing::Eq(std::cref(expected)));
  EXPECT_THAT(expected, SizeIs(15));
  EXPECT_GE(Counters("rxe0", "cm_tx_msgs")["req"], 1);

  const auto agents_counts = [&] {
    expected = RdmaTool("resource show rxe0");
    // The agent leaves out the context that it holds itself, for port events.
    --expected["ctx"];
    Numbers held = Held("rxe0");
    held["ctx"] = held["context"];
    for (const char* absent : {"context", "ah", "mr_bytes"}) held.erase(absent);
    return held;
  };
  ASSERT_EVENTUALLY(agents_counts(), testing::Eq(std::cref(expected)));
  EXPECT_THAT(expected,
              IsSupersetOf({Pair("cm_id", Ge(1)), Pair("srq", Ge(1))}));
}

TEST_F(CountersTest, EfaGivesPortAndDeviceCounters) {
  Shell("cd /sys/kernel/debug/scripted_efa/*; echo 123456789012 >tx_bytes");
  StartAgent();
  const Numbers expected = RdmaStatistics("efa_0");
  ASSERT_EQ(expected.at("tx_bytes"), 123456789012);
  ASSERT_EVENTUALLY(Counters("efa_0", scope::kPort), expected);
  ASSERT_EVENTUALLY(Counters("efa_0", scope::kDevice),
                    Contains(Pair("submitted_cmds", Ge(1))));
}

TEST_F(CountersTest, ManaGivesIts26CountersByNetlink) {
  const ScriptedDevice mana("subject", "mana", 10);
  Numbers expected = RdmaStatistics(mana.name());
  ASSERT_THAT(expected, SizeIs(26));
  uint64_t next = uint64_t{1} << 60;
  for (auto& [name, value] : expected) {
    value = ++next;
    mana.Set("port/" + name, value);
  }
  StartAgent({"--sources=netlink"});
  ASSERT_EVENTUALLY(Counters(mana.name(), scope::kPort), expected);
  EXPECT_EQ(Devices()[mana.name()].driver(), "mana");
}

TEST_F(CountersTest, LaterManaKeepsPortAndDeviceCountersOfOneNameApart) {
  const ScriptedDevice mana("subject", "mana-6.17", 10);
  mana.Set("port/rate_inc_events", 7);
  mana.Set("device/rate_inc_events", 9);
  StartAgent();
  ASSERT_EVENTUALLY(
      Counters(mana.name(), scope::kPort),
      testing::AllOf(SizeIs(34), Contains(Pair("rate_inc_events", 7))));
  ASSERT_EVENTUALLY(
      Counters(mana.name(), scope::kDevice),
      testing::AllOf(SizeIs(6), Contains(Pair("rate_inc_events", 9))));
}

TEST_F(CountersTest, Mlx5BytesComeFromWordsAndNarrowCountersWrap) {
  const ScriptedDevice mlx5("subject", "mlx5", 10);
  constexpr uint64_t kWrap = uint64_t{1} << 32;
  mlx5.Set("port/out_of_buffer", kWrap - 100);
  StartAgent();
  ASSERT_EVENTUALLY(Increase(mlx5.name(), "signal: 'tx_bytes'"), 0);
  ASSERT_EVENTUALLY(Increase(mlx5.name(), "counter: 'out_of_buffer'"), 0);

  mlx5.Set("pma/port_xmit_data", 1000);
  mlx5.Set("port/out_of_buffer", kWrap + 50);
  ASSERT_EVENTUALLY(Increase(mlx5.name(), "signal: 'tx_bytes'"), 4000);
  ASSERT_EVENTUALLY(Increase(mlx5.name(), "counter: 'out_of_buffer'"), 150);
  EXPECT_EQ(Counters(mlx5.name(), scope::kPort).at("out_of_buffer"), 50);
}

TEST_F(CountersTest, ACnpBurstComesBackFromFindCnpStorms) {
  const ScriptedDevice sender("sender", "mana", 10);
  const ScriptedDevice receiver("receiver", "mlx5", 11);
  const Workload user("team-a", {"--device=sender", "--cqs=1"});
  StartAgent();
  ASSERT_EVENTUALLY(Increase(sender.name(), "signal: 'cnp_received'"), 0);
  ASSERT_EVENTUALLY(Increase(receiver.name(), "signal: 'cnp_sent'"), 0);
  EXPECT_THAT(Storms().storms(), testing::IsEmpty());

  sender.SetRate("port/received_cnps", 200'000);
  receiver.SetRate("port/np_cnp_sent", 200'000);
  ASSERT_EVENTUALLY(Storms().storms(), SizeIs(2));
  const v1::FindCnpStormsResponse found = Storms();
  ASSERT_EQ(found.storms_size(), 2);
  EXPECT_EQ(found.storms(0).device(), receiver.name());
  EXPECT_EQ(found.storms(0).role(), v1::STORM_ROLE_CONGESTED_RECEIVER);
  const v1::CnpStorm& storm = found.storms(1);
  EXPECT_EQ(storm.device(), sender.name());
  EXPECT_EQ(storm.port(), 1);
  EXPECT_EQ(storm.driver(), "mana");
  EXPECT_EQ(storm.role(), v1::STORM_ROLE_THROTTLED_SENDER);
  EXPECT_TRUE(storm.ongoing());
  EXPECT_FALSE(storm.began_earlier());
  EXPECT_THAT(storm.tenants(), ElementsAre("team-a"));
  // The first interval may hold only part of the burst.
  EXPECT_NEAR(storm.mean_rate(), 200'000, 80'000);

  sender.SetRate("port/received_cnps", 0);
  receiver.SetRate("port/np_cnp_sent", 0);
  const auto ended = testing::Property(&v1::CnpStorm::ongoing, false);
  ASSERT_EVENTUALLY(Storms().storms(), ElementsAre(ended, ended));
}

TEST_F(CountersTest, NetlinkAsksTheDriverOncePerPortPerTick) {
  const ScriptedDevice mana("subject", "mana", 10);
  // Without the core's cache, each file read from sysfs is a driver read too.
  WriteControl("/sys/class/infiniband/subject/ports/1/hw_counters/lifespan",
               "0");
  StartAgent();
  ASSERT_EVENTUALLY(Counters(mana.name(), scope::kPort),
                    Contains(Key("received_cnps")));

  // A slow guest makes fewer ticks, never more.
  const absl::Time start = absl::Now();
  const uint64_t before = mana.Reads("port");
  ASSERT_EVENTUALLY(mana.Reads("port") - before, Ge(10));
  const uint64_t reads = mana.Reads("port") - before;
  const uint64_t most_ticks = (absl::Now() - start) / kInterval + 2;
  EXPECT_LE(reads, most_ticks);
}

}  // namespace
}  // namespace rdmascope
