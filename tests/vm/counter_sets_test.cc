// Counter sets, from the config to the aggregator's answers. iproute2's `rdma`
// plays the other program, and says what the kernel's settings are.

#include <cmath>
#include <filesystem>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/vm/support/guest_fixture.h"
#include "tests/vm/support/pod.h"
#include "tests/vm/support/scripted_device.h"

namespace rdmascope {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Pair;
using testing::UnorderedElementsAre;

// A process in a pod, with RC QPs and then UD QPs, numbered in a row.
class QpHolder {
 public:
  QpHolder(const ScriptedDevice& device, const std::string& tenant, int rc,
           int ud = 0)
      : device_(device),
        process_(InPod(tenant, "worker",
                       {QP_HOLDER_PATH, device.name(), absl::StrCat(rc),
                        absl::StrCat(ud)})) {
    Eventually([&] { return !process_.out().empty() || !process_.Running(); });
    if (process_.out().empty()) throw std::runtime_error(process_.err());
    first_qp_ = ParseNumbers(process_.out()).at("qp");
  }

  void Count(uint32_t events, int qp = 0) const {
    device_.CountOnQp(first_qp_ + qp, "out_of_buffer", events);
  }
  void Exit() { process_.Stop(); }

 private:
  const ScriptedDevice& device_;
  Subprocess process_;
  uint32_t first_qp_;
};

std::string Statistic(const std::string& arguments) {
  return Shell("rdma statistic " + arguments);
}

// Such as "auto pid;cntn 1;cc_rx_ce_pkts;". Empty if nothing is set.
std::string SettingsOf(const ScriptedDevice& device) {
  const std::string link = " link " + device.name() + "/1";
  return Shell(absl::StrCat("(rdma statistic qp mode", link,
                            "; rdma statistic qp show", link,
                            "; rdma statistic mode", link, ") | grep -oE ",
                            "'auto (pid|type)[a-z,]*|cntn [0-9]+|cc_[a-z_]+'"
                            " | tr '\\n' ';'"));
}

size_t Occurrences(const std::string& text, const std::string& part) {
  return std::vector<std::string>(absl::StrSplit(text, part)).size() - 1;
}

class CounterSetsTest : public GuestTest {
 protected:
  // `wrapper` is a command that runs the agent. Returns at once.
  void Start(const std::string& sets, std::vector<std::string> wrapper = {}) {
    wrapper.insert(
        wrapper.end(),
        {ProgramPath("rdmascope-agent"),
         "--aggregator=" + aggregator_.address(), "--host=guest",
         "--interval=250ms", "--device_timeout=2s", "--sources=netlink,sets",
         "--exclude_devices=efa_0,mana_0,mlx5_0", "--farewell=agent",
         "--state_dir=" + dir_.Path("state"), Config(sets)});
    agent_.emplace(wrapper);
  }

  std::string Config(const std::string& sets) {
    return "--config=" + dir_.Write("agent.yaml", "counter_sets:\n" + sets);
  }

  v1::GetHostResponse HostSoFar() {
    return aggregator_.GetHost("host: 'guest'").value_or(v1::GetHostResponse());
  }

  // The latest values of "set:NAME/COUNTER", by "INSTANCE TENANT".
  Numbers Values(const std::string& name) {
    const v1::GetHostResponse host = HostSoFar();
    Numbers values;
    for (const v1::CounterValue& counter : host.counters()) {
      if (counter.counter() != name) continue;
      values[absl::StrCat(counter.instance(),
                          counter.tenant().empty() ? "" : " ",
                          counter.tenant())] = counter.value();
    }
    return values;
  }

  // Each as "SCOPE CAUSE". "working" for none, and empty with no such source.
  std::vector<std::string> Problems() {
    const v1::GetHostResponse host = HostSoFar();
    std::vector<std::string> problems;
    for (const v1::SourceStatus& source : host.summary().sources()) {
      if (source.source() != "sets") continue;
      if (source.state() == v1::SOURCE_STATE_WORKING)
        problems.emplace_back("working");
      for (const v1::Problem& problem : source.problems()) {
        EXPECT_FALSE(problem.recovered()) << problem.cause();
        problems.push_back(problem.scope() + " " + problem.cause());
      }
    }
    return problems;
  }

  Numbers IncreaseByTenant(const std::string& counter) {
    const v1::QueryRangeResponse response = Must(aggregator_.QueryRange(
        "counter: '" + counter + "' function: 'increase' group_by: 'tenant'"));
    Numbers sums;
    for (const v1::Series& series : response.series()) {
      double sum = 0;
      for (const v1::Point& point : series.points()) sum += point.value();
      sums[series.group().at("tenant")] = std::llround(sum);
    }
    return sums;
  }

  bool HasLedger() {
    return std::filesystem::exists(dir_.Path("state/device_settings"));
  }

  TempDir dir_;
};

TEST_F(CounterSetsTest, TenantsSeriesOutliveTheirProcessesAndTheirWraps) {
  const ScriptedDevice nic("nic", "mlx5", 10);
  QpHolder early(nic, "team-c", 1);
  Start(R"(
  tenants: {devices: "ni?", points: [{qps: by_process}]}
  types: {devices: nic, points: [{qps: by_type, counters: out_of_buffer}]})");
  ASSERT_EVENTUALLY(Problems(),
                    Contains(HasSubstr("set:tenants qps: no QP is bound")));

  QpHolder first(nic, "team-a", 1, 1);
  const QpHolder second(nic, "team-a", 1);
  const QpHolder other(nic, "team-b", 1);
  early.Count(9);
  first.Count(100);
  first.Count(20, 1);
  second.Count(3);
  other.Count(4'000'000'000);
  const std::string counter = "set:tenants/out_of_buffer";
  ASSERT_EVENTUALLY(
      Values(counter),
      ElementsAre(Pair("qps team-a", 123), Pair("qps team-b", 4'000'000'000)));
  EXPECT_THAT(Problems(),
              Contains(HasSubstr("some QPs are older than automatic mode")));
  EXPECT_THAT(Values("set:types/out_of_buffer"),
              ElementsAre(Pair("qps/RC", 4'000'000'103), Pair("qps/UD", 20)));
  EXPECT_THAT(Values("set:tenants/np_cnp_sent"), IsEmpty());
  EXPECT_THAT(Values("set:types/out_of_sequence"), IsEmpty());

  // The successor's counter gets the id that has just been freed.
  early.Exit();
  first.Exit();
  const QpHolder successor(nic, "team-a", 1);
  successor.Count(7);
  other.Count(400'000'000);
  ASSERT_EVENTUALLY(
      Values(counter),
      ElementsAre(Pair("qps team-a", 130), Pair("qps team-b", 4'400'000'000)));
  ASSERT_EVENTUALLY(Problems(), ElementsAre("working"));
  EXPECT_THAT(IncreaseByTenant(counter),
              ElementsAre(Pair("team-a", 130), Pair("team-b", 4'400'000'000)));

  EXPECT_THAT(SettingsOf(nic), AllOf(HasSubstr("auto"), HasSubstr("cntn")));
  StopAgent();
  EXPECT_EQ(SettingsOf(nic), "");
  EXPECT_FALSE(HasLedger());
}

TEST_F(CounterSetsTest, OtherProgramsSettingsAreReadOrReportedAndStay) {
  const ScriptedDevice automatic("automatic", "mlx5", 10);
  const ScriptedDevice manual("manual", "mlx5", 11);
  Statistic("qp set link automatic/1 auto pid on");
  Statistic("set link manual/1 optional-counters cc_rx_ce_pkts,cc_tx_cnp_pkts");
  const QpHolder grouped(automatic, "team-a", 2);
  const QpHolder numbered(manual, "team-b", 2);
  Statistic("qp bind link manual/1 lqpn 100");
  grouped.Count(1000);
  numbered.Count(1000);
  const std::string before = SettingsOf(automatic) + SettingsOf(manual);
  ASSERT_EQ(before, "auto pid;cntn 1;cntn 1;cc_rx_ce_pkts;cc_tx_cnp_pkts;");

  Start(R"(
  a: {devices: automatic, points: [{qps: by_process}]}
  m:
    devices: "m?nual"
    points:
    - {name: db, qp_numbers: [100, 101, 500]}
    - {name: cc, optional: [cc_rx_ce_pkts, cc_rx_cnp_pkts]}
  late: {devices: "man*", points: [{qps: by_type}]})");
  ASSERT_EVENTUALLY(Values("set:m/out_of_buffer"),
                    ElementsAre(Pair("db team-b", 0)));
  ASSERT_EVENTUALLY(Values("set:a/out_of_buffer"),
                    ElementsAre(Pair("qps team-a", 0)));
  grouped.Count(5);
  numbered.Count(10);
  numbered.Count(1, 1);
  manual.Set("port/cc_rx_cnp_pkts", 42);
  ASSERT_EVENTUALLY(Values("set:m/cc_rx_cnp_pkts"),
                    ElementsAre(Pair("cc", 42)));
  ASSERT_EVENTUALLY(Values("set:m/out_of_buffer"),
                    ElementsAre(Pair("db team-b", 11)));
  ASSERT_EVENTUALLY(Values("set:a/out_of_buffer"),
                    ElementsAre(Pair("qps team-a", 5)));
  EXPECT_THAT(Problems(), UnorderedElementsAre(
                              "set:m db: the port has no such QP (QP 500)",
                              HasSubstr("set:late qps: it contradicts set:m")));
  EXPECT_EQ(SettingsOf(manual),
            "cntn 1;cntn 2;cc_rx_ce_pkts;cc_rx_cnp_pkts;cc_tx_cnp_pkts;");
  StopAgent();
  EXPECT_EQ(SettingsOf(automatic) + SettingsOf(manual), before);

  const ScriptedDevice typed("typed", "mlx5", 12);
  Statistic("qp set link typed/1 auto type on");
  Start(R"(
  a: {devices: automatic, points: [{qp_numbers: 100}]}
  m: {devices: [manual, typed], points: [{qps: by_process}]})");
  ASSERT_EVENTUALLY(Problems(),
                    UnorderedElementsAre(
                        HasSubstr("counts it together with other QPs"),
                        HasSubstr("another program has bound QPs"),
                        HasSubstr("group QPs by type, which is left alone")));
  StopAgent();
  EXPECT_EQ(SettingsOf(typed), "auto type;");
  EXPECT_EQ(SettingsOf(automatic) + SettingsOf(manual), before);
}

TEST_F(CounterSetsTest, AfterAKillTheNextRunResumesOrUndoes) {
  const ScriptedDevice automatic("automatic", "mlx5", 10);
  const ScriptedDevice manual("manual", "mlx5", 11);
  const QpHolder numbered(manual, "team-b", 1);
  const std::string sets = R"(
  a: {devices: automatic, points: [{qps: by_process}, {optional: cc_rx_ce_pkts}]}
  m: {devices: manual, points: [{qp_numbers: 100}]})";
  Shell(absl::StrCat(ProgramPath("rdmascope-agent"), " --once --sources=sets ",
                     Config(sets)));
  EXPECT_EQ(SettingsOf(automatic) + SettingsOf(manual), "");

  Start(sets);
  ASSERT_EVENTUALLY(Problems(), ElementsAre(HasSubstr("no QP is bound")));
  const QpHolder grouped(automatic, "team-a", 1);
  grouped.Count(50);
  ASSERT_EVENTUALLY(Values("set:a/out_of_buffer"),
                    ElementsAre(Pair("qps team-a", 50)));
  agent_->Stop(SIGKILL);

  // The QP is still bound, and its 50 are not counted a second time.
  Start(sets);
  ASSERT_EVENTUALLY(Values("set:a/out_of_buffer"),
                    ElementsAre(Pair("qps team-a", 0)));
  grouped.Count(2);
  ASSERT_EVENTUALLY(IncreaseByTenant("set:a/out_of_buffer"),
                    ElementsAre(Pair("team-a", 52)));
  agent_->Stop(SIGKILL);
  EXPECT_EQ(SettingsOf(automatic) + SettingsOf(manual),
            "auto pid;cntn 1;cc_rx_ce_pkts;cntn 1;");

  Start("");
  ASSERT_EVENTUALLY(HasLedger(), false);
  EXPECT_EQ(SettingsOf(automatic) + SettingsOf(manual), "");
}

TEST_F(CounterSetsTest, NeitherAStuckDeviceNorAnEndlessDumpHoldsUpTheRest) {
  const ScriptedDevice stuck("stuck", "mlx5", 10);
  const ScriptedDevice crowded("crowded", "mlx5", 11);
  Start(
      "  s: {devices: [stuck, crowded], points: [{qps: by_type}, {optional: "
      "cc_rx_ce_pkts}]}");
  ASSERT_EVENTUALLY(Problems(), testing::SizeIs(2));
  QpHolder crowd(crowded, "team-a", 2800);
  ASSERT_EVENTUALLY(Problems(),
                    Contains(HasSubstr("more QPs than the kernel can list")));
  crowd.Exit();
  ASSERT_EVENTUALLY(Problems(), testing::Each(HasSubstr("no QP is bound")));

  stuck.SetFault("hang");
  kill(agent_->pid(), SIGTERM);
  // The kernel keeps the process until its last thread is out of the driver.
  ASSERT_EVENTUALLY(
      FileContent(absl::StrCat("/proc/", agent_->pid(), "/status")),
      HasSubstr("zombie"));
  EXPECT_EQ(SettingsOf(crowded), "");
  stuck.SetFault("none");
  EXPECT_EQ(agent_->Wait(), 0);
  EXPECT_EQ(SettingsOf(stuck), "auto type;cc_rx_ce_pkts;");
  EXPECT_TRUE(HasLedger());
}

TEST_F(CounterSetsTest, WhatCannotWorkSaysWhy) {
  const ScriptedDevice nic("nic", "mlx5", 10);
  Start(R"(
  soft: {devices: rxe0, points: [{qps: by_process}, {optional: cc_rx_ce_pkts}, {flows: {}}]}
  typo: {devices: nic, points: [{optional: cc_rx_cnp_pkt}]}
  nowhere: {devices: "bnxt_*", points: [{qps: by_type}]}
  no_port: {devices: nic, port: 2, points: [{qps: by_type}]})");
  ASSERT_EVENTUALLY(
      Problems(),
      UnorderedElementsAre(
          HasSubstr(
              "set:soft qps: no QP is bound; rxe is not known to have per-QP"),
          "set:soft optional: the port has no optional counters",
          "set:soft flows: the device has no flow counters: "
          "ibv_create_counters: "
          "Operation not supported",
          HasSubstr("did you mean \"cc_rx_cnp_pkts\""),
          "set:nowhere no device matches bnxt_*",
          "set:no_port the device has no port 2"));
  const Workload holder("team-a", {"--device=rxe0", "--cqs=1", "--qps=1"});
  EXPECT_THAT(Statistic("qp mode link rxe0/1"), HasSubstr("pid"));
  EXPECT_THAT(Statistic("qp show link rxe0/1"), Not(HasSubstr("cntn")));
  const auto blinded_by_sets =
      Contains(testing::Property(&v1::BlindSpot::source, "sets"));
  EXPECT_THAT(
      Must(aggregator_.Rank("counter: 'set:soft/packets'")).coverage().blind(),
      blinded_by_sets);
  EXPECT_THAT(Must(aggregator_.Rank("signal: 'cnp_sent'")).coverage().blind(),
              Not(blinded_by_sets));
  StopAgent();
  EXPECT_THAT(Statistic("qp mode link rxe0/1"), Not(HasSubstr("pid")));

  Start(
      "  s: {devices: nic, points: [{qps: by_process}, {optional: "
      "cc_rx_ce_pkts}]}",
      {"setpriv", "--bounding-set=-net_admin"});
  ASSERT_EVENTUALLY(Problems(),
                    ElementsAre(HasSubstr("without CAP_NET_ADMIN"),
                                HasSubstr("without CAP_NET_ADMIN")));
  StopAgent();
  EXPECT_FALSE(HasLedger());
}

TEST_F(CounterSetsTest, FlowsAreCountedInOneReadAndNeverDiverted) {
  dir_.Write("always_trap", "");
  Start(R"(
  storage:
    devices: rxe0
    points:
    - name: nvme
      flows:
      - {protocol: tcp, source: 10.1.2.3/20, destination_port: 4420}
      - {protocol: udp, destination: "fd00:1::/32", source_port: 7}
  all: {devices: rxe0, points: [{flows: {}}]})",
        {"env", "LD_PRELOAD=" STAND_IN_PATH, "STAND_IN_DIR=" + dir_.path()});
  ASSERT_EVENTUALLY(
      Problems(), ElementsAre(HasSubstr("DONT_TRAP"), HasSubstr("DONT_TRAP")));
  EXPECT_THAT(Values("set:all/packets"), IsEmpty());

  dir_.Write("packets", R"(tcp 10.1.15.1 10.9.0.1 5000 4420 1000
                           udp fd00:2::1 fd00:1:5::1 7 9 200
                           tcp 10.1.16.1 10.9.0.1 5000 4420 1
                           tcp 10.1.15.1 10.9.0.1 4420 5000 2
                           udp 10.1.15.1 10.9.0.1 7 4420 4
                           udp fd00:1::1 fd00:2::1 7 9 8)");
  std::filesystem::remove(dir_.Path("always_trap"));
  ASSERT_EVENTUALLY(Problems(), ElementsAre("working"));
  EXPECT_THAT(Values("set:storage/packets"), ElementsAre(Pair("nvme", 2)));
  EXPECT_THAT(Values("set:storage/bytes"), ElementsAre(Pair("nvme", 1200)));
  EXPECT_THAT(Values("set:all/bytes"), ElementsAre(Pair("flows", 1215)));
  StopAgent();

  const std::string log = agent_->err();
  EXPECT_THAT(log, Not(HasSubstr("diverts traffic")));
  EXPECT_EQ(Occurrences(log, "stand-in: create_flow at priority 0"), 2);
  EXPECT_EQ(Occurrences(log, "stand-in: create_flow at priority 1"), 1);
  EXPECT_EQ(Occurrences(log, "stand-in: destroy_flow"), 3);
  EXPECT_EQ(Occurrences(log, "stand-in: destroy_counters"),
            Occurrences(log, "stand-in: create_counters"));
  // A tick reads the sets in turn, each of them once.
  EXPECT_THAT(log,
              AllOf(HasSubstr("read 2 flows\nstand-in: read 1 flows"),
                    Not(HasSubstr("read 2 flows\nstand-in: read 2 flows"))));
}

}  // namespace
}  // namespace rdmascope
