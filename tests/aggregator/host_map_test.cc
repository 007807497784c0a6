#include "aggregator/query/host_map.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "aggregator/query/queries.h"
#include "tests/aggregator/test_fleet.h"

namespace rdmascope {
namespace {

using ::testing::ElementsAre;

class HostMapTest : public testing::Test {
 protected:
  void Run(TestHost& host, int until, const std::string& counter,
           uint64_t rate) {
    for (int t = 0; t <= until; t += 10) {
      fleet_.Send(host.Tick(t, {{{{counter, rate * t}}}}));
    }
  }

  static TestHost InRack(const std::string& name, const std::string& rack) {
    TestHost host(name);
    (*host.host().mutable_labels())["rack"] = rack;
    return host;
  }

  std::vector<std::string> Lines(const std::string& request) {
    std::vector<std::string> lines;
    const auto map = fleet_.Ask(MapHosts, request);
    for (const v1::HostGroup& group : map.groups()) {
      for (const v1::MappedHost& host : group.hosts()) {
        lines.push_back(absl::StrCat(
            group.label_value(), "/", host.name(), host.id().empty() ? "" : "#",
            host.id(), " ",
            host.has_value() ? absl::StrCat(host.value()) : "unknown",
            host.state() == v1::HOST_STATE_SILENT ? " silent" : "",
            host.blind() ? " blind" : ""));
      }
    }
    return lines;
  }

  TestFleet fleet_;
};

TEST_F(HostMapTest, TellsQuietFromSilentBlindAndWithoutTheSignal) {
  TestHost busy = InRack("busy", "r2");
  TestHost quiet = InRack("quiet", "r1");
  TestHost silent = InRack("gone", "r1");
  TestHost blind = InRack("blind", "r2");
  v1::SourceStatus& source = *blind.schema().add_sources();
  source.set_source("sysfs");
  source.set_state(v1::SOURCE_STATE_UNAVAILABLE);
  source.add_scopes("port");
  TestHost efa("efa", "efa");
  Run(silent, 60, "np_cnp_sent", 3);
  Run(busy, 200, "np_cnp_sent", 7);
  Run(quiet, 200, "np_cnp_sent", 0);
  Run(efa, 200, "tx_bytes", 5);
  fleet_.Send(blind.Tick(200, {}));

  EXPECT_THAT(Lines("signal: 'cnp_sent' label: 'rack'"),
              ElementsAre("/efa unknown", "r1/gone 3 silent", "r1/quiet 0",
                          "r2/blind unknown blind", "r2/busy 7"));
  const auto map = fleet_.Ask(MapHosts, "signal: 'cnp_sent'");
  EXPECT_EQ(map.groups_size(), 1);
  EXPECT_EQ(map.unit(), "packets/s");
  EXPECT_THAT(map.label_names(), ElementsAre("rack"));
  EXPECT_EQ(map.coverage().hosts_silent(), 1);
  EXPECT_EQ(map.coverage().hosts_blind(), 1);
}

TEST_F(HostMapTest, NamesakesGetTheirIds) {
  TestHost first("i-1");
  TestHost second("i-2");
  first.host().set_name("node");
  second.host().set_name("node");
  Run(first, 60, "np_cnp_sent", 1);
  Run(second, 60, "np_cnp_sent", 2);
  EXPECT_THAT(Lines("signal: 'cnp_sent'"),
              ElementsAre("/node#i-1 1", "/node#i-2 2"));
}

TEST_F(HostMapTest, AHostHasTheStateOfItsWorstPort) {
  TestHost host("a");
  host.device().add_ports()->set_number(2);
  fleet_.Send(host.Tick(
      10, {{{{"state", 4}}, "status", 1}, {{{"state", 1}}, "status", 2}}));
  EXPECT_THAT(Lines("signal: 'port_state'"), ElementsAre("/a 1"));
}

TEST_F(HostMapTest, APortThatIsNoLongerReadMakesItsHostPartial) {
  TestHost host("a");
  host.device().add_ports()->set_number(2);
  fleet_.Send(host.Tick(
      10, {{{{"state", 4}}, "status", 1}, {{{"state", 4}}, "status", 2}}));
  for (int t = 20; t <= 120; t += 10) {
    fleet_.Send(host.Tick(t, {{{{"state", 4}}, "status", 1}}));
  }
  const auto map = fleet_.Ask(MapHosts, "signal: 'port_state'");
  EXPECT_EQ(map.groups(0).hosts(0).value(), 4);
  EXPECT_TRUE(map.groups(0).hosts(0).partial());
}

TEST_F(HostMapTest, AHostsCountersHaveTheirMeanings) {
  TestHost host("a");
  fleet_.Send(host.Tick(10, {{{{"novel", 1}, {"rx_read_requests", 1}}}}));
  const auto answer = fleet_.Ask(GetHost, "host: 'a'");
  std::vector<std::string> meanings;
  for (const v1::CounterValue& counter : answer.counters()) {
    meanings.push_back(counter.description());
  }
  EXPECT_THAT(meanings, ElementsAre("", "RDMA reads that peers asked for."));
}

}  // namespace
}  // namespace rdmascope
