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
    std::vector<std::string> signals = FitnessSignals(host());
    signals.insert(signals.end(), {"port_state", "link_rate"});
    for (const std::string& signal : signals) {
      coverage(signal).set_hosts_reporting(1);
      const double usual = signal == "port_state"   ? 4
                           : signal == "link_rate"  ? 50e9
                           : signal == "tx_packets" ? 1e6
                                                    : 0;
      for (const char* device : {"d0", "d1"}) {
        Own(signal, device, {usual});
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
    for (const double value : values) series.add_points()->set_value(value);
  }
  void Own(const std::string& signal, const std::string& device,
           const std::vector<double>& values) {
    Set(evidence_.own[signal], "node7", device, values);
  }
  void Peers(const std::string& signal, const std::string& device,
             double value) {
    for (const char* peer : {"a", "b", "c"}) {
      Set(evidence_.peers[signal], peer, device, {value});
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
      ElementsAre("UNKNOWN reporting: it has reported for only 10m of 30m; its "
                  "clock is off; a tenant sees only part of a host",
                  HasSubstr("the detectors are still reading history")));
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
              ElementsAre("FAIL transport: d0 has retransmits at 0.5% of "
                          "packets, where its peers have 0.1% of packets"));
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

}  // namespace
}  // namespace rdmascope::cli
