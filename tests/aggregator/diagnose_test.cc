#include "aggregator/diagnosis/diagnose.h"

#include "absl/strings/str_format.h"
#include "aggregator/diagnosis/rules.h"
#include "aggregator/incidents/incident_log.h"
#include "tests/aggregator/test_fleet.h"

namespace rdmascope {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// Two new RoCE hosts. The job "train" is on a, and "serve" on b.
class DiagnoseTest : public testing::Test {
 protected:
  DiagnoseTest() {
    for (TestHost* host : {&a_, &b_}) {
      host->device().mutable_ports(0)->set_link_layer("Ethernet");
      host->Reboot(-60);
    }
  }

  static std::vector<TestSet> Healthy(uint64_t t) {
    return {{{{"np_cnp_sent", t + (t >= 500 ? 990 : 0)},
              {"local_ack_timeout_err", 0}}},
            {{{"state", 4}}, "status"},
            {{{"rx_prio3_pause", 0}}, "ethtool"}};
  }

  // With no job, the host is idle.
  void Run(TestHost& host, const std::string& job, uint64_t from, uint64_t to) {
    for (uint64_t t = from; t <= to; t += 10) {
      fleet_.Send(host.Tick(t, Healthy(t),
                            {{job.empty() ? "idle" : "red",
                              {{"qp", job.empty() ? 0 : 4}},
                              1,
                              job}}));
    }
  }

  void RunBoth() {
    Run(a_, "train", 0, 1200);
    Run(b_, "serve", 0, 1200);
  }

  static v1::Incident Fault(const char* kind, const char* host, int from,
                            int to) {
    const std::string times =
        absl::StrFormat("onset_time { seconds: %d } end_time { seconds: %d }",
                        MsAt(from) / 1000, MsAt(to) / 1000);
    return ParseProto<v1::Incident>(absl::StrFormat(
        R"(id: "%1$s-%2$s" kind: "%1$s" scope: "host/%2$s" summary: "%1$s on %2$s."
           state: INCIDENT_STATE_CLEARED severity: SEVERITY_WARNING hosts: "%2$s" %3$s
           open_time { seconds: %4$d } clear_time { seconds: %5$d }
           findings { kind: "%1$s" host: "%2$s" host_id: "%2$s" device: "dev0" port: 1 %3$s })",
        kind, host, times, MsAt(from + 30) / 1000, MsAt(to + 120) / 1000));
  }

  v1::DiagnoseResponse Ask(const std::string& request = "") {
    fleet_.Commit();
    return Must(Diagnose({fleet_.store(), fleet_.now()}, detection_,
                         ParseProto<v1::DiagnoseRequest>(request)));
  }
  v1::DiagnoseResponse AskOf(const std::string& job,
                             const std::string& window = "") {
    return Ask("filter { jobs: '" + job + "' }" + window);
  }

  static void ExpectUnknown(const v1::DiagnoseResponse& response,
                            const char* why) {
    EXPECT_EQ(response.verdict(), v1::VERDICT_UNKNOWN) << response.summary();
    EXPECT_THAT(response.blind_spots(), Contains(HasSubstr(why)));
  }

  TestFleet fleet_;
  TestHost a_{"a"};
  TestHost b_{"b"};
  std::unique_ptr<IncidentLog> log_ = Must(IncidentLog::Open(fleet_.dir()));
  absl::StatusOr<std::vector<v1::Incident>> backtested_ =
      std::vector<v1::Incident>();
  Detection detection_{.log = *log_,
                       .network_kinds = {"cnp_storm"},
                       .backtest = [this](auto&&...) { return backtested_; }};
};

TEST_F(DiagnoseTest, SaysNoWithTheEvidenceWhenAllWasSeen) {
  RunBoth();
  ASSERT_OK(log_->Record({Fault("leak", "a", 100, 200)}));
  const auto response = AskOf("train", Between(0, 800));
  EXPECT_EQ(response.verdict(), v1::VERDICT_NO);
  EXPECT_EQ(
      response.summary(),
      "No: the detectors find no fault of the network on the 1 port of 1 "
      "host in question, all of which were observed. See also: leak on a.");
  ASSERT_EQ(response.checks_size(), 3);
  const v1::Check& cnps = response.checks(0);
  EXPECT_EQ(cnps.signal(), "cnp_sent");
  EXPECT_EQ(cnps.total(), 1790);
  EXPECT_EQ(cnps.peak_rate(), 100);
  EXPECT_EQ(SecondsOf(cnps.peak_time()), 500);
  EXPECT_TRUE(response.checks(1).has_total());
  EXPECT_EQ(Ask().verdict(), v1::VERDICT_NO);
  EXPECT_THAT(Ask().summary(), HasSubstr("only just begun"));
}

TEST_F(DiagnoseTest, SaysYesOnlyWhereAndWhenTheJobWas) {
  Run(a_, "train", 0, 600);
  Run(a_, "", 610, 790);
  Run(a_, "later", 800, 1200);
  Run(b_, "serve", 0, 1200);
  ASSERT_OK(log_->Record({Fault("cnp_storm", "a", 900, 1000)}));
  EXPECT_EQ(AskOf("later").summary(), "Yes. cnp_storm on a.");
  EXPECT_EQ(AskOf("later", Between(1010, 1200)).verdict(), v1::VERDICT_NO);
  EXPECT_EQ(AskOf("train").verdict(), v1::VERDICT_NO);
  EXPECT_EQ(AskOf("serve").verdict(), v1::VERDICT_NO);
  EXPECT_EQ(Ask("filter { hosts: 'a' }").verdict(), v1::VERDICT_YES);
  EXPECT_EQ(Ask("filter { hosts: 'b' }").verdict(), v1::VERDICT_NO);
  EXPECT_EQ(Ask("filter { tenants: 'red' }").incidents_size(), 1);
}

TEST_F(DiagnoseTest, AHostWhoseFindingWasNotKeptIsTouchedAllTheSame) {
  RunBoth();
  v1::Incident storm = Fault("cnp_storm", "a", 900, 1000);
  storm.add_hosts("b");
  ASSERT_OK(log_->Record({storm}));
  EXPECT_EQ(AskOf("serve").verdict(), v1::VERDICT_YES);
}

TEST_F(DiagnoseTest, ABlindSourceGivesUnknownAndNeverNo) {
  for (const char* status :
       {"source: 'sysfs' state: SOURCE_STATE_UNAVAILABLE scopes: 'status'",
        "source: 'ethtool' state: SOURCE_STATE_DISABLED scopes: 'ethtool'",
        "source: 'cm' state: SOURCE_STATE_UNAVAILABLE",
        "source: 'netlink' state: SOURCE_STATE_DEGRADED scopes: 'port' "
        "problems { device: 'dev0' scope: 'port' cause: 'timed out' }"}) {
    SCOPED_TRACE(status);
    const int start =
        static_cast<int>((absl::ToUnixMillis(fleet_.now()) - kEpochMs) / 1000) +
        10;
    Run(a_, "train", start, start + 100);
    *a_.schema().add_sources() = ParseProto<v1::SourceStatus>(status);
    Run(a_, "train", start + 110, start + 110);
    a_.schema().clear_sources();
    Run(a_, "train", start + 120, start + 200);
    EXPECT_EQ(AskOf("train", Between(start, start + 100)).verdict(),
              v1::VERDICT_NO);
    ExpectUnknown(AskOf("train", Between(start, start + 200)),
                  "was blind on a");
  }
}

TEST_F(DiagnoseTest, ASilentHostMattersOnlyToThoseWhoWereOnIt) {
  Run(a_, "train", 0, 6000);
  Run(b_, "serve", 0, 300);
  for (const std::string& window :
       {Between(0, 600), Between(600, 900), Between(5000, 6000)}) {
    SCOPED_TRACE(window);
    EXPECT_EQ(AskOf("train", window).verdict(), v1::VERDICT_NO);
    ExpectUnknown(AskOf("serve", window), "b was silent");
    ExpectUnknown(Ask(window), "b was silent");
  }
}

TEST_F(DiagnoseTest, AGapMattersOnlyWhileTheJobRan) {
  Run(a_, "train", 0, 300);
  Run(a_, "later", 310, 600);
  Run(a_, "later", 900, 1200);
  EXPECT_EQ(AskOf("train").verdict(), v1::VERDICT_NO);
  ExpectUnknown(AskOf("later"), "a: batches are missing");
}

TEST_F(DiagnoseTest, WhatAPortCannotShowIsABlindSpot) {
  for (uint64_t t = 0; t <= 600; t += 10) {
    std::vector<TestSet> sets = Healthy(t);
    sets.push_back({{{"symbol_error", 0xffff}}, "counters"});
    fleet_.Send(a_.Tick(t, sets));
    sets.resize(2);
    fleet_.Send(b_.Tick(t, sets));
  }
  ExpectUnknown(Ask("filter { hosts: 'a' }"), "1 counter stuck");
  EXPECT_THAT(Ask("filter { hosts: 'b' }").blind_spots(),
              ElementsAre("PFC pausing was not observed on b dev0 port 1."));
}

TEST_F(DiagnoseTest, AGraveEventTooBriefForAnIncidentIsNoGroundForNo) {
  Run(b_, "serve", 0, 1200);
  for (uint64_t t = 0; t <= 1200; t += 10) {
    std::vector<TestSet> sets = Healthy(t);
    sets[0].counters["req_transport_retries_exceeded"] = t >= 900 ? 2 : 0;
    sets.push_back({{{"link_downed", t >= 300 ? 1 : 0}}, "counters"});
    fleet_.Send(a_.Tick(t, sets, {{"red", {{"qp", 4}}, 1, "train"}}));
  }
  ExpectUnknown(AskOf("train", Between(0, 600)), "A link went down on a dev0");
  ExpectUnknown(AskOf("train", Between(600, 1200)), "ran out of retries");
  EXPECT_EQ(AskOf("train", Between(400, 800)).verdict(), v1::VERDICT_NO);
  EXPECT_EQ(AskOf("serve").verdict(), v1::VERDICT_NO);
}

TEST_F(DiagnoseTest, TimeBeforeARunningHostFirstReportedIsABlindSpot) {
  b_.Reboot(550);
  Run(a_, "train", 600, 600);
  Run(a_, "later", 610, 1200);
  Run(b_, "serve", 600, 1200);
  for (const std::string& window : {Between(0, 1200), Between(-900, 1200)}) {
    SCOPED_TRACE(window);
    ExpectUnknown(Ask(window), "a ran unobserved");
    ExpectUnknown(AskOf("train", window), "a ran unobserved");
    EXPECT_EQ(AskOf("later", window).verdict(), v1::VERDICT_NO);
    EXPECT_EQ(AskOf("serve", window).verdict(), v1::VERDICT_NO);
  }
  EXPECT_EQ(Ask(Between(600, 1200)).verdict(), v1::VERDICT_NO);
}

TEST_F(DiagnoseTest, WhoWasNeverSeenIsUnknown) {
  RunBoth();
  ExpectUnknown(AskOf("trian"), "\"trian\" was not seen");
  ExpectUnknown(Ask("filter { hosts: ['a', 'z'] }"), "\"z\" was not seen");
  ExpectUnknown(Ask("filter { hosts: 'b' jobs: 'train' }"), "No port");

  TestHost no_census("c");
  for (uint64_t t = 0; t <= 1200; t += 10)
    fleet_.Send(no_census.Tick(t, Healthy(t)));
  ExpectUnknown(AskOf("train"), "may also have been on c");
}

TEST_F(DiagnoseTest, AHostWithNoDeviceCountsOnlyIfItsAgentIsBlind) {
  RunBoth();
  TestHost bare("c");
  bare.schema().clear_devices();
  for (int t = 0; t <= 1200; t += 10) {
    if (t == 900) {
      *bare.schema().add_sources() = ParseProto<v1::SourceStatus>(
          "source: 'sysfs' state: SOURCE_STATE_UNAVAILABLE scopes: 'status'");
    }
    fleet_.Send(bare.Tick(t, {}));
  }
  EXPECT_EQ(Ask(Between(0, 800)).verdict(), v1::VERDICT_NO);
  EXPECT_EQ(AskOf("train", Between(0, 800)).verdict(), v1::VERDICT_NO);
  ExpectUnknown(Ask(), "sysfs was blind on c");
  ExpectUnknown(AskOf("train"), "may also have been on c");
}

TEST_F(DiagnoseTest, WhatTheDetectorsDidNotJudgeIsNoGroundForNo) {
  RunBoth();
  backtested_ = std::vector{Fault("cnp_storm", "a", 100, 200)};
  EXPECT_THAT(
      AskOf("train").summary(),
      HasSubstr("Yes. cnp_storm on a. This was found in stored history"));
  EXPECT_THAT(AskOf("serve").blind_spots(), IsEmpty());
  detection_.disabled_kinds = {"pfc_storm"};
  ExpectUnknown(AskOf("serve"), "switch off pfc_storm");
  backtested_ = absl::ResourceExhaustedError("too long");
  ExpectUnknown(AskOf("serve"), "were not judged: too long");
}

TEST_F(DiagnoseTest, TheRealDetectorsFindAFaultThatOpenedNoIncident) {
  Run(b_, "serve", 0, 1200);
  for (uint64_t t = 0; t <= 1200; t += 10) {
    std::vector<TestSet> sets = Healthy(t);
    if (t >= 600 && t < 800) sets[1].counters["state"] = 1;
    fleet_.Send(a_.Tick(t, sets, {{"red", {{"qp", 4}}, 1, "train"}}));
  }
  detection_.backtest = Detection::By(Rules(), *log_).backtest;
  detection_.network_kinds = Detection::By(Rules(), *log_).network_kinds;
  // The fault opens only after this window, but began in it.
  for (const std::string& window : {Between(0, 1200), Between(0, 600)}) {
    const auto response = AskOf("train", window);
    EXPECT_EQ(response.verdict(), v1::VERDICT_YES) << response.summary();
    EXPECT_EQ(response.incidents().at(0).kind(), "port_down");
  }
  EXPECT_EQ(AskOf("train", Between(0, 500)).verdict(), v1::VERDICT_NO);
  EXPECT_EQ(AskOf("serve").verdict(), v1::VERDICT_NO);
}

}  // namespace
}  // namespace rdmascope
