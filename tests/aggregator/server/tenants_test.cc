// What the tenant "red" is told. tests/e2e/access_walk_test.cc checks that it
// is told no other's name; these check the numbers.

#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "aggregator/alerts/silences.h"
#include "aggregator/diagnosis/diagnose.h"
#include "aggregator/diagnosis/findings.h"
#include "aggregator/diagnosis/rules.h"
#include "aggregator/incidents/incident_log.h"
#include "aggregator/query/queries.h"
#include "aggregator/query/trace_summary.h"
#include "aggregator/server/incident_queries.h"
#include "tests/aggregator/test_fleet.h"

namespace rdmascope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

template <typename Request, typename Response>
absl::StatusOr<Response> TryAsRed(
    TestFleet& fleet,
    absl::StatusOr<Response> (*question)(const QueryContext&, const Request&),
    const std::string& request) {
  fleet.Commit();
  return question({fleet.store(), fleet.now(), nullptr, "red"},
                  ParseProto<Request>(request));
}

template <typename Question>
auto AsRed(TestFleet& fleet, Question question, const std::string& request) {
  return Must(TryAsRed(fleet, question, request));
}

constexpr char kCnps[] = "signal: 'cnp_sent' function: 'increase' ";

std::vector<TestSet> Healthy(uint64_t cnps) {
  return {{{{"np_cnp_sent", cnps}, {"local_ack_timeout_err", 0}}},
          {{{"state", 4}}, "status"},
          {{{"rx_prio3_pause", 0}}, "ethtool"}};
}

// Red's own part comes from `seed`, and everything else from `others_seed`.
// Returns the CNPs between two readings at both of which red held a QP.
uint64_t MakeWorld(TestFleet& fleet, int seed, int others_seed) {
  std::mt19937 own(seed);
  std::mt19937 others(others_seed);
  uint64_t reds_cnps = 0;
  for (const char* name : {"a", "b", "others"}) {
    TestHost host(name);
    (*host.device().mutable_limits())["ah"] = 100'000;
    bool there = false;
    uint64_t cnps = 0;
    for (uint64_t t = 3000; t <= 4200; t += 10) {
      const bool was = there;
      there = name[0] != 'o' && there != (own() % 30 == 0);
      const uint64_t more = there && was ? own() % 50 : others() % 900'000;
      cnps += more;
      reds_cnps += there && was ? more : 0;
      std::vector<TestOwner> owners = {
          {absl::StrCat("t", others() % 3),
           {{"qp", others() % 3}, {"ah_exact", others() % 999}},
           7,
           "theirs"}};
      if (there)
        owners.push_back({"red", {{"qp", 2}, {"ah_exact", t}}, 1, "ours"});
      std::vector<TestSet> sets = Healthy(cnps);
      sets.push_back({.counters = {{"creates", t * others_seed}},
                      .scope = "ah_calls",
                      .port = 0,
                      .tenant = "t0",
                      .start = 2995});
      fleet.Send(host.Tick(t, sets, owners));
    }
  }
  return reds_cnps;
}

TEST(TenantsTest, AnswersAreRightAndDoNotDependOnWhatOthersDid) {
  for (int seed = 1; seed <= 4; ++seed) {
    SCOPED_TRACE(seed);
    TestFleet one;
    TestFleet other;
    const uint64_t cnps = MakeWorld(one, seed, 1);
    MakeWorld(other, seed, 2);
    other.Maintain();
    const std::string all = Between(2990, 4200);
    const auto total = AsRed(one, Rank, kCnps + all + "group_by: 'tenant'");
    ASSERT_EQ(total.entries_size(), 1);
    EXPECT_EQ(total.entries(0).group().at("tenant"), "red");
    EXPECT_EQ(total.entries(0).value(), cnps);
    EXPECT_TRUE(total.coverage().complete()) << total.DebugString();

    for (const std::string& window :
         {all, Between(3300, 3555), Between(3900, 4000)}) {
      const auto same = [&](auto question, const std::string& request) {
        EXPECT_EQ(AsRed(one, question, request + window).DebugString(),
                  AsRed(other, question, request + window).DebugString());
      };
      same(ListHosts, "page_size: 1");
      same(QueryRange, kCnps);
      same(QueryRange, "signal: 'cnp_sent' group_by: ['tenant', 'job']");
      same(QueryRange, "signal: 'ah' group_by: 'fleet'");
      same(Rank, "counter: 'device_resources/ah_exact'");
      same(ListResourceUsage, "group_by: ['process', 'device']");
      same(FindLeaks, "min_duration { seconds: 80 }");
      same(FindCnpStorms, "min_rate: 3");
      same(GetTraceSummary, "");
    }
  }
}

class TenantTest : public testing::Test {
 protected:
  TenantTest() {
    host_.device().mutable_ports(0)->set_link_layer("Ethernet");
    host_.Reboot(-60);
  }

  void Run(const std::string& tenant, uint64_t from, uint64_t to) {
    for (uint64_t t = from; t <= to; t += 10) {
      fleet_.Send(host_.Tick(t, Healthy(t),
                             {{tenant, {{"qp", 4}}, 1, tenant + "job"}}));
    }
  }

  // It began at 300, and ended at 600.
  void Record(const std::string& fields, const std::string& finding) {
    const std::string times =
        absl::StrFormat("onset_time { seconds: %d } end_time { seconds: %d } ",
                        MsAt(300) / 1000, MsAt(600) / 1000);
    ASSERT_OK(log_->Record({ParseProto<v1::Incident>(absl::StrFormat(
        R"(%1$s %2$s state: INCIDENT_STATE_CLEARED severity: SEVERITY_WARNING
           hosts: "a" open_time { seconds: %3$d } clear_time { seconds: %4$d }
           findings { host: "a" host_id: "a" device: "dev0" %2$s
                      severity: SEVERITY_WARNING %5$s })",
        fields, times, MsAt(360) / 1000, MsAt(700) / 1000, finding))}));
  }

  IncidentContext Context(std::optional<std::string> tenant = "red") {
    fleet_.Commit();
    return {
        {fleet_.store(), fleet_.now(), [] { return false; }, std::move(tenant)},
        *log_,
        silences_,
        Rules().kinds()};
  }

  v1::ListIncidentsResponse List(const std::string& request,
                                 std::optional<std::string> tenant = "red") {
    return Must(ListIncidents(Context(std::move(tenant)),
                              ParseProto<v1::ListIncidentsRequest>(request)));
  }

  v1::DiagnoseResponse Diagnosis(const std::string& request) {
    return Must(Diagnose(Context(), Detection::By(Rules(), *log_),
                         ParseProto<v1::DiagnoseRequest>(request)));
  }

  TestFleet fleet_;
  TestHost host_{"a"};
  TempDir dir_;
  std::unique_ptr<IncidentLog> log_ = Must(IncidentLog::Open(dir_.path()));
  std::unique_ptr<Database> database_ = Must(Database::Open(dir_.Path("s")));
  Silences silences_{*database_, *log_};
};

TEST_F(TenantTest, AHostDepartsWithTheTenantAndKeepsItsLaterNamesToItself) {
  Run("red", 0, 200);
  host_.host().set_name("blues");
  Run("blue", 210, 400);
  const auto host = AsRed(fleet_, GetHost, "host: 'a'");
  EXPECT_EQ(host.summary().state(), v1::HOST_STATE_DEPARTED);
  EXPECT_THAT(host.DebugString(), testing::Not(HasSubstr("blue")));
  for (const v1::CounterValue& counter : host.counters()) {
    EXPECT_LE(SecondsOf(counter.read_time()), 210);
    if (counter.counter() == "port/np_cnp_sent") {
      EXPECT_EQ(counter.value(), 200);
    }
  }
  EXPECT_THAT(TryAsRed(fleet_, GetHost, "host: 'blues'").status(),
              IsError(absl::StatusCode::kNotFound, "none had the name"));
  EXPECT_THAT(AsRed(fleet_, ListHosts, Between(300, 400)).hosts(), IsEmpty());
}

TEST_F(TenantTest, ItsHostThatFellSilentLongAgoIsSilentAndNotAbsent) {
  Run("red", 0, 200);
  fleet_.SetNow(9000);
  EXPECT_EQ(AsRed(fleet_, Rank, kCnps).coverage().hosts_silent(), 1);
  EXPECT_EQ(Diagnosis("").verdict(), v1::VERDICT_UNKNOWN);

  host_.Reboot(9000);
  Run("blue", 9100, 9300);
  EXPECT_EQ(AsRed(fleet_, Rank, kCnps + Between(7000, 8000))
                .coverage()
                .hosts_silent(),
            1);
  EXPECT_EQ(AsRed(fleet_, Rank, kCnps).coverage().hosts_with_gaps(), 1);
  EXPECT_EQ(
      AsRed(fleet_, Rank, kCnps + Between(9200, 9300)).coverage().hosts_asked(),
      0);
}

TEST_F(TenantTest, WhileItsUseCannotBeSeenThePortIsUnknownAndNotQuiet) {
  Run("red", 0, 100);
  for (uint64_t t = 110; t <= 300; t += 10)
    fleet_.Send(host_.Tick(t, Healthy(t)));
  const auto rank = AsRed(fleet_, Rank, kCnps);
  EXPECT_EQ(rank.entries(0).value(), 120);
  EXPECT_TRUE(rank.entries(0).partial());
  EXPECT_EQ(rank.coverage().hosts_with_gaps(), 1);
}

TEST_F(TenantTest, AnUnknownScopeWithNoOwnerIsWithheld) {
  host_.host().set_tenant("red");
  fleet_.Send(host_.Tick(10, {{{{"shown", 1}}}, {{{"hidden", 1}}, "later"}}));
  EXPECT_THAT(
      AsRed(fleet_, GetHost, "host: 'a'").DebugString(),
      testing::AllOf(HasSubstr("shown"), testing::Not(HasSubstr("hidden"))));
}

TEST_F(TenantTest, RefusedBatchesMayHaveBeenItsOwnButNameNobody) {
  Run("red", 0, 100);
  EXPECT_TRUE(AsRed(fleet_, Rank, kCnps).coverage().complete());
  TestTick bad = TestHost("secret").Tick(100, Healthy(1));
  bad.batch.clear_values();
  fleet_.Commit({bad});
  const v1::Coverage coverage = AsRed(fleet_, Rank, kCnps).coverage();
  EXPECT_FALSE(coverage.complete());
  EXPECT_THAT(coverage.warnings(),
              ElementsAre(HasSubstr("\"(withheld)\" were refused")));
}

TEST_F(TenantTest, AHostsAnswerIsBoundedAndKeepsItsPorts) {
  std::vector<TestSet> sets = Healthy(1);
  for (int i = 0; i < 10'000; ++i) {
    sets.push_back({.counters = {{"packets", 1}},
                    .scope = "a",
                    .tenant = "red",
                    .job = absl::StrCat(std::string(450, 'j'), i / 10),
                    .instance = absl::StrCat(i)});
  }
  fleet_.Send(host_.Tick(10, sets));
  const auto host = fleet_.Ask(GetHost, "host: 'a'");
  EXPECT_LT(host.ByteSizeLong(), 4 << 20);
  EXPECT_THAT(host.coverage().warnings(), ElementsAre(HasSubstr("left out")));
  EXPECT_THAT(host.counters(),
              testing::Contains(testing::Property(&v1::CounterValue::counter,
                                                  "port/np_cnp_sent")));
}

TEST_F(TenantTest, TheOwnerOfAHostSeesItsIdlePortsUntilItChangesHands) {
  for (uint64_t t = 0; t <= 400; t += 10) {
    host_.host().set_tenant(t <= 250 ? "red" : "blue");
    fleet_.Send(host_.Tick(t, Healthy(t)));
  }
  EXPECT_EQ(AsRed(fleet_, Rank, kCnps).entries(0).value(), 250);
  EXPECT_EQ(AsRed(fleet_, ListHosts, "").hosts(0).host().tenant(), "red");
}

TEST_F(TenantTest, ItsLeakIsFoundAndTheDevicesTotalIsSaidToBeWithheld) {
  (*host_.device().mutable_limits())["ah"] = 100'000;
  for (uint64_t t = 0; t <= 1200; t += 10) {
    fleet_.Send(host_.Tick(t, {},
                           {{"red", {{"ah_exact", t + 1}}, 1},
                            {"blue", {{"ah_exact", 5 * t}}, 2}}));
  }
  const auto found = AsRed(fleet_, FindLeaks, "");
  ASSERT_EQ(found.leaks_size(), 1);
  const v1::LeakSite& site = found.leaks(0).sites(0);
  EXPECT_EQ(site.live_count(), 1201);
  EXPECT_FALSE(site.has_device_count());
  EXPECT_THAT(site.time_to_limit_unknown(), HasSubstr("withheld"));
  EXPECT_THAT(found.coverage().summary(), HasSubstr("withheld"));
}

TEST_F(TenantTest, DiagnoseIsOfItsOwnTimeOnTheHost) {
  Run("blue", 0, 1990);
  Run("red", 2000, 2500);
  Run("blue", 2510, 3000);
  Record("id: 'before' kind: 'port_down' tenants: 'blue'",
         "kind: 'port_down' port: 1 tenants: 'blue'");
  const auto diagnosis = Diagnosis(Between(1500, 3000));
  EXPECT_EQ(diagnosis.verdict(), v1::VERDICT_NO) << diagnosis.DebugString();
  EXPECT_EQ(Diagnosis("").verdict(), v1::VERDICT_NO);
}

TEST_F(TenantTest, AFaultThatEndedItsJobCountsButANeighboursOwnDoesNot) {
  Run("red", 0, 310);
  Run("blue", 320, 900);
  Record("id: 'theirs' kind: 'cm_failures' tenants: 'blue'",
         "kind: 'cm_failures' subject: '10.0.0.9' tenants: 'blue'");
  EXPECT_EQ(Diagnosis("").verdict(), v1::VERDICT_NO);
  Record("id: 'down' kind: 'port_down' tenants: 'blue'",
         "kind: 'port_down' port: 1 tenants: 'blue' jobs: 'bluejob'");
  const auto diagnosis = Diagnosis("");
  EXPECT_EQ(diagnosis.verdict(), v1::VERDICT_YES);
  EXPECT_THAT(diagnosis.DebugString(), testing::Not(HasSubstr("blue")));
}

TEST_F(TenantTest, ANeighboursLeakShowsOnlyOnceItLeavesNoRoom) {
  Run("red", 0, 900);
  const std::string incident =
      "id: 'leak' kind: 'leak' source_tenants: 'red/x' tenants: 'red' ";
  const std::string leak =
      R"(kind: 'leak' role: FINDING_ROLE_SOURCE subject: 'ah of red/x/job'
         tenants: 'red' evidence { name: 'ah' value: 4242 }
         evidence { name: 'time_to_limit' value: 60 })";
  Record(incident, leak);
  EXPECT_THAT(List("").incidents(), IsEmpty());
  EXPECT_THAT(Diagnosis("").other_incidents(), IsEmpty());
  EXPECT_EQ(List("", "red/x").incidents(0).findings(0).summary(),
            "a dev0 shows leak, with ah at 4,242.");

  Record(
      incident +
          R"(findings { kind: 'exhaustion' role: FINDING_ROLE_VICTIM host: 'a'
                           tenants: 'red' jobs: 'redjob' })",
      leak);
  const v1::Incident told = List("").incidents(0);
  EXPECT_EQ(told.kind(), "exhaustion");
  EXPECT_EQ(told.finding_count(), 1);
  EXPECT_THAT(told.source_tenants(), ElementsAre("(withheld)"));
  EXPECT_THAT(told.jobs(), ElementsAre("redjob"));
  EXPECT_THAT(List("kinds: 'leak'").incidents(), IsEmpty());

  // The operator can look up the id that the tenant quotes.
  v1::GetIncidentRequest get;
  get.set_id(told.id());
  EXPECT_EQ(Must(GetIncident(Context(), get)).incident().id(), told.id());
  EXPECT_EQ(Must(GetIncident(Context(std::nullopt), get)).incident().id(),
            "leak");
  EXPECT_TRUE(absl::IsNotFound(GetIncident(Context("green"), get).status()));
  get.set_id("leak");
  EXPECT_TRUE(absl::IsNotFound(GetIncident(Context(), get).status()));
}

TEST_F(TenantTest, ACauseThatJoinedLaterIsListedAndWatchedByItsKind) {
  Run("red", 0, 900);
  std::string token;
  const auto watch = [&](const std::string& kind) {
    std::vector<std::string> ids;
    v1::WatchIncidentsRequest request;
    request.add_kinds(kind);
    request.set_resume_token(token);
    WatchIncidents(Context(std::nullopt), request, absl::Now,
                   [&](const auto& response) {
                     if (token.empty()) token = response.resume_token();
                     if (response.has_incident())
                       ids.push_back(response.incident().id());
                     return response.has_incident();
                   })
        .IgnoreError();
    return ids;
  };
  EXPECT_THAT(watch("port_down"), IsEmpty());
  Record("id: 'storm' kind: 'cnp_storm'",
         "kind: 'port_slow' role: FINDING_ROLE_SOURCE");
  EXPECT_EQ(List("kinds: 'port_slow'", std::nullopt).incidents_size(), 1);
  EXPECT_EQ(List("kinds: 'port_down'", std::nullopt).incidents_size(), 0);
  EXPECT_THAT(watch("port_slow"), ElementsAre("storm"));
  EXPECT_THAT(watch("port_down"), IsEmpty());
}

}  // namespace
}  // namespace rdmascope
