// The agent's /metrics.

#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/metrics/page.h"
#include "re2/re2.h"
#include "tests/agent/snapshots.h"
#include "tests/export/real_store.h"
#include "tests/support/environment.h"
#include "tests/support/http.h"

namespace rdmascope {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

constexpr auto kUnavailable = absl::StatusCode::kUnavailable;

Snapshot TickAt(int seconds, bool census, uint64_t incarnation = 1) {
  Snapshot snapshot{.time = absl::FromUnixSeconds(seconds),
                    .monotonic_time = absl::Seconds(seconds)};
  DeviceSnapshot& device = snapshot.devices.emplace_back();
  device.device = ParseProto<v1::Device>("id: 'p' name: 'd' driver: 'mlx5'");
  device.device.set_incarnation(incarnation);
  device.readings.push_back(MakeReading(1, "port", {{"np_cnp_sent", 7}}));
  if (census) {
    const auto taken =
        MakeCensus("qp: 3", {{R"(pid: 1 tenant: "a\"\\")", "qp: 3"}});
    taken->monotonic_time = snapshot.monotonic_time;
    device.resources = taken;
  }
  return snapshot;
}

class AgentPage : public testing::Test {
 protected:
  bool ShowsObjects(const Snapshot& snapshot) {
    page_.Publish(snapshot);
    return absl::StrContains(Must(page_.Text(snapshot.monotonic_time)),
                             "rdma_resources{");
  }

  MetricsPage page_{
      {.tick_lasts = absl::Seconds(30), .census_lasts = absl::Seconds(60)}};
};

TEST_F(AgentPage, PassesPromtool) {
  REQUIRE_OR_SKIP(IsOnPath("promtool"), "promtool");
  page_.Publish(TickAt(100, /*census=*/true));
  const std::string text = Must(page_.Text(absl::Seconds(100)));
  EXPECT_THAT(text, HasSubstr(R"(
rdma_resources{device="d",tenant="a\"\\",type="qp"} 3
)"));
  EXPECT_EQ(PromtoolComplaints(text), "");
  EXPECT_THAT(PromtoolComplaints(text + "no_help 1\n"), HasSubstr("no_help"));
}

TEST_F(AgentPage, OldCountersAreNotServed) {
  EXPECT_THAT(page_.Text(absl::Seconds(1)).status(),
              IsError(kUnavailable, "not been read yet"));
  page_.Publish(TickAt(100, /*census=*/false));
  EXPECT_THAT(Must(page_.Text(absl::Seconds(130))),
              HasSubstr("rdma_cnp_sent_total{device=\"d\",port=\"1\"} 7\n"));
  EXPECT_THAT(page_.Text(absl::Seconds(131)).status(),
              IsError(kUnavailable, "for over 30s"));
}

TEST_F(AgentPage, ACensusStandsUntilItIsOldOrItsDeviceIsNew) {
  EXPECT_TRUE(ShowsObjects(TickAt(100, true)));
  EXPECT_TRUE(ShowsObjects(TickAt(130, false)));
  EXPECT_TRUE(ShowsObjects(TickAt(160, false)));
  EXPECT_FALSE(ShowsObjects(TickAt(170, false)));
  EXPECT_TRUE(ShowsObjects(TickAt(180, true)));
  EXPECT_FALSE(ShowsObjects(TickAt(190, false, /*incarnation=*/2)));
}

class AgentEndpoint : public testing::Test {
 protected:
  AgentEndpoint() { WriteXmitData("1000\n"); }

  void WriteXmitData(const std::string& text) const {
    tree_.Write("class/infiniband/mlx5_0/ports/1/counters/port_xmit_data",
                text);
  }

  void Start(std::vector<std::string> flags) {
    flags.insert(flags.begin(),
                 {ProgramPath("rdmascope-agent"), "--host=h1",
                  "--sysfs_root=" + tree_.path(), "--sources=sysfs",
                  "--interval=100ms", "--flush_timeout=100ms"});
    agent_ = std::make_unique<Subprocess>(flags);
  }

  int StartServing() {
    Start({"--aggregator=", "--metrics_listen=0"});
    int port = 0;
    EXPECT_TRUE(Eventually([&] {
      return RE2::PartialMatch(
          agent_->err(), R"(serving http://127\.0\.0\.1:(\d+)/metrics)", &port);
    })) << agent_->err();
    return port;
  }

  std::vector<std::string> Threads() const {
    std::vector<std::string> names;
    for (const auto& task : std::filesystem::directory_iterator(
             absl::StrCat("/proc/", agent_->pid(), "/task"))) {
      names.push_back(FileContent(task.path() / "comm"));
    }
    return names;
  }

  TempDir tree_;
  std::unique_ptr<Subprocess> agent_;
};

TEST_F(AgentEndpoint, FollowsTheCountersWithNoAggregator) {
  REQUIRE_OR_SKIP(IsOnPath("promtool"), "promtool");
  const int port = StartServing();
  std::string text;
  const auto shows = [&](int bytes) {
    return Eventually([&] {
      text = HttpGet(port, "/metrics");
      return absl::StrContains(
          text,
          absl::StrCat(R"(rdma_tx_bytes_total{device="mlx5_0",port="1"} )",
                       bytes, "\n"));
    });
  };
  ASSERT_TRUE(shows(4000)) << text;
  WriteXmitData("2000\n");
  ASSERT_TRUE(shows(8000)) << text;
  EXPECT_EQ(PromtoolComplaints(text), "");
  EXPECT_THAT(Threads(), Contains("metrics\n"));
  EXPECT_EQ(agent_->Stop(), 0);
}

TEST_F(AgentEndpoint, RefusesAllElse) {
  REQUIRE_OR_SKIP(IsOnPath("curl"), "curl");
  const std::string url = absl::StrCat("http://127.0.0.1:", StartServing());
  const auto status = [](std::vector<std::string> argv) {
    argv.insert(argv.begin(), {"curl", "-si", "--noproxy", "*"});
    Subprocess curl(argv);
    EXPECT_EQ(curl.Wait(), 0);
    return curl.out().substr(0, 12);
  };
  EXPECT_EQ(status({url + "/"}), "HTTP/1.1 404");
  EXPECT_EQ(status({"-XPOST", url + "/metrics"}), "HTTP/1.1 405");
  EXPECT_EQ(status({"-dbody", url + "/metrics"}), "HTTP/1.1 400");
  EXPECT_EQ(status({"-HHost: other.test", url + "/metrics"}), "HTTP/1.1 403");
}

TEST_F(AgentEndpoint, NeedsNoAggregatorToPassTheCheckOfItsFlags) {
  Start({"--aggregator=", "--metrics_listen=0", "--check_config"});
  EXPECT_EQ(agent_->Wait(), 0) << agent_->err();
}

TEST_F(AgentEndpoint, IsOffByDefault) {
  Start({"--aggregator=127.0.0.1:27599"});
  ASSERT_TRUE(Eventually(
      [&] { return absl::StrContains(agent_->err(), "reports host h1"); }));
  EXPECT_THAT(agent_->err(), Not(HasSubstr("serving")));
  EXPECT_THAT(Threads(), Not(Contains("metrics\n")));
}

TEST_F(AgentEndpoint, ABadAddressIsNamed) {
  const std::string taken = absl::StrCat("127.0.0.1:", StartServing());
  const std::unique_ptr<Subprocess> first = std::move(agent_);
  const std::pair<std::string, std::string> mistakes[] = {
      {"0.0.0.0:0", "give --insecure"},
      {"http", "is not HOST:PORT"},
      {taken, "Address already in use"}};
  for (const auto& [address, advice] : mistakes) {
    Start({"--aggregator=", "--metrics_listen=" + address});
    EXPECT_NE(agent_->Wait(), 0);
    EXPECT_THAT(agent_->err(), testing::AllOf(HasSubstr("--metrics_listen: "),
                                              HasSubstr(advice)));
  }
  Start({"--once", "--metrics_listen=0"});
  EXPECT_EQ(agent_->Wait(), 2);
}

}  // namespace
}  // namespace rdmascope
