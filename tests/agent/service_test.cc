// What a service manager needs of the programs: help, readiness and reloads.

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <string>

#include "common/program.h"
#include "common/unique_fd.h"
#include "tests/e2e/security/secured_fleet.h"
#include "tests/support/assertions.h"

namespace rdmascope {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

// Stands where systemd listens. A name that starts with @ is abstract.
class NotifySocket {
 public:
  explicit NotifySocket(const std::string& name)
      : name_(name), fd_(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)) {
    sockaddr_un address = {.sun_family = AF_UNIX};
    name.copy(address.sun_path, name.size());
    if (name[0] == '@') address.sun_path[0] = '\0';
    EXPECT_EQ(bind(fd_.get(), reinterpret_cast<sockaddr*>(&address),
                   sizeof(address.sun_family) + name.size()),
              0);
  }

  Words Env() const {
    return {"env", "NOTIFY_SOCKET=" + name_, "WATCHDOG_USEC=60000000"};
  }

  std::string Next() const {
    char text[1024];
    ssize_t size = 0;
    Eventually([&] {
      size = recv(fd_.get(), text, sizeof(text), MSG_DONTWAIT);
      return size > 0;
    });
    return size > 0 ? std::string(text, size) : "";
  }

 private:
  std::string name_;
  UniqueFd fd_;
};

class AgentService : public testing::Test {
 protected:
  AgentService() {
    dir_.Write("sys/class/infiniband/nic0/ports/1/state", "4: ACTIVE\n");
    dir_.Write("sys/class/infiniband/nic0/ports/1/counters/symbol_error", "0");
  }

  Words Agent(const Words& flags) const {
    return Words{ProgramPath("rdmascope-agent"),
                 "--aggregator=" + aggregator_.address(),
                 "--host=h1",
                 "--interval=100ms",
                 "--farewell=agent",
                 "--sysfs_root=" + dir_.Path("sys"),
                 "--config=" + config_} +
           flags;
  }

  bool SysfsBecomes(v1::SourceState state) {
    return Eventually([&] {
      const auto host = aggregator_.GetHost("host: 'h1'");
      return host.ok() &&
             std::ranges::any_of(host->summary().sources(), [&](auto& each) {
               return each.source() == "sysfs" && each.state() == state;
             });
    });
  }

  TempDir dir_;
  const std::string config_ = dir_.Write("agent.yaml", "{}");
  RunningAggregator aggregator_;
};

TEST(Programs, SayTheirVersionAndHelp) {
  for (const std::string name : {"rdmascope", "rdmascope-agent",
                                 "rdmascope-aggregator", "rdmascope-sim"}) {
    Subprocess version({ProgramPath(name), "--version"});
    EXPECT_EQ(version.Wait(), 0);
    EXPECT_EQ(version.out(), absl::StrCat(name, " ", Version(), "\n"));
    Subprocess help({ProgramPath(name), "--help"});
    EXPECT_EQ(help.Wait(), 0);
    EXPECT_THAT(help.out(), HasSubstr("--tls_ca")) << name;
  }
  Subprocess help({ProgramPath("rdmascope-agent"), "-h"});
  EXPECT_EQ(help.Wait(), 0);
  EXPECT_THAT(help.out(),
              AllOf(HasSubstr("\n  --interval=10s\n      How often"),
                    HasSubstr("\n  --once\n"), HasSubstr("--flagfile="),
                    Not(HasSubstr("undefok"))));
}

TEST_F(AgentService, IsReadyAfterItsFirstTickAndFeedsTheWatchdogAtEach) {
  const NotifySocket systemd(dir_.Path("notify"));
  const std::string file = dir_.Path("heartbeat");
  Subprocess agent(systemd.Env() + Agent({"--heartbeat_file=" + file}));
  // A minute, an interval and a --device_timeout.
  EXPECT_THAT(systemd.Next(),
              HasSubstr("READY=1\nWATCHDOG_USEC=61100000\nWATCHDOG=1\n"));
  EXPECT_THAT(
      systemd.Next(),
      testing::StartsWith("WATCHDOG=1\nSTATUS=1 device; working: sysfs"));
  const auto written = std::filesystem::last_write_time(file);
  EXPECT_EQ(FileContent(file), "\n");
  EXPECT_TRUE(Eventually(
      [&] { return std::filesystem::last_write_time(file) > written; }));
  EXPECT_EQ(agent.Stop(), 0);
}

TEST_F(AgentService, TheAggregatorIsReadyOnceItListens) {
  const NotifySocket systemd("@" + dir_.path());
  Subprocess aggregator(systemd.Env() +
                        Words{ProgramPath("rdmascope-aggregator"),
                              "--data_dir=" + dir_.Path("data"),
                              "--grpc_listen=127.0.0.1:0", "--http_listen="});
  EXPECT_THAT(systemd.Next(), HasSubstr("READY=1\n"));
  EXPECT_THAT(aggregator.err(), HasSubstr("listening on"));
  EXPECT_EQ(systemd.Next(), "WATCHDOG=1\nSTATUS=storing");
}

TEST_F(AgentService, AReloadSwitchesASourceOffAndOnAndSurvivesAMistake) {
  Subprocess agent(Agent({}));
  const auto reload = [&](const std::string& config) {
    dir_.Write("agent.yaml", config);
    kill(agent.pid(), SIGHUP);
  };
  ASSERT_TRUE(SysfsBecomes(v1::SOURCE_STATE_WORKING));
  reload("disabled_sources: [sysfs, cq]");
  ASSERT_TRUE(SysfsBecomes(v1::SOURCE_STATE_DISABLED));

  reload("disabled_sources: [sysf]");
  EXPECT_TRUE(Logs(agent, "nothing changes"));
  EXPECT_THAT(agent.err(), HasSubstr("did you mean \"sysfs\"?"));
  EXPECT_TRUE(SysfsBecomes(v1::SOURCE_STATE_DISABLED));
  EXPECT_THAT(agent.err(), Not(HasSubstr("wait for a restart")));

  reload("tenant_rules: [{match: {user: kim}, tenant: vision}]");
  EXPECT_TRUE(SysfsBecomes(v1::SOURCE_STATE_WORKING));
  EXPECT_TRUE(Logs(agent, "wait for a restart"));
  EXPECT_EQ(agent.Stop(), 0);
}

TEST_F(AgentService, CheckConfigFindsWhatWouldStopAStart) {
  EXPECT_EQ(Subprocess(Agent({"--check_config"})).Wait(), 0);
  const std::string typo = dir_.Write("typo.yaml", "disabled_sources: [cqq]");
  const std::pair<std::string, std::string> mistakes[] = {
      {"--config=" + typo, "typo.yaml:1: "},
      {"--aggregator=nowhere", "is not host:port"},
      {"--tls_ca=" + dir_.Path("absent"), "--tls_ca"},
      {"--sources=cqq", "unknown source"},
      {"--once", "give only one of"},
  };
  for (const auto& [flag, advice] : mistakes) {
    Subprocess agent(Agent({"--check_config", flag}));
    EXPECT_EQ(agent.Wait(), 2) << flag;
    EXPECT_THAT(agent.err(), HasSubstr(advice));
  }
}

}  // namespace
}  // namespace rdmascope
