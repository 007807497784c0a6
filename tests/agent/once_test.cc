#include <string>

#include "absl/strings/str_replace.h"
#include "agent/once/render.h"
#include "common/catalog/catalog.h"
#include "google/protobuf/util/json_util.h"
#include "rdmascope/v1/once.pb.h"
#include "tests/agent/snapshots.h"
#include "tests/support/environment.h"
#include "tests/support/subprocess.h"

namespace rdmascope {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Once : public testing::Test {
 protected:
  Once() {
    snapshot_.devices = {
        {ParseProto<v1::Device>("name: 'mlx5_0' driver: 'mlx5' ports {number: "
                                "1} limits {key: 'qp' value: 500}"),
         {MakeReading(1, "counters",
                      {{"port_xmit_data", 1000},
                       {"port_rcv_data", 0xffffffff},
                       {"link_downed", 255}}),
          MakeReading(1, "counters_ext", {{"port_rcv_data_64", 5'000'000'000}}),
          MakeReading(1, "port", {{"brand_new", UINT64_MAX - 1}}),
          MakeReading(1, "ethtool",
                      {{"rx_pause_ctrl_phy", 60},
                       {"rx_prio3_pause", 20},
                       {"rx_prio4_pause", 30},
                       {"rx_prio3_pause_duration", 1'500'000}}),
          MakeReading(1, "status", {{"state", 4}, {"rate", 25'000'000'000}})},
         MakeCensus(
             "ah: 7 qp: 2",
             {{R"(pid: 1 command: 'a' tenant: 'r"e\\d')", "ah: 3 qp: 1"},
              {R"(pid: 2 command: 'b' tenant: 'r"e\\d')", "ah: 4 qp: 1"}})},
        {ParseProto<v1::Device>(
             "name: 'mana_0' driver: 'mana' ports {number: 1}"),
         {MakeReading(0, "device",
                      {{"sent_cnps", 8}, {"received_cnp_count", 9}}),
          MakeReading(1, "port", {{"received_cnps", 10}})}}};
    snapshot_.sources = {ParseProto<v1::SourceStatus>(R"(
        source: 'sysfs' state: SOURCE_STATE_DEGRADED
        problems {device: 'mana_0' port: 1 scope: 'status' counter: 'rate' cause: 'Invalid argument'})")};
  }

  std::string Render(absl::string_view format) {
    return Must(FindRenderer(format))(host_, snapshot_);
  }

  v1::Host host_ = ParseProto<v1::Host>(
      "id: 'i-1' name: 'node' labels {key: 'rack' value: 'r1'}");
  Snapshot snapshot_;
};

TEST_F(Once, CountsEachEventOnceAndInTheSignalsUnit) {
  const std::string text = Render("prometheus");
  for (
      const char* line :
      {R"(rdma_tx_bytes_total{device="mlx5_0",port="1"} 4000)",
       R"(rdma_rx_bytes_total{device="mlx5_0",port="1"} 20000000000)",
       R"(rdma_pause_received_total{device="mlx5_0",port="1"} 50)",
       R"(rdma_pause_received_seconds_total{device="mlx5_0",port="1"} 1.500000)",
       R"(rdma_link_rate_bytes_per_second{device="mlx5_0",port="1"} 25000000000)",
       R"(rdma_cnp_sent_total{device="mana_0",port="1"} 8)",
       R"(rdma_cnp_received_total{device="mana_0",port="1"} 10)",
       R"(rdma_resources{device="mlx5_0",tenant="r\"e\\d",type="ah",method="estimated"} 7)",
       R"(rdma_raw_value{device="mlx5_0",port="1",scope="port",counter="brand_new"} 18446744073709551614)"}) {
    EXPECT_THAT(text, HasSubstr(std::string("\n") + line + "\n"));
  }
}

TEST_F(Once, LeavesOutWhatIsUnknownOrSaturated) {
  const std::string text = Render("prometheus");
  EXPECT_THAT(
      text,
      HasSubstr(
          R"(rdma_raw_saturated{device="mlx5_0",port="1",scope="counters",counter="link_downed"} 1)"));
  EXPECT_THAT(text, Not(HasSubstr("rdma_link_downs_total")));
  EXPECT_THAT(text, Not(HasSubstr(R"(rdma_tx_bytes_total{device="mana_0")")));
  EXPECT_THAT(text, Not(HasSubstr(R"(type="cq")")));
}

TEST_F(Once, KeepsCountersExactInJson) {
  v1::HostReport report;
  ASSERT_TRUE(
      google::protobuf::util::JsonStringToMessage(Render("json"), &report)
          .ok());
  std::vector<std::string> rows;
  for (const auto& row : report.devices(0).counters())
    rows.push_back(row.ShortDebugString());
  for (const auto& row : report.devices(0).signals())
    rows.push_back(row.ShortDebugString());
  EXPECT_THAT(
      rows,
      testing::IsSupersetOf(
          {R"(port: 1 scope: "port" name: "brand_new" value: 18446744073709551614)",
           R"(port: 1 name: "link_downs" unit: "events" saturated: true)"}));
  EXPECT_FALSE(report.devices(1).has_resources());
}

TEST_F(Once, ShowsPeopleWhatIsUnknownAndWhy) {
  const std::string text = Render("table");
  EXPECT_THAT(text, HasSubstr("Host node: id i-1, rack=r1\n"));
  EXPECT_THAT(text, ContainsRegex(R"(1 +link_downs +unknown +\(saturated\))"));
  EXPECT_THAT(text,
              ContainsRegex(R"(link_rate +25000000000 +bytes/s \(200 Gb/s\))"));
  EXPECT_THAT(text, ContainsRegex(R"(\(total\) +~7 +2 +\?)"));
  EXPECT_THAT(text, HasSubstr("sysfs: degraded\n    mana_0 port 1 status/rate: "
                              "Invalid argument\n"));
}

class OnceWithTracing : public Once {
 protected:
  OnceWithTracing() {
    const auto owned = [](Reading reading, const char* instance) {
      reading.tenant = "red";
      reading.job = "train";
      reading.instance = instance;
      return reading;
    };
    ResourceCensus census =
        *MakeCensus("ah: 100 ah_method: AH_METHOD_EXACT ah_slots: 10",
                    {{"pid: 7 command: 'app' tenant: 'red' job: 'train'",
                      "ah: 100 ah_method: AH_METHOD_EXACT ah_slots: 10"}});
    census.owners[0].ah_detail = ParseProto<v1::AhDetail>(
        "creates: 40 destroys: 5 failures {key: 'ENOMEM' value: 3} "
        "oldest_age {seconds: 90} older_than_tracing: 65 "
        "distinct_destinations: 10");
    snapshot_.devices.push_back(
        {ParseProto<v1::Device>("name: 'efa_0' driver: 'efa' ports {number: 1} "
                                "limits {key: 'ah' value: 64}"),
         {owned(MakeReading(0, "ah_errors", {{"failures", 3}}), "ENOMEM"),
          owned(MakeReading(0, "ah_errors", {{"failures", 2}}), "EINVAL"),
          owned(MakeReading(1, "set:qps", {{"tx_bytes", 77}}), "qp 5")},
         std::make_shared<ResourceCensus>(census)});
    snapshot_.host_readings = {
        MakeReading(0, "cm_events", {{"cm_send_req", 6}})};
  }
};

TEST_F(OnceWithTracing, KeepsOwnersAndInstancesApartForPrometheus) {
  const std::string text = Render("prometheus");
  for (
      const char* line :
      {R"(rdma_device_address_handles{device="efa_0"} 10)",
       R"(rdma_ah_failures_total{device="efa_0",tenant="red",tenant_job="train",counter_instance="ENOMEM"} 3)",
       R"(rdma_raw_total{device="efa_0",port="1",tenant="red",tenant_job="train",counter_instance="qp 5",scope="set:qps",counter="tx_bytes"} 77)",
       R"(rdma_raw_total{scope="cm_events",counter="cm_send_req"} 6)",
       R"(rdma_process_ah_destinations{device="efa_0",tenant="red",tenant_job="train",pid="7",command="app"} 10)"}) {
    EXPECT_THAT(text, HasSubstr(std::string("\n") + line + "\n"));
  }
  EXPECT_THAT(text, Not(HasSubstr(R"(rdma_tx_bytes_total{device="efa_0")")));
  EXPECT_THAT(text, Not(HasSubstr(R"(address_handles{device="mlx5_0")")));
}

TEST_F(OnceWithTracing, ShowsAhDetailInTheTableAndJson) {
  const std::string text = Render("table");
  for (const char* line : {"all +ah_failures +3 +calls +red +train +ENOMEM\n",
                           "red +train +7 +app +40 +5 +>=1m30s +10 +ENOMEM 3\n",
                           R"(Whole host.*cm_events/cm_send_req +6)"}) {
    EXPECT_THAT(text, ContainsRegex(line));
  }
  const size_t heading = text.find("AH_SLOTS");
  EXPECT_GT(heading, text.find("Device efa_0"));
  const size_t column = heading - text.rfind('\n', heading);
  EXPECT_EQ(text.substr(text.find("\n  (limit)", heading) + column, 3), "64\n");

  v1::HostReport report;
  ASSERT_TRUE(
      google::protobuf::util::JsonStringToMessage(Render("json"), &report)
          .ok());
  EXPECT_EQ(report.devices(2).owners(0).ah_detail().older_than_tracing(), 65);
  EXPECT_EQ(report.devices(2).counters(0).instance(), "EINVAL");
  EXPECT_EQ(report.counters(0).value(), 6);
}

TEST_F(OnceWithTracing, PassesPromtoolWithEverySignal) {
  REQUIRE_OR_SKIP(IsOnPath("promtool"), "promtool");
  for (const CatalogEntry& entry : CatalogEntries()) {
    if (entry.info.signal == nullptr || entry.scope == "resources") continue;
    DeviceSnapshot& device = snapshot_.devices.emplace_back();
    device.device.set_name(std::to_string(snapshot_.devices.size()));
    device.device.set_driver(std::string(entry.driver));
    device.readings = {
        MakeReading(1, std::string(entry.scope),
                    {{absl::StrReplaceAll(entry.name, {{"#", "0"}}), 1}})};
  }
  const TempDir dir;
  Subprocess promtool({"sh", "-c", "promtool check metrics < \"$0\"",
                       dir.Write("metrics", Render("prometheus"))});
  EXPECT_EQ(promtool.Wait(), 0) << promtool.out() << promtool.err();
}

TEST_F(Once, SaysThatThereIsNoDevice) {
  snapshot_ = {};
  EXPECT_THAT(Render("table"), HasSubstr("No RDMA devices"));
  EXPECT_THAT(Render("prometheus"), HasSubstr("\nrdma_devices 0\n"));
  EXPECT_THAT(
      FindRenderer("jsn").status(),
      IsError(absl::StatusCode::kInvalidArgument, R"(did you mean "json")"));
}

}  // namespace
}  // namespace rdmascope
