// The rdmascope-agent program, with no aggregator.

#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"
#include "tests/support/subprocess.h"
#include "tests/support/temp_dir.h"

namespace rdmascope {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class AgentProgram : public testing::Test {
 protected:
  std::vector<std::string> Command(std::vector<std::string> flags) const {
    flags.insert(flags.begin(), {ProgramPath("rdmascope-agent"), "--host=h1",
                                 "--sysfs_root=" + tree_.path()});
    return flags;
  }

  void WriteXmitData(const std::string& text) const {
    tree_.Write("class/infiniband/mlx5_0/ports/1/counters/port_xmit_data",
                text);
  }

  TempDir tree_;
};

TEST_F(AgentProgram, OncePrintsATreeOfPlainFiles) {
  WriteXmitData("1000\n");
  Subprocess agent(Command({"--once", "--format=prometheus"}));
  EXPECT_EQ(agent.Wait(), 0);
  EXPECT_THAT(agent.out(),
              ContainsRegex("rdma_tx_bytes_total\\{[^}]*mlx5_0[^}]*\\} 4000"));
  EXPECT_EQ(agent.err(), "");
}

TEST_F(AgentProgram, OnceSucceedsQuietlyWithoutRdma) {
  Subprocess agent(Command({"--once", "--format=json"}));
  EXPECT_EQ(agent.Wait(), 0);
  EXPECT_THAT(agent.out(), HasSubstr("\"h1\""));
  EXPECT_EQ(agent.err(), "");
}

TEST_F(AgentProgram, ABadFlagIsNamedWithWhatWouldBeRight) {
  WriteXmitData("1");
  const std::pair<std::string, std::string> mistakes[] = {
      {"--interval=1ms", "--interval must be from 100ms to 5m, not 1ms"},
      {"--resource_interval=5s", "--resource_interval must be from 10s to 5m"},
      {"--device_timeout=-1s", "--device_timeout must be from"},
      {"--max_traced_ahs=0", "--max_traced_ahs must be from 1 to"},
      {"--pin_dir=pins", "--pin_dir must be an absolute path"},
      {"--trace_cpu_percent=-1", "must be from 0 to 100, not -1"},
      {"--sources=sysfs,netlnk", "did you mean \"netlink\"?"},
      {"--sysfs_root=" + tree_.Path("absent"), "No such file or directory"},
      {"--sysfs_root=" + tree_.Path("class/infiniband"), "two levels up"},
      {"--format=xml", "table, json, prometheus"},
      {"--format=json", "--format has no use without --once"},
      {"--config=" + tree_.Path("absent"), "absent"},
      {"--state_dir=" + tree_.Write("file", "") + "/state", "--state_dir"},
      {"--spool_size=1kB", "--spool_size must be a size of at least 64KiB"},
      {"--spool_size=lots", "--spool_size must be a size"},
      {"--aggregator=", "--aggregator"},
      {"--farewell=bye", "--farewell"},
      {"--labels=rack", "--labels"},
      {"--tenant=a\tb", "--tenant"},
  };
  for (const auto& [flag, advice] : mistakes) {
    Subprocess agent(Command({flag}));
    EXPECT_EQ(agent.Wait(), 2) << flag;
    EXPECT_THAT(agent.err(), HasSubstr(advice)) << flag;
  }
}

TEST_F(AgentProgram, KeepsReadingAndStopsCleanlyWithNoAggregatorListening) {
  Subprocess agent(Command({"--aggregator=127.0.0.1:1", "--interval=100ms",
                            "--flush_timeout=100ms", "--farewell=departing"}));
  const auto logs = [&](const std::string& text) {
    return Eventually([&] { return absl::StrContains(agent.err(), text); });
  };
  ASSERT_TRUE(logs("reports host h1"));
  EXPECT_THAT(agent.err(), Not(HasSubstr("mlx5_0")));

  WriteXmitData("junk\n");
  ASSERT_TRUE(logs("unexpected text \"junk\""));
  EXPECT_EQ(agent.Stop(), 0);
  EXPECT_THAT(agent.err(), HasSubstr("HOST_DEPARTING"));
  EXPECT_EQ(agent.err().find("junk"), agent.err().rfind("junk"));
}

}  // namespace
}  // namespace rdmascope
