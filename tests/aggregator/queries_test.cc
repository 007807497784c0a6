// Hosts, groups, resources, coverage, paging and bad requests.

#include "aggregator/query/queries.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "aggregator/diagnosis/findings.h"
#include "tests/aggregator/test_fleet.h"

namespace rdmascope {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

using Values = std::map<std::string, double>;

std::string Name(const google::protobuf::Map<std::string, std::string>& group) {
  return absl::StrJoin(
      std::map<std::string, std::string>(group.begin(), group.end()), " ",
      absl::PairFormatter("="));
}

class QueriesTest : public testing::Test {
 protected:
  // One CNP a second, times `rate`.
  void Run(TestHost& host, int from, int to, uint64_t rate = 1,
           const std::vector<TestOwner>& owners = {}) {
    for (int t = from; t <= to; t += 10) {
      fleet_.Send(host.Tick(t, {{{{"np_cnp_sent", rate * t}}}}, owners));
    }
  }

  void SayFarewell(TestHost& host, int time, v1::Farewell farewell) {
    TestTick tick = host.Tick(time, {});
    tick.batch.set_farewell(farewell);
    fleet_.Send(tick);
  }

  Values Increases(const std::string& request) {
    Values values;
    const auto rank =
        fleet_.Ask(Rank, "signal: 'cnp_sent' function: 'increase' " + request);
    for (const auto& entry : rank.entries()) {
      values[Name(entry.group())] = entry.value();
    }
    return values;
  }

  std::map<std::string, v1::HostState> States(const std::string& request = "") {
    std::map<std::string, v1::HostState> states;
    const auto hosts = fleet_.Ask(ListHosts, request);
    for (const auto& host : hosts.hosts())
      states[host.host().id()] = host.state();
    return states;
  }

  v1::Coverage CoverageOf(const std::string& request) {
    return fleet_.Ask(Rank, request).coverage();
  }

  TestFleet fleet_;
  TestHost a_{"a"};
  TestHost b_{"b"};
};

TEST_F(QueriesTest, RankOrdersAndLimits) {
  TestHost c("c");
  Run(a_, 0, 60, 2);
  Run(b_, 0, 60, 9);
  Run(c, 0, 60, 0);
  auto rank = fleet_.Ask(Rank, "signal: 'cnp_sent' limit: 2");
  ASSERT_EQ(rank.entries_size(), 2);
  EXPECT_EQ(Name(rank.entries(0).group()), "device=dev0 host=b port=1");
  EXPECT_EQ(rank.entries(0).value(), 9);
  EXPECT_EQ(rank.entries(1).value(), 2);
  EXPECT_EQ(rank.groups_ranked(), 3);
  EXPECT_EQ(rank.coverage().summary(), "3 of 3 hosts reported.");
  EXPECT_TRUE(rank.coverage().complete());

  rank = fleet_.Ask(Rank, "signal: 'cnp_sent' ascending: true");
  EXPECT_EQ(rank.entries(0).group().at("host"), "c");
  EXPECT_TRUE(rank.entries(0).has_value());
}

TEST_F(QueriesTest, FiltersNarrowBothTheAnswerAndItsCoverage) {
  b_.device().set_driver("bnxt_re");
  b_.device().set_name("other");
  (*b_.host().mutable_labels())["rack"] = "r2";
  Run(a_, 0, 60);
  for (uint64_t t : {0, 10})
    fleet_.Send(b_.Tick(t + 50, {{{{"np_cnp_pkts", t}}}}));
  for (const char* filter :
       {"hosts: 'b'", "devices: 'other'", "drivers: 'bnxt_re'",
        "labels { key: 'rack' value: 'r2' }"}) {
    const std::string request = absl::StrCat("filter {", filter, "}");
    EXPECT_EQ(Increases(request + "group_by: 'driver'"),
              (Values{{"driver=bnxt_re", 10}}));
    EXPECT_EQ(CoverageOf(request + "signal: 'cnp_sent'").hosts_asked(), 1);
  }
  EXPECT_THAT(Increases("filter { ports: 2 }"), IsEmpty());
  EXPECT_THAT(CoverageOf("signal: 'cnp_sent' filter { hosts: ['a', 'typo'] }")
                  .warnings(),
              ElementsAre(HasSubstr("\"typo\" was not seen")));
}

TEST_F(QueriesTest, LabelsAreAsTheyWereAndADeviceSurvivesARename) {
  (*a_.host().mutable_labels())["rack"] = "old";
  Run(a_, 0, 100);
  (*a_.host().mutable_labels())["rack"] = "new";
  a_.device().set_name("renamed");
  Run(a_, 110, 130);
  EXPECT_EQ(Increases("group_by: 'label:rack'"),
            (Values{{"label:rack=old", 100}, {"label:rack=new", 30}}));
  EXPECT_EQ(Increases("group_by: 'device' filter { devices: 'dev0' }"),
            (Values{{"device=renamed", 130}}));
  EXPECT_EQ(Increases("group_by: 'device'" + Between(0, 50)),
            (Values{{"device=dev0", 50}}));
}

TEST_F(QueriesTest, AReusedNameIsTwoHosts) {
  a_.host().set_name("node");
  b_.host().set_name("node");
  Run(a_, 0, 50, 1);
  Run(b_, 100, 150, 2);
  EXPECT_EQ(
      Increases("group_by: 'host'"),
      (Values{{"host=node host_id=a", 50}, {"host=node host_id=b", 100}}));
  const auto id_of = [&](const std::string& request) {
    return fleet_.Ask(GetHost, request).summary().host().id();
  };
  EXPECT_EQ(id_of("host: 'node'"), "b");
  EXPECT_EQ(id_of("host: 'node'" + Between(0, 60)), "a");
  EXPECT_EQ(id_of("host: 'a'"), "a");
  EXPECT_THAT(fleet_.Try(GetHost, "host: 'nod'").status(),
              IsError(absl::StatusCode::kNotFound, "\"nod\""));
}

TEST_F(QueriesTest, APortGoesWholeToThoseWhoWereUsingIt) {
  const TestOwner core{"(kernel)", {{"qp", 1}}, 0, "ib_core"};
  const TestOwner red{"red", {{"qp", 1}}, 1, "train"};
  const TestOwner red_gone{"red", {{"qp", 0}}, 1, "train"};
  const TestOwner blue{"blue", {{"qp", 2}}, 2};
  Run(a_, 0, 10, 1, {core});
  Run(a_, 20, 40, 1, {core, red});
  Run(a_, 50, 100, 1, {core, red, blue});
  Run(a_, 110, 120, 1, {core, red_gone, blue});
  Run(b_, 0, 120, 2);
  EXPECT_EQ(Increases("group_by: 'tenant'"),
            (Values{{"", 10},
                    {"tenant=red", 30},
                    {"tenant=blue,red", 60},
                    {"tenant=blue", 20},
                    {"tenant=(unknown)", 240}}));
  EXPECT_EQ(Increases("group_by: 'host' filter { jobs: 'train' }"),
            (Values{{"host=a", 90}}));
  EXPECT_EQ(States("filter { tenants: 'red' }").size(), 1);

  double sum = 0;
  const auto rates = fleet_.Ask(Rank, "signal: 'cnp_sent' group_by: 'tenant'");
  for (const auto& entry : rates.entries()) sum += entry.value();
  EXPECT_DOUBLE_EQ(sum, 3);
}

TEST_F(QueriesTest, AHostWideTenantOwnsItsPorts) {
  a_.host().set_tenant("acme");
  Run(a_, 0, 50);
  EXPECT_EQ(Increases("group_by: 'tenant'"), (Values{{"tenant=acme", 50}}));
}

TEST_F(QueriesTest, HostStatesFollowFarewellsAndSilence) {
  TestHost gone("gone");
  TestHost rebooting("rebooting");
  for (TestHost* host : {&a_, &b_, &gone, &rebooting}) Run(*host, 0, 100);
  SayFarewell(gone, 105, v1::FAREWELL_HOST_DEPARTING);
  SayFarewell(rebooting, 105, v1::FAREWELL_HOST_REBOOTING);
  Run(a_, 110, 200);
  using Map = decltype(States());
  const Map at_200 = {{"a", v1::HOST_STATE_ACTIVE},
                      {"b", v1::HOST_STATE_SILENT},
                      {"gone", v1::HOST_STATE_DEPARTED},
                      {"rebooting", v1::HOST_STATE_MAINTENANCE}};
  EXPECT_EQ(States(), at_200);
  EXPECT_EQ(States(Between(0, 50)).at("gone"), v1::HOST_STATE_ACTIVE);

  const v1::Coverage coverage =
      CoverageOf("signal: 'cnp_sent'" + Between(150, 200));
  EXPECT_EQ(coverage.summary(), "1 of 3 hosts reported; 2 silent at the end.");
  EXPECT_EQ(coverage.silent(0).host(), "b");
  EXPECT_EQ(SecondsOf(coverage.silent(0).last_report_time()), 100);

  rebooting.Reboot(90'000);
  Run(rebooting, 90'000, 90'000);
  fleet_.Maintain();
  fleet_.Reopen();
  EXPECT_EQ(States(), (Map{{"rebooting", v1::HOST_STATE_ACTIVE}}));
  EXPECT_EQ(States(Between(0, 200)), at_200);
  EXPECT_EQ(fleet_.Ask(GetHost, "host: 'b'").summary().state(),
            v1::HOST_STATE_RETIRED);
}

TEST_F(QueriesTest, AHostThatLeftAndCameBackWasNotSilentMeanwhile) {
  Run(a_, 0, 100);
  SayFarewell(a_, 105, v1::FAREWELL_HOST_DEPARTING);
  a_.Reboot(2990);
  const TestTick backlog = a_.Tick(3000, {});
  Run(a_, 3010, 3100);
  fleet_.Commit({backlog});
  for (const int now : {3100, 9000}) {
    fleet_.SetNow(now);
    fleet_.Maintain();
    fleet_.Reopen();
    EXPECT_THAT(States(Between(2000, 2500)), IsEmpty());
    EXPECT_TRUE(fleet_.Ask(ListHosts, Between(0, 3100)).coverage().complete());
  }
}

TEST_F(QueriesTest, AMistypedNameIsNoAllClear) {
  Run(a_, 0, 400, 1, {{"red", {{"qp", 1}}, 1, "train"}});
  const auto warnings = [&](auto question, const std::string& request) {
    return absl::StrJoin(fleet_.Ask(question, request).coverage().warnings(),
                         "\n");
  };
  EXPECT_EQ(warnings(FindLeaks, "filter { tenants: 'red' jobs: 'train' }"), "");
  EXPECT_THAT(warnings(FindLeaks, "filter { tenants: 'rde' }"),
              HasSubstr("filter.tenants: \"rde\""));
  EXPECT_THAT(warnings(FindCnpStorms, "filter { jobs: 'tran' }"),
              HasSubstr("filter.jobs: \"tran\""));
  EXPECT_THAT(warnings(Rank, "signal: 'qp' group_by: 'label:rak'"),
              HasSubstr("label:rak"));
  EXPECT_THAT(warnings(Rank, "counter: 'cnp_sent'"),
              HasSubstr("a signal of that name"));
  EXPECT_THAT(warnings(FindLeaks, "window { seconds: 60 }"),
              HasSubstr("too little history"));
}

TEST_F(QueriesTest, CoverageTellsOfLostDevicesClonesAndRefusedHosts) {
  TestHost clone("a");
  clone.Reboot(-5);
  Run(b_, 0, 50);
  b_.schema().clear_devices();
  fleet_.Send(b_.Tick(60, {}));
  Run(a_, 0, 60);
  Run(clone, 5, 60);
  fleet_.Commit({TestHost("ahead").Tick(5000, {})});

  const v1::Coverage coverage = fleet_.Ask(FindCnpStorms).coverage();
  EXPECT_THAT(coverage.gaps(), ElementsAre("b: dev0 is gone"));
  EXPECT_THAT(coverage.warnings(),
              ElementsAre(HasSubstr("\"ahead\" were refused: the host's clock"),
                          HasSubstr("several machines report as host \"a\"")));
  EXPECT_THAT(fleet_.Ask(GetStatus).warnings(),
              ElementsAre(HasSubstr("\"ahead\"")));
  EXPECT_THAT(
      fleet_.Ask(ListHosts, "filter { hosts: 'b' }").coverage().warnings(),
      IsEmpty());
}

TEST_F(QueriesTest, APastProcessCountThatIsNotFromTheWindowsEndSaysSo) {
  for (uint64_t t = 0; t <= 1000; t += 10) {
    fleet_.Send(a_.Tick(t, {}, {{"red", {{"qp", t + 1}}}}));
  }
  EXPECT_TRUE(fleet_.Ask(ListResourceUsage, "group_by: 'process'")
                  .coverage()
                  .complete());
  const auto past =
      fleet_.Ask(ListResourceUsage, "group_by: 'process'" + Between(0, 20));
  EXPECT_EQ(past.usage().at(0).counts().qp(),
            SecondsOf(past.usage(0).read_time()) + 1);
  EXPECT_THAT(past.coverage().warnings(),
              ElementsAre(HasSubstr("earlier read_time")));
}

TEST_F(QueriesTest, CoverageNamesOnlyTheBlindSpotsThatMatter) {
  a_.schema().MergeFrom(ParseProto<v1::Schema>(R"(
    sources { source: "sysfs" state: SOURCE_STATE_DEGRADED scopes: ["port", "counters"]
      problems { device: "dev0" scope: "counters" counter: "VL15_dropped" cause: "EINVAL" } }
    sources { source: "netlink" state: SOURCE_STATE_DISABLED scopes: "port" }
    sources { source: "resources" state: SOURCE_STATE_UNAVAILABLE scopes: "resources"
      problems { cause: "no netlink" } })"));
  Run(a_, 0, 50);
  a_.schema().clear_sources();
  Run(a_, 60, 100);
  EXPECT_TRUE(CoverageOf("signal: 'cnp_sent'").complete());
  EXPECT_TRUE(fleet_.Ask(FindCnpStorms).coverage().complete());

  v1::Coverage coverage = CoverageOf("counter: 'VL15_dropped'");
  ASSERT_EQ(coverage.blind_size(), 1);
  EXPECT_EQ(coverage.blind(0).problem().cause(), "EINVAL");
  EXPECT_EQ(
      CoverageOf("counter: 'VL15_dropped'" + Between(60, 100)).hosts_blind(),
      0);

  coverage = fleet_.Ask(FindLeaks).coverage();
  EXPECT_FALSE(coverage.complete());
  ASSERT_EQ(coverage.blind_size(), 1);
  EXPECT_EQ(coverage.blind(0).problem().cause(), "no netlink");
}

TEST_F(QueriesTest, HiddenAhsBlindOnlyQuestionsAboutAhs) {
  a_.schema().MergeFrom(ParseProto<v1::Schema>(R"(
    sources { source: "resources" state: SOURCE_STATE_DEGRADED scopes: "resources"
      problems { device: "dev0" scope: "resources" counter: "ah" cause: "not visible" } })"));
  Run(a_, 0, 400, 1, {{"red", {{"qp", 1}}}});
  EXPECT_EQ(fleet_.Ask(FindLeaks).coverage().hosts_blind(), 1);
  EXPECT_EQ(CoverageOf("signal: 'ah'").hosts_blind(), 1);
  EXPECT_TRUE(fleet_.Ask(FindLeaks, "types: 'qp'").coverage().complete());
  EXPECT_TRUE(CoverageOf("signal: 'cnp_sent' group_by: 'tenant'").complete());
}

TEST_F(QueriesTest, Case11AMissingCounterIsNotZero) {
  Run(a_, 0, 50);
  const auto rank = fleet_.Ask(Rank, "signal: 'tx_bytes'");
  EXPECT_THAT(rank.entries(), IsEmpty());
  EXPECT_EQ(rank.coverage().hosts_without_signal(), 1);
  EXPECT_FALSE(rank.coverage().complete());
}

TEST_F(QueriesTest, SimulatedHostsAreMarkedInEveryAnswer) {
  a_.host().set_simulated(true);
  Run(a_, 0, 50, 1, {{"red", {{"qp", 1}}}});
  EXPECT_TRUE(fleet_.Ask(Rank, "signal: 'qp'").entries(0).simulated());
  EXPECT_TRUE(fleet_.Ask(QueryRange, "signal: 'qp'").series(0).simulated());
  EXPECT_TRUE(fleet_.Ask(ListResourceUsage).usage(0).simulated());
  EXPECT_EQ(fleet_.Ask(FindLeaks).coverage().hosts_simulated(), 1);
}

TEST_F(QueriesTest, GetHostGivesExactRawValues) {
  fleet_.Send(a_.Tick(0, {{{{"np_cnp_sent", UINT64_MAX - 21}}}}));
  fleet_.Send(a_.Tick(10, {{{{"np_cnp_sent", UINT64_MAX - 1}}}}));
  const v1::CounterValue counter =
      fleet_.Ask(GetHost, "host: 'a'").counters().at(0);
  EXPECT_EQ(counter.counter(), "port/np_cnp_sent");
  EXPECT_EQ(counter.value(), UINT64_MAX - 1);
  EXPECT_EQ(counter.signal(), "cnp_sent");
  EXPECT_EQ(counter.rate(), 2);
}

TEST_F(QueriesTest, ResourceUsageGoesFromTenantDownToProcess) {
  Run(a_, 0, 50, 1,
      {{"red", {{"ah_estimated", 70}, {"qp", 1}}, 11},
       {"red", {{"ah_estimated", 5}, {"qp", 1}}, 12},
       {"blue", {{"ah_estimated", 0}, {"qp", 9}}, 13}});
  Run(a_, 60, 100, 1, {{"red", {{"ah_estimated", 80}, {"qp", 1}}, 11}});
  Run(b_, 0, 100, 1, {{"red", {{"qp", 4}}, 11}});
  const auto rows = [&](const std::string& request) {
    std::vector<std::string> lines;
    const auto response = fleet_.Ask(ListResourceUsage, request);
    for (const auto& row : response.usage()) {
      lines.push_back(absl::StrCat(
          Name(row.group()), " ", row.process().pid(),
          " ah=", row.counts().has_ah() ? absl::StrCat(row.counts().ah()) : "?",
          " qp=", row.counts().qp()));
    }
    return lines;
  };
  EXPECT_THAT(rows(""), ElementsAre("tenant=red 0 ah=80 qp=5"));
  const v1::ResourceUsage red = fleet_.Ask(ListResourceUsage).usage(0);
  EXPECT_EQ(red.counts().ah_method(), v1::AH_METHOD_ESTIMATED);
  EXPECT_THAT(red.incomplete_types(), testing::Contains("ah"));

  for (const bool sealed : {false, true}) {
    SCOPED_TRACE(sealed);
    EXPECT_THAT(
        rows("order_by: 'qp'" + Between(0, 55)),
        ElementsAre("tenant=blue 0 ah=0 qp=9", "tenant=red 0 ah=75 qp=6"));
    EXPECT_THAT(
        rows("group_by: 'process' filter { tenants: 'red' }" + Between(0, 35)),
        ElementsAre("host=a 11 ah=70 qp=1", "host=a 12 ah=5 qp=1",
                    "host=b 11 ah=? qp=4"));
    fleet_.SetNow(9000);
    fleet_.Maintain();
  }
  EXPECT_THAT(rows("window { seconds: 9000 }"), IsEmpty());
}

TEST_F(QueriesTest, ObjectsDoNotOutliveTheirHost) {
  Run(a_, 0, 50, 1, {{"red", {{"qp", 1}}}});
  Run(b_, 0, 50, 1, {{"blue", {{"qp", 1}}}});
  SayFarewell(a_, 55, v1::FAREWELL_HOST_DEPARTING);
  b_.Reboot(55);
  Run(b_, 60, 60);
  EXPECT_THAT(fleet_.Ask(ListResourceUsage).usage(), IsEmpty());
}

TEST_F(QueriesTest, PagesKeepTheirWindowAndSkipNothingWhileHostsArrive) {
  for (const char* name : {"h1", "h3", "h5", "h7", "h9"}) {
    fleet_.Send(TestHost(name).Tick(0, {}));
  }
  std::vector<std::string> names;
  std::string token;
  do {
    const auto page =
        fleet_.Ask(ListHosts, "page_size: 2 page_token: '" + token + "'");
    EXPECT_EQ(SecondsOf(page.coverage().end_time()), 0);
    for (const auto& host : page.hosts()) names.push_back(host.host().name());
    token = page.next_page_token();
    if (names.size() == 2) {
      fleet_.Send(TestHost("h0").Tick(0, {}));
      fleet_.SetNow(5000);
      EXPECT_THAT(fleet_
                      .Try(ListHosts,
                           "filter { hosts: 'h9' } page_token: '" + token + "'")
                      .status(),
                  IsError(absl::StatusCode::kInvalidArgument, "page_token: "));
    }
  } while (!token.empty());
  EXPECT_THAT(names, ElementsAre("h1", "h3", "h5", "h7", "h9"));
}

TEST_F(QueriesTest, ABadRequestNamesTheFieldAndWhatIsValid) {
  fleet_.Send(
      a_.Tick(0, {{{{"req", 1}}, "cm_tx_msgs"}, {{{"req", 1}}, "cm_rx_msgs"}}));
  const auto expect = [&](auto question, const std::string& request,
                          const std::string& message) {
    EXPECT_THAT(fleet_.Try(question, request).status(),
                IsError(absl::StatusCode::kInvalidArgument, message));
  };
  expect(Rank, "", "signal: give either a signal");
  expect(Rank, "signal: 'tx_byte'", "did you mean \"tx_bytes\"?");
  expect(Rank, "counter: 'req'", "\"cm_rx_msgs/req\" or \"cm_tx_msgs/req\"");
  expect(Rank, "counter: 'port/'", "counter: must be NAME or SCOPE/NAME");
  expect(Rank, "signal: 'ah' function: 'rate'", "valid: gauge");
  expect(Rank, "signal: 'ah' function: 'sum'", "valid: rate, increase, gauge");
  expect(Rank, "signal: 'ah' group_by: 'rack'", "such as label:rack");
  expect(Rank, "signal: 'ah' limit: -1", "limit: is -1");
  expect(QueryRange, "signal: 'ah' step { nanos: 1000000 }",
         "use \"1s\" or more");
  expect(QueryRange, "signal: 'ah' step {}", "step: is 0");
  expect(ListHosts, "window { seconds: -5 }", "window: is -5s");
  expect(ListHosts, "window { seconds: 5 }" + Between(-9, 0), "at most two");
  expect(ListHosts, Between(-5, -9), "end_time: must be after start_time");
  expect(ListHosts, Between(5, 9),
         "start_time: the window must start in the past");
  expect(ListHosts, "end_time { seconds: -1 }",
         "end_time: must be a time since 1970");
  expect(ListHosts, "page_size: -1", "page_size: is -1");
  expect(ListHosts, "page_token: 'junk'", "page_token: must be");
  expect(GetHost, "", "host: give a name or id");
  expect(ListResourceUsage, "order_by: 'ahs'", "order_by: unknown type");
  expect(FindLeaks, "types: 'srq'", "valid: ah, qp, mr, cq, pd");
  expect(FindLeaks, "min_duration { seconds: 9999 }", "longer than the window");
  expect(FindCnpStorms, "min_rate: -1", "min_rate: must be");
}

TEST_F(QueriesTest, ACancelledQuestionStops) {
  Run(a_, 0, 10);
  fleet_.Commit();
  EXPECT_THAT(ListHosts({fleet_.store(), fleet_.now(), [] { return true; }}, {})
                  .status(),
              IsError(absl::StatusCode::kCancelled, "gone"));
}

}  // namespace
}  // namespace rdmascope
