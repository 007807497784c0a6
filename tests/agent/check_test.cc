// rdmascope-agent --check, against the real aggregator.

#include <unistd.h>

#include <filesystem>
#include <string>

#include "tests/e2e/security/secured_fleet.h"
#include "tests/support/assertions.h"

namespace rdmascope {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kCounter[] =
    "sys/class/infiniband/nic0/ports/1/counters/symbol_error";

class AgentCheck : public SecuredFleet {
 protected:
  AgentCheck() { dir_.Write(kCounter, "0"); }

  // What it prints.
  std::string Check(const std::string& aggregators, const Words& flags,
                    int exit_code) {
    const auto agent =
        Agent(aggregators, "h1", flags + Words{"--check"}, "state");
    EXPECT_EQ(agent->Wait(), exit_code) << agent->out() << agent->err();
    return agent->out();
  }

  Words Joining(const TestToken& token) const {
    return {"--tls_ca=" + ca_.ca_file(), "--join_token_file=" + token.file};
  }
};

TEST_F(AgentCheck, PassesAndLeavesNoHostBehind) {
  RunningAggregator aggregator;
  EXPECT_THAT(Check(aggregator.address(), {}, 0),
              AllOf(ContainsRegex("devices +ok +nic0"),
                    ContainsRegex("sysfs +ok"), ContainsRegex("netlink +off"),
                    HasSubstr("accepts this host, in the clear")));
  EXPECT_EQ(Must(aggregator.ListHosts("")).hosts_size(), 0);
}

TEST_F(AgentCheck, SaysHowToFixEachSourceThatFails) {
  RunningAggregator aggregator;
  const std::string config = dir_.Write("agent.yaml", R"(
    disabled_sources: cm
    counter_sets: {a: {devices: mlx5_*, points: [{qps: by_type}]}})");
  dir_.Write(kCounter, "x");
  EXPECT_THAT(
      Check(aggregator.address(),
            {"--sources=sysfs,netlink,cq,cm,sets", "--config=" + config}, 1),
      AllOf(ContainsRegex("netlink +FAIL [^\n]*\n +Fix: point --sysfs_root"),
            ContainsRegex("sysfs +WARN +nic0 port 1: [^\n]*\n +Fix: "),
            ContainsRegex("cq +FAIL"), ContainsRegex("cm +off"),
            HasSubstr("a: no device matches mlx5_*"),
            ContainsRegex("aggregator +ok")));
}

TEST_F(AgentCheck, NeverCallsASourceGoodWithoutADevice) {
  RunningAggregator aggregator;
  EXPECT_THAT(
      Check(aggregator.address(), {"--exclude_devices=*"}, 0),
      AllOf(ContainsRegex("devices +WARN"), ContainsRegex("sysfs +untried")));
}

TEST_F(AgentCheck, TellsTheWaysInWhichAnAggregatorRefusesApart) {
  RunningAggregator aggregator(server_.Flags() + ConfigFlag());
  const std::string& address = aggregator.address();
  EXPECT_THAT(Check(address, ca_.Client("agent", "h1").Flags(), 0),
              HasSubstr(address + " accepts this host's certificate"));

  TestCa other("Other CA");
  const Words stranger = other.Client("agent", "h1").Flags();
  const std::pair<Words, std::string> refusals[] = {
      {{}, "Fix: give --tls_ca"},
      {stranger, "Fix: --tls_ca must vouch"},
      {stranger + Words{"--tls_ca=" + ca_.ca_file()}, "Fix: --tls_cert must"},
      {ca_.Client("reader", "h1").Flags(), "Fix: --tls_cert must"},
      {ca_.Client("agent", "h2").Flags(), "Fix: issue a certificate for this"},
      {Joining(ca_.Token("join", "unlisted")), "Fix: --join_token_file must"},
      {Joining(join_), "enrolment forget"},
  };
  for (const auto& [flags, remedy] : refusals) {
    EXPECT_THAT(Check(address, flags, 1), HasSubstr(remedy));
  }

  aggregator.process().Stop();
  EXPECT_THAT(Check(address, ca_.Client("agent", "h1").Flags(), 1),
              HasSubstr("Fix: start the aggregator"));
}

TEST_F(AgentCheck, EnrolsAndDoesNotDisturbARunningAgent) {
  RunningAggregator first(server_.Flags() + ConfigFlag());
  RunningAggregator second(server_.Flags() + ConfigFlag());
  const std::string both = first.address() + "," + second.address();
  EXPECT_THAT(Check(both, Joining(join_), 0),
              AllOf(HasSubstr(first.address() + " accepts"),
                    HasSubstr(second.address() + " accepts")));

  const auto agent = Agent(both, "h1", Joining(join_), "state");
  ASSERT_TRUE(Logs(*agent, ": connected", 2));
  EXPECT_THAT(Check(both, Joining(join_), 0), Not(HasSubstr("WARN")));
  EXPECT_EQ(agent->Stop(), 0);
  EXPECT_THAT(agent->err(), Not(HasSubstr("retrying")));

  std::filesystem::remove_all(dir_.Path("state"));
  EXPECT_THAT(Check(both, Joining(join_), 1), HasSubstr("enrolment forget"));
}

TEST_F(AgentCheck, MakesNoKeyInAnotherUsersFolder) {
  REQUIRE_OR_SKIP(geteuid() == 0, "root");
  RunningAggregator aggregator(server_.Flags() + ConfigFlag());
  std::filesystem::create_directory(dir_.Path("state"));
  ASSERT_EQ(chown(dir_.Path("state").c_str(), 65534, 65534), 0);
  EXPECT_THAT(Check(aggregator.address(), Joining(join_), 1),
              HasSubstr("Fix: start the agent once"));
  EXPECT_TRUE(std::filesystem::is_empty(dir_.Path("state")));
}

}  // namespace
}  // namespace rdmascope
