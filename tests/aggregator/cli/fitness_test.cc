#include "aggregator/cli/fitness/fitness.h"

#include "absl/strings/str_cat.h"
#include "common/proto_time.h"
#include "tests/support/assertions.h"

namespace rdmascope::cli {
namespace {

using Report = v1::CheckReport;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

const absl::Time kNow = absl::FromUnixSeconds(10'000'000);
constexpr int kSteps = 6;
constexpr absl::Duration kStep = absl::Minutes(5);
constexpr char kKeepAlives[] = "device/keep_alive_rcvd";

// A healthy host with two ports, and three peers like it.
class FitnessTest : public testing::Test {
 protected:
  FitnessTest() {
    evidence_.host = ParseProto<v1::GetHostResponse>(R"pb(
      summary {
        host {
          id: "i-7"
          name: "node7"
          labels { key: "instance_type" value: "p5" }
        }
        state: HOST_STATE_ACTIVE
        first_report_time { seconds: 1 }
        devices {
          name: "d0"
          ports { number: 1 link_layer: "Ethernet" }
        }
        devices {
          name: "d1"
          ports { number: 1 link_layer: "Ethernet" }
        }
      })pb");
    *evidence_.host.mutable_coverage()->mutable_end_time() = ToProto(kNow);
    *evidence_.status.mutable_judged_time() = ToProto(kNow);
    evidence_.diagnosis.set_verdict(v1::VERDICT_NO);
    MakeHealthy();
  }

  void MakeHealthy() {
    evidence_.own.clear();
    std::vector<std::string> signals = FitnessSignals(host());
    signals.insert(signals.end(), {"port_state", "link_rate"});
    for (const std::string& signal : signals) {
      coverage(signal).set_hosts_reporting(1);
      const double usual = signal == "port_state"   ? 4
                           : signal == "link_rate"  ? 50e9
                           : signal == "tx_packets" ? 1e6
                           : signal == kKeepAlives  ? 1
                                                    : 0;
      for (const char* device : {"d0", "d1"}) {
        Own(signal, device, std::vector<double>(kSteps, usual));
        Peers(signal, device, usual);
      }
    }
  }

  v1::HostSummary& host() { return *evidence_.host.mutable_summary(); }
  v1::Coverage& coverage(const std::string& signal) {
    return *evidence_.own[signal].mutable_coverage();
  }

  // With no values, it has no series.
  static void Set(v1::QueryRangeResponse& response, const std::string& host,
                  const std::string& device,
                  const std::vector<double>& values) {
    auto& all = *response.mutable_series();
    all.erase(std::remove_if(all.begin(), all.end(),
                             [&](const v1::Series& series) {
                               return series.group().at("host") == host &&
                                      series.group().at("device") == device;
                             }),
              all.end());
    if (values.empty()) return;
    v1::Series& series = *all.Add();
    series.mutable_group()->insert(
        {{"host", host}, {"device", device}, {"port", "1"}});
    *response.mutable_step() = ToProto(kStep);
    absl::Time time = kNow - kStep * values.size();
    for (const double value : values) {
      v1::Point& point = *series.add_points();
      time += kStep;
      *point.mutable_time() = ToProto(time);
      point.set_value(value);
    }
  }
  void Own(const std::string& signal, const std::string& device,
           const std::vector<double>& values) {
    Set(evidence_.own[signal], "node7", device, values);
  }
  void Peers(const std::string& signal, const std::string& device,
             double value) {
    for (const char* peer : {"a", "b", "c"}) {
      Set(evidence_.peers[signal], peer, device,
          std::vector<double>(kSteps, value));
    }
  }

  // Open unless it `ended` that long ago.
  v1::Finding& Fault(const std::string& kind,
                     std::optional<absl::Duration> ended) {
    v1::Incident& incident = evidence_.incidents.emplace_back();
    incident.set_kind(kind);
    incident.set_id("x");
    incident.set_finding_count(1);
    v1::Finding& finding = *incident.add_findings();
    finding.set_kind(kind);
    finding.set_host_id("i-7");
    finding.set_role(v1::FINDING_ROLE_SOURCE);
    finding.set_severity(v1::SEVERITY_WARNING);
    if (ended) *incident.mutable_end_time() = ToProto(kNow - *ended);
    return finding;
  }

  // Moves the latest Fault() from the log to `found`.
  template <typename Response>
  v1::Incident& Unlog(Response& found) {
    v1::Incident& incident = *found.add_incidents();
    incident = evidence_.incidents.back();
    incident.set_id("unlogged");
    incident.add_hosts("node7");
    evidence_.incidents.pop_back();
    return incident;
  }

  Report::Result Result() { return JudgeFitness(evidence_, {}).result(); }

  // The items that did not pass.
  std::vector<std::string> Faults() {
    const Report report = JudgeFitness(evidence_, {});
    std::vector<std::string> faults;
    for (const Report::Item& item : report.items()) {
      EXPECT_NE(item.reason(), "") << item.name();
      EXPECT_LE(item.result(), report.result());
      if (item.result() == Report::RESULT_PASS) continue;
      faults.push_back(absl::StrCat(
          item.result() == Report::RESULT_FAIL ? "FAIL " : "UNKNOWN ",
          item.name(), ": ", item.reason()));
    }
    return faults;
  }

  FitnessEvidence evidence_;
};

TEST_F(FitnessTest, AHealthyHostPassesAndNoEvidenceDoesNot) {
  EXPECT_THAT(Faults(), IsEmpty());
  EXPECT_EQ(Result(), Report::RESULT_PASS);
  EXPECT_EQ(JudgeFitness({}, {}).result(), Report::RESULT_UNKNOWN);
}

TEST_F(FitnessTest, AnyHoleInAnySignalIsUnknown) {
  const FitnessEvidence whole = evidence_;
  for (const auto& [signal, response] : whole.own) {
    if (signal.ends_with("_packets")) continue;
    for (const char* hole :
         {"blind { source: 'sysfs' }", "gaps: 'g'", "warnings: 'w'",
          "hosts_silent: 1", "counters_saturated: 1", "counter_resets: 1",
          "hosts_reporting: 0"}) {
      evidence_ = whole;
      coverage(signal).MergeFrom(ParseProto<v1::Coverage>(hole));
      EXPECT_EQ(Result(), Report::RESULT_UNKNOWN) << signal << " " << hole;
    }
  }
}

TEST_F(FitnessTest, AHostThatDoesNotReportIsUnknownWhateverItLastSaid) {
  for (const auto state : {v1::HOST_STATE_SILENT, v1::HOST_STATE_MAINTENANCE,
                           v1::HOST_STATE_DEPARTED, v1::HOST_STATE_RETIRED}) {
    host().set_state(state);
    EXPECT_THAT(Faults(), AllOf(testing::SizeIs(6),
                                testing::Each(StartsWith("UNKNOWN"))));
  }
  evidence_.own.clear();
  Fault("agent_silent", std::nullopt);
  EXPECT_EQ(Result(), Report::RESULT_UNKNOWN);
}

TEST_F(FitnessTest, ItMustBeSeenWholeForAllOfTheQuietTime) {
  *host().mutable_first_report_time() = ToProto(kNow - absl::Minutes(10));
  host().add_flags()->set_detail("its clock is off");
  evidence_.status = ParseProto<v1::GetStatusResponse>("role: 'tenant'");
  EXPECT_THAT(
      Faults(),
      ElementsAre(
          "UNKNOWN reporting: it has reported for only 10m of 30m; its "
          "clock is off; a tenant sees only part of a host",
          StartsWith("UNKNOWN quiet time: the detectors are still"),
          StartsWith("UNKNOWN repeat faults: the detectors are still")));
}

TEST_F(FitnessTest, ADownPortFailsUnlessItsPeersLeaveItDownToo) {
  Own("port_state", "d1", {1, 1});
  EXPECT_THAT(
      Faults(),
      ElementsAre("FAIL ports: 1 active port, where p5 has 2; d1/1 is down"));
  Peers("port_state", "d1", 1);
  EXPECT_THAT(Faults(), IsEmpty());
  Own("port_state", "d0", {4, 1, 4});
  EXPECT_THAT(Faults(),
              ElementsAre("FAIL ports: d0/1 was down in the last 30m"));
}

TEST_F(FitnessTest, AMissingDeviceFailsAndAnUnreadOneIsUnknown) {
  Own("port_state", "d1", {});
  EXPECT_THAT(Faults(),
              ElementsAre("UNKNOWN ports: the state of d1/1 is not known"));
  host().mutable_devices()->RemoveLast();
  EXPECT_THAT(Faults(),
              ElementsAre("FAIL ports: 1 active port, where p5 has 2"));
}

TEST_F(FitnessTest, LinksAreComparedByRank) {
  Own("link_rate", "d0", {25e9});
  EXPECT_THAT(Faults(),
              ElementsAre("FAIL link rates: d0/1 runs at 200 Gb/s, where "
                          "p5 runs at 400 Gb/s"));
  Peers("link_rate", "d1", 25e9);
  EXPECT_THAT(Faults(), IsEmpty());
}

TEST_F(FitnessTest, WithoutPeersNothingIsComparedAndNothingPasses) {
  evidence_.peers.clear();
  Own("timeouts", "d0", {5});
  EXPECT_THAT(
      Faults(),
      AllOf(testing::SizeIs(3),
            testing::Each(AllOf(StartsWith("UNKNOWN"),
                                HasSubstr("fewer than 2 other hosts")))));
}

TEST_F(FitnessTest, ErrorsFailEvenIfPeersHaveThem) {
  Own("symbol_errors", "d0", {1.0 / 1800});
  EXPECT_THAT(Faults(), IsEmpty());
  Own("link_downs", "d1", {1.0 / 1800});
  Peers("link_downs", "d1", 1);
  EXPECT_THAT(
      Faults(),
      ElementsAre("FAIL errors: d1 had about 1 link_downs in the last 30m"));
}

TEST_F(FitnessTest, LossFailsOnlyAboveItsFloorAndWellAboveItsPeers) {
  Own("retransmits", "d0", {100});
  EXPECT_THAT(Faults(), IsEmpty());
  Own("retransmits", "d0", {5000});
  Peers("retransmits", "d0", 1000);
  EXPECT_THAT(Faults(),
              ElementsAre("FAIL transport: d0 had retransmits at 0.5% of "
                          "packets, where its peers had 0.1% of packets"));
  Peers("retransmits", "d0", 1300);
  EXPECT_THAT(Faults(), IsEmpty());
}

TEST_F(FitnessTest, ADeviceThatCannotCountLossIsUnknown) {
  for (const char* signal : {"retransmits", "timeouts", "retries_exceeded"}) {
    Own(signal, "d1", {});
  }
  EXPECT_THAT(Faults(),
              ElementsAre(StartsWith("UNKNOWN transport: d1 has no counter")));
}

TEST_F(FitnessTest, OnlyItsOwnFaultsBreakItsQuiet) {
  Fault("pfc_storm", std::nullopt).set_role(v1::FINDING_ROLE_VICTIM);
  Fault("port_down", std::nullopt).set_host_id("an-earlier-node7");
  Fault("port_down", absl::Minutes(31));
  EXPECT_THAT(Faults(), IsEmpty());
  Fault("port_slow", absl::Minutes(10));
  Fault("leak", std::nullopt);
  EXPECT_THAT(
      Faults(),
      ElementsAre("FAIL quiet time: port_slow x ended 10m ago: check again in "
                  "20m; it is a source of leak x, which is open"));
}

TEST_F(FitnessTest, AThirdFaultFailsUnlessItFollowsTheJob) {
  Fault("port_down", absl::Hours(5));
  Fault("port_down", absl::Hours(50));
  Fault("cnp_storm", absl::Hours(9));
  EXPECT_THAT(Faults(), IsEmpty());
  Fault("physical_errors", absl::Hours(100)).set_host_id("another");
  evidence_.incidents.back().set_finding_count(900);
  EXPECT_THAT(Faults(), ElementsAre(StartsWith("UNKNOWN repeat faults")));
  Fault("device_errors", absl::Hours(100));
  EXPECT_THAT(
      Faults(),
      ElementsAre("FAIL repeat faults: 3 faults of its own in the last 7d "
                  "(device_errors=1 port_down=2), and the most allowed is 2"));
}

TEST_F(FitnessTest, AFaultThatOpenedNoIncidentBreaksItsQuiet) {
  Fault("device_errors", absl::Minutes(20));
  v1::Incident& incident = Unlog(evidence_.diagnosis);
  EXPECT_THAT(
      Faults(),
      ElementsAre("FAIL quiet time: stored history shows it as a source of "
                  "device_errors until 20m ago, which opened no incident"));
  incident.mutable_findings(0)->set_host_id("another");
  incident.set_finding_count(9);
  EXPECT_THAT(Faults(),
              ElementsAre(StartsWith("UNKNOWN quiet time: its part")));
  incident.add_findings()->set_role(v1::FINDING_ROLE_VICTIM);
  EXPECT_THAT(Faults(), IsEmpty());
}

TEST_F(FitnessTest, WhatDiagnoseCouldNotSeeIsUnknown) {
  evidence_.diagnosis.add_blind_spots("The rules switch off port_down.");
  EXPECT_THAT(
      Faults(),
      ElementsAre("UNKNOWN quiet time: The rules switch off port_down"));
  evidence_.diagnosis.Clear();
  EXPECT_EQ(Result(), Report::RESULT_UNKNOWN);
}

TEST_F(FitnessTest, BeingAVictimDoesNotHideALateFault) {
  EXPECT_FALSE(NeedsBacktest(evidence_));
  Fault("pfc_storm", std::nullopt).set_role(v1::FINDING_ROLE_VICTIM);
  *evidence_.diagnosis.add_incidents() = evidence_.incidents.back();
  EXPECT_TRUE(NeedsBacktest(evidence_));
  EXPECT_EQ(Result(), Report::RESULT_UNKNOWN);
  v1::BacktestRulesResponse& backtest = evidence_.backtest.emplace();
  EXPECT_THAT(Faults(), IsEmpty());
  (*backtest.mutable_incident_counts())["port_down"] = 1;
  EXPECT_THAT(Faults(), ElementsAre(HasSubstr("too many faults to list")));
  Fault("port_down", absl::Minutes(20));
  Unlog(backtest);
  EXPECT_THAT(Faults(), ElementsAre(AllOf(StartsWith("UNKNOWN quiet time"),
                                          HasSubstr("source of port_down"))));
}

TEST_F(FitnessTest, OneBadStepFailsHoweverGoodTheOthers) {
  EXPECT_EQ(FitnessStep(absl::Minutes(45)), kStep);
  EXPECT_EQ(FitnessStep(absl::Minutes(6)), absl::Minutes(3));
  EXPECT_EQ(FitnessStep(absl::Seconds(1)), absl::Seconds(1));
  Own("pause_sent_seconds", "d0", {0, 0.2, 0.1, 0, 0, 0});
  Own("symbol_errors", "d1", {0.02, 0, 0, 0, 0, 0});
  // The peers' own bad time excuses no other.
  for (const char* peer : {"a", "b", "c"}) {
    Set(evidence_.peers["pause_sent_seconds"], peer, "d0", {0, 0, 0, 0, 0, 1});
  }
  EXPECT_THAT(
      Faults(),
      ElementsAre("FAIL errors: d1 had about 6 symbol_errors in the last 30m",
                  "FAIL transport: d0 had pause_sent_seconds at 0.2/s, where "
                  "its peers had 0/s"));
}

TEST_F(FitnessTest, AnEfaMustAnswerCommandsAndSendKeepAlives) {
  for (v1::Device& device : *host().mutable_devices()) device.set_driver("efa");
  MakeHealthy();
  EXPECT_THAT(FitnessSignals(host()),
              testing::Not(testing::Contains("command_errors")));
  EXPECT_THAT(Faults(), IsEmpty());
  Own(kKeepAlives, "d1", {});
  EXPECT_THAT(Faults(),
              ElementsAre("UNKNOWN errors: no keep-alive of d1 was seen"));
  Own(kKeepAlives, "d1", {1, 0, 1});
  Own("device/no_completion_cmds", "d0", {1.0 / 300, 0});
  EXPECT_THAT(
      Faults(),
      ElementsAre(
          "FAIL errors: d0 had about 1 no_completion_cmds in the last 30m; "
          "d1 stopped sending keep-alives in the last 30m"));
}

TEST_F(FitnessTest, ADeviceThatCountsNoErrorsIsUnknown) {
  for (const std::string& signal : FitnessSignals(host())) {
    if (signal != "timeouts") Own(signal, "d1", {});
  }
  EXPECT_THAT(Faults(),
              ElementsAre(StartsWith("UNKNOWN errors: d1 has no counter")));
}

TEST_F(FitnessTest, ASharedNamePassesOnlyById) {
  *host().add_flags() =
      ParseProto<v1::HostFlag>("kind: KIND_NAME_SHARED detail: 'shared'");
  evidence_.asked_as = "node7";
  EXPECT_THAT(Faults(), ElementsAre("UNKNOWN reporting: shared"));
  evidence_.asked_as = "i-7";
  EXPECT_THAT(Faults(), IsEmpty());
}

TEST_F(FitnessTest, RepeatFaultsNeedAWholeLog) {
  // A short retention takes nothing from the log.
  *evidence_.status.mutable_history_start_time() =
      ToProto(kNow - absl::Hours(3));
  EXPECT_THAT(Faults(), IsEmpty());
  *host().mutable_first_report_time() = ToProto(kNow - absl::Hours(2));
  EXPECT_THAT(
      Faults(),
      ElementsAre("UNKNOWN repeat faults: the aggregator's history covers at "
                  "most 3h of the last 7d: see --history"));
  *evidence_.status.mutable_history_start_time() =
      ToProto(kNow - absl::Hours(200));
  EXPECT_THAT(Faults(), IsEmpty());
  evidence_.incident_coverage.add_warnings("w");
  *evidence_.status.mutable_judged_time() = ToProto(kNow - absl::Minutes(20));
  EXPECT_THAT(
      Faults(),
      ElementsAre("UNKNOWN quiet time: the detectors are 20m behind; w",
                  "UNKNOWN repeat faults: the detectors are 20m behind; w"));
}

}  // namespace
}  // namespace rdmascope::cli
