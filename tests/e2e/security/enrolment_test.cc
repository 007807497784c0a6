// Agents that start with nothing but a join token.

#include <unistd.h>

#include <set>

#include "common/small_file.h"
#include "tests/e2e/security/secured_fleet.h"

namespace rdmascope {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

class EnrollingAgentTest : public SecuredFleet {
 protected:
  Words Template() const {
    return {"--tls_ca=" + ca_.ca_file(), "--join_token_file=" + join_.file};
  }

  static std::string KeyIdOf(Subprocess& agent) {
    const std::string marker = "key id is ";
    EXPECT_TRUE(Logs(agent, marker));
    return agent.err().substr(agent.err().find(marker) + marker.size(), 64);
  }

  fs::path KeyIn(const std::string& state) const {
    return *fs::directory_iterator(dir_.Path(state + "/enrolment"));
  }
};

TEST_F(EnrollingAgentTest, EnrolsWithEachAggregatorAsItComesUp) {
  RunningAggregator first(server_.Flags() + ConfigFlag());
  RunningAggregator second(server_.Flags() + ConfigFlag());
  second.process().Stop();
  const std::string both = first.address() + "," + second.address();
  auto agent = Agent(both, "h", Template(), "state");
  ASSERT_TRUE(Eventually([&] { return Lists(first, "h"); })) << agent->err();
  EXPECT_TRUE(Logs(*agent, "not enrolled: "));
  EXPECT_EQ(fs::status(KeyIn("state")).permissions(), fs::perms(0600));
  const std::string key_id = KeyIdOf(*agent);
  std::string logs = agent->err();

  // Both sides crash, and the other aggregator takes over.
  first.process().Stop(SIGKILL);
  agent->Stop(SIGKILL);
  second.Start();
  agent = Agent(both, "h", Template(), "state");
  ASSERT_TRUE(Eventually([&] { return Lists(second, "h"); })) << agent->err();

  // An enrolled host needs no token any more.
  fs::remove(join_.file);
  logs += agent->err() + first.process().err();
  agent.reset();
  first.Start();
  agent = Agent(both, "h", Template(), "state");
  EXPECT_TRUE(Logs(*agent, ": connected", 2));
  for (RunningAggregator* aggregator : {&first, &second}) {
    const std::string listed = Ask(*aggregator, As(admin_), "ListEnrolments");
    EXPECT_THAT(listed, HasSubstr(key_id));
    logs += listed + aggregator->process().err();
  }
  ExpectNoSecret(logs + agent->err(), {FileContent(KeyIn("state"))});
  EXPECT_TRUE(
      Logs(*Agent(both, "new", Template()), "--join_token_file: cannot"));
}

TEST_F(EnrollingAgentTest, SpoolsUntilItHasACertificate) {
  Configure("", admin_.entry);
  RunningAggregator aggregator(server_.Flags() + ConfigFlag());
  const auto set = [&](const std::string& value) {
    dir_.Write("sys/class/infiniband/nic0/ports/1/counters/symbol_error",
               value);
  };
  // No run but the first sees the low value, and that one is never let in.
  set("100");
  auto agent = Agent(aggregator.address(), "h", Template(), "state");
  ASSERT_TRUE(Logs(*agent, "not in the aggregator's config"));
  agent->Stop();
  set("142");
  Configure("");
  kill(aggregator.process().pid(), SIGHUP);
  ASSERT_TRUE(Logs(aggregator.process(), "reloaded"));
  agent = Agent(aggregator.address(), "h", Template(), "state");
  std::string answer;
  EXPECT_TRUE(Eventually([&] {
    answer = Ask(aggregator, As(admin_), "Rank",
                 R"({"counter": "symbol_error", "function": "increase"})");
    return absl::StrContains(answer, "\"value\": 42");
  })) << answer
      << agent->err();
}

TEST_F(EnrollingAgentTest, ACloneIsItsOwnHostAndAWipedOneNeedsAnAdmin) {
  RunningAggregator aggregator(server_.Flags() + ConfigFlag());
  const auto original = Agent(aggregator.address(), "h", Template(), "state");
  ASSERT_TRUE(Logs(*original, ": connected"));
  fs::create_directory(dir_.Path("clone"));
  fs::copy(dir_.Path("state/enrolment"), dir_.Path("clone/enrolment"));
  const auto clone = Agent(aggregator.address(), "h2", Template(), "clone");
  const auto wiped = Agent(aggregator.address(), "h", Template());
  EXPECT_TRUE(Logs(*clone, ": connected"));
  EXPECT_NE(KeyIdOf(*clone), KeyIdOf(*original));

  ASSERT_TRUE(Logs(*wiped, "is enrolled with another key"));
  EXPECT_THAT(wiped->err(), Not(HasSubstr(": connected")));
  EXPECT_THAT(Ask(aggregator, As(admin_), "GetStatus"),
              HasSubstr("claimed by other keys"));
  EXPECT_THAT(Ask(aggregator, As(admin_), "ForgetEnrolment",
                  absl::StrCat(R"({"host_id": "h", "successor_key_id": ")",
                               KeyIdOf(*wiped), "\"}")),
              HasSubstr(KeyIdOf(*original)));
  EXPECT_TRUE(Logs(*wiped, ": connected"));
  EXPECT_TRUE(Logs(*original, "no longer enrolled"));
}

TEST_F(EnrollingAgentTest, RenewsUnasked) {
  Configure("enrolment: {lifetime: 4s}");
  RunningAggregator aggregator(server_.Flags() + ConfigFlag());
  const auto agent = Agent(aggregator.address(), "h", Template());
  ASSERT_TRUE(Logs(*agent, ": connected", 2));
  const std::string log = agent->err();
  EXPECT_LT(log.find("renewed the certificate"), log.rfind(": connected"))
      << log;
}

TEST_F(EnrollingAgentTest, OnlyGrpcsTimersMayBeLate) {
  REQUIRE_OR_SKIP(geteuid() == 0, "root");
  RunningAggregator aggregator(server_.Flags() + ConfigFlag());
  const auto agent = Agent(aggregator.address(), "h", Template());
  ASSERT_TRUE(Logs(*agent, ": connected"));
  const auto threads = [&](bool late) {
    std::set<std::string> names;
    for (const auto& task : fs::directory_iterator(
             absl::StrCat("/proc/", agent->pid(), "/task"))) {
      const fs::path thread = "/proc" / task.path().filename();
      const std::string slack = ReadTrimmedOrEmpty(thread / "timerslack_ns");
      if (!slack.empty() && (slack == "1000000000") == late) {
        names.insert(ReadTrimmedOrEmpty(thread / "comm"));
      }
    }
    return names;
  };
  EXPECT_THAT(threads(/*late=*/true), Contains("grpc_global_tim"));
  EXPECT_THAT(threads(/*late=*/false), Not(Contains("grpc_global_tim")));
  for (const char* own : {"rdmascope-agent", "spool", "nic0"}) {
    EXPECT_THAT(threads(/*late=*/false), Contains(own));
    // A new thread of gRPC's has its maker's name for a moment.
    EXPECT_TRUE(Eventually([&] {
      return !threads(/*late=*/true).contains(own);
    })) << own;
  }
}

}  // namespace
}  // namespace rdmascope
