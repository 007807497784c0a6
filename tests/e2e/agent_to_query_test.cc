// The real agent on a tree of plain files, through the real aggregator.

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"
#include "tests/support/running_aggregator.h"

namespace rdmascope {
namespace {

class AgentToQueryTest : public testing::Test {
 protected:
  void SetUp() override {
    Set("state", "4: ACTIVE");
    Set("phys_state", "5: LinkUp");
    Set("rate", "100 Gb/sec (2X HDR)");
    Set("link_layer", "Ethernet");
    Set("counters/port_xmit_data", "5000");
    Set("counters/symbol_error", "500");
    Set("counters/VL15_dropped", "garbage");
    Set("hw_counters/np_cnp_sent", "0");
    Set("hw_counters/rp_cnp_handled", "0");
    agent_.emplace(std::vector<std::string>{
        ProgramPath("rdmascope-agent"), "--aggregator=" + aggregator_.address(),
        "--host=node1", "--labels=rack=r7", "--interval=100ms",
        "--sources=sysfs", "--sysfs_root=" + sysfs_.path(), "--tenant=acme",
        "--farewell=departing"});
    AwaitValue("counters/port_xmit_data", 5000);
  }

  void Set(const std::string& file, const std::string& value) {
    const std::string path = "class/infiniband/nic0/ports/1/" + file;
    std::filesystem::create_directories(
        std::filesystem::path(sysfs_.Path(path)).parent_path());
    std::filesystem::rename(sysfs_.Write("next", value + "\n"),
                            sysfs_.Path(path));
  }

  void AwaitValue(const std::string& counter, uint64_t value) {
    ASSERT_TRUE(Eventually([&] {
      const auto host = aggregator_.GetHost("host: 'node1'");
      return host.ok() &&
             std::ranges::any_of(host->counters(), [&](auto& read) {
               return read.counter() == counter && read.value() == value;
             });
    })) << agent_->err();
  }

  void Change(const std::string& counter, uint64_t value) {
    Set(counter, absl::StrCat(value));
    AwaitValue(counter, value);
  }

  v1::RankResponse Increase(const std::string& request) {
    return Must(aggregator_.Rank("function: 'increase' " + request));
  }

  TempDir sysfs_;
  RunningAggregator aggregator_;
  std::optional<Subprocess> agent_;
};

TEST_F(AgentToQueryTest, Case12BytesAreRightAcrossAnAggregatorCrash) {
  Change("counters/port_xmit_data", 5400);
  aggregator_.process().Stop(SIGKILL);
  Set("counters/port_xmit_data", "6000");
  aggregator_.Start();
  AwaitValue("counters/port_xmit_data", 6000);

  const auto rank =
      Increase("signal: 'tx_bytes' group_by: ['label:rack', 'tenant']");
  ASSERT_EQ(rank.entries_size(), 1);
  EXPECT_EQ(rank.entries(0).value(), 4000);
  EXPECT_EQ(rank.entries(0).group().at("label:rack"), "r7");
  EXPECT_EQ(rank.entries(0).group().at("tenant"), "acme");
  EXPECT_EQ(
      Must(aggregator_.Rank("signal: 'link_rate'")).entries().at(0).value(),
      12.5e9);
}

TEST_F(AgentToQueryTest, Case14AClearedCounterIsRecordedAsAReset) {
  Change("counters/symbol_error", 3);
  Change("counters/symbol_error", 10);
  const auto rank = Increase("counter: 'symbol_error'");
  EXPECT_EQ(rank.entries().at(0).value(), 7);
  EXPECT_EQ(rank.coverage().counter_resets(), 1);
}

TEST_F(AgentToQueryTest, CoverageNamesWhatTheAgentCannotRead) {
  EXPECT_EQ(Increase("signal: 'cnp_sent'").coverage().hosts_blind(), 0);
  const v1::Coverage unreadable =
      Increase("counter: 'VL15_dropped'").coverage();
  EXPECT_THAT(unreadable.blind().at(0).problem().cause(),
              testing::HasSubstr("garbage"));
  const v1::Coverage leaks = Must(aggregator_.FindLeaks("")).coverage();
  EXPECT_FALSE(leaks.complete());
  EXPECT_EQ(leaks.blind().at(0).source(), "resources");
}

TEST_F(AgentToQueryTest, AStoppingAgentFlushesAndSaysThatTheHostIsGoing) {
  Set("counters/port_xmit_data", "5001");
  ASSERT_EQ(agent_->Stop(), 0);
  EXPECT_EQ(Increase("signal: 'tx_bytes'").entries().at(0).value(), 4);
  EXPECT_EQ(Must(aggregator_.GetHost("host: 'node1'")).summary().state(),
            v1::HOST_STATE_DEPARTED);
}

}  // namespace
}  // namespace rdmascope
