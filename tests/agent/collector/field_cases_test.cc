// Conditions that have broken other RDMA monitors, and other projects' trees.
// The cases that involve ethtool are in ethtool_source_test.cc.

#include <sys/inotify.h>

#include <filesystem>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "agent/collector/change_log.h"
#include "agent/sources/registry.h"
#include "agent/sources/sysfs/attribute.h"
#include "common/catalog/catalog.h"
#include "common/unique_fd.h"
#include "tests/agent/collector/fake_host.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"

namespace rdmascope {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::StartsWith;

// Tells whether anything in a tree has had one of `events` since it was made.
class Tripwire {
 public:
  Tripwire(const std::string& root, uint32_t events)
      : fd_(inotify_init1(IN_NONBLOCK)) {
    std::vector<std::string> paths = {root};
    for (const auto& entry :
         std::filesystem::recursive_directory_iterator(root)) {
      paths.push_back(entry.path());
    }
    for (const std::string& path : paths) {
      EXPECT_GE(
          inotify_add_watch(fd_.get(), path.c_str(), events | IN_DONT_FOLLOW),
          0);
    }
  }

  bool Tripped() const {
    char events[4096];
    return read(fd_.get(), events, sizeof(events)) > 0;
  }

 private:
  UniqueFd fd_;
};

// The port's counters that feed a signal, in the signal's unit.
std::map<std::string, double> Feeding(const Snapshot& snapshot,
                                      const std::string& name,
                                      absl::string_view signal) {
  std::map<std::string, double> found;
  const DeviceSnapshot& device = DeviceNamed(snapshot, name);
  for (const Reading& reading : device.readings) {
    for (size_t i = 0; i < reading.values.size(); ++i) {
      const std::string& counter = (*reading.names)[i];
      const CounterInfo info =
          LookUpCounter(device.device.driver(), reading.scope, counter);
      if (info.signal == nullptr || info.signal->name != signal) continue;
      found[counter] = static_cast<double>(reading.values[i]) * info.scale;
    }
  }
  return found;
}

TEST(FieldCases, Case1UnreadableRateCostsOnlyTheRate) {
  FakeHost host;
  host.AddPort("mana_0");
  host.AddPort("mlx5_0");
  host.WriteRefusing("mana_0/ports/1/rate");

  const Snapshot& snapshot = host.Collect();
  EXPECT_EQ(CountersOf(snapshot, "mana_0", 1, "status"),
            (Counters{{"state", 4}, {"phys_state", 5}}));
  EXPECT_EQ(CountersOf(snapshot, "mana_0", 1, "counters").size(), 1);
  EXPECT_EQ(CountersOf(snapshot, "mlx5_0", 1, "status").at("rate"),
            12'500'000'000);
  EXPECT_THAT(ProblemsOf(snapshot, "sysfs"),
              ElementsAre("mana_0/1/status/rate: ports/1/rate: cannot read: "
                          "Invalid argument"));
}

TEST(FieldCases, Case2FailingCounterIsReportedAndNeverZero) {
  FakeHost host;
  host.AddPort("mlx5_0");
  host.WriteRefusing("mlx5_0/ports/1/counters/VL15_dropped");

  const Snapshot& snapshot = host.Collect();
  EXPECT_EQ(CountersOf(snapshot, "mlx5_0", 1, "counters"),
            (Counters{{"port_xmit_data", 1}}));
  EXPECT_EQ(StatusOf(snapshot, "sysfs").state(), v1::SOURCE_STATE_DEGRADED);
  EXPECT_THAT(ProblemsOf(snapshot, "sysfs"),
              ElementsAre(AllOf(StartsWith("mlx5_0/1/counters/VL15_dropped: "),
                                HasSubstr("Invalid argument"))));
}

TEST(FieldCases, Case3NothingOfAnExcludedDeviceIsOpened) {
  FakeHost host;
  for (const std::string name : {"mlx5_0", "mlx5_1", "mlx5_2"}) {
    host.AddPort(name);
    host.Write(name + "/node_guid", "0000:0000:0000:0000");
  }
  host.Link("mlx5_2/device", "../../../devices/0000:3b:00.2");
  host.options().exclusions = {{"*_1", "0000:3b:*"}};
  const Tripwire included(host.Path("mlx5_0"), IN_OPEN);
  const Tripwire by_name(host.Path("mlx5_1"), IN_OPEN);
  const Tripwire by_address(host.Path("mlx5_2"), IN_OPEN);

  EXPECT_THAT(DeviceNames(host.Collect()), ElementsAre("mlx5_0"));
  EXPECT_TRUE(included.Tripped());
  EXPECT_FALSE(by_name.Tripped());
  EXPECT_FALSE(by_address.Tripped());
}

TEST(FieldCases, Case3FailingFileIsLeftAloneForUpToFiveMinutes) {
  FakeHost host;
  host.WriteRefusing("symbol_error");
  Attribute file(host.Path("symbol_error"));
  Attribute::Buffer buffer;
  for (int second = 0; second <= 640; second += 10) {
    ASSERT_THAT(file.Read(absl::Seconds(second), buffer).status(),
                IsError(absl::StatusCode::kInvalidArgument, "cannot read"));
  }
  // It was tried at 0, 10, 20, 40, 80, 160, 320 and 620 s.
  host.Replace("symbol_error", "7");
  EXPECT_FALSE(file.Read(absl::Seconds(910), buffer).ok());
  EXPECT_EQ(Must(file.Read(absl::Seconds(920), buffer)), "7");
}

TEST(FieldCases, Case4TextInPlaceOfANumberIsAbsent) {
  FakeHost host;
  host.AddPort("i40iw0");
  host.Write("i40iw0/ports/1/counters/link_downed", "N/A (no PMA)");
  host.Write("i40iw0/ports/1/counters/port_xmit_data", "N/A (no PMA)");

  const Snapshot& snapshot = host.Collect();
  EXPECT_THAT(CountersOf(snapshot, "i40iw0", 1, "counters"), IsEmpty());
  EXPECT_EQ(CountersOf(snapshot, "i40iw0", 1, "status").size(), 3);
  EXPECT_THAT(ProblemsOf(snapshot, "sysfs"),
              ElementsAre("i40iw0/1/counters/: ports/1/counters/*: unexpected "
                          "text \"N/A (no PMA)\""));
}

TEST(FieldCases, ChangingBadTextIsOneLastingProblem) {
  FakeHost host;
  host.AddPort("dev0");
  for (const char* text : {"-12", "-13"}) {
    host.Write("dev0/ports/1/counters/link_downed", text);
    EXPECT_THAT(ProblemsOf(host.Collect(), "sysfs"),
                ElementsAre(testing::EndsWith("unexpected text \"-12\"")));
  }
}

TEST(FieldCases, Case5EveryAttributeAndDirectoryIsOptional) {
  FakeHost host;
  host.Write("irdma0/ports/1/hw_counters/cnpSent", "3");
  host.AddPort("mlx5_0");
  host.Write("mlx5_0/board_id", "MT_0000000008");

  const Snapshot& snapshot = host.Collect();
  EXPECT_EQ(CountersOf(snapshot, "irdma0", 1, "port"),
            (Counters{{"cnpSent", 3}}));
  EXPECT_EQ(DeviceNamed(snapshot, "irdma0").device.board_id(), "");
  EXPECT_EQ(DeviceNamed(snapshot, "mlx5_0").device.board_id(), "MT_0000000008");
  EXPECT_EQ(CountersOf(snapshot, "mlx5_0", 1, "counters").size(), 1);
  EXPECT_EQ(StatusOf(snapshot, "sysfs").state(), v1::SOURCE_STATE_WORKING);
}

TEST(FieldCases, Case6EfaBytesAreNotMultipliedByFour) {
  FakeHost host;
  host.Write("rdmap0s0/ports/1/hw_counters/tx_bytes", "456");
  const Snapshot& snapshot = host.Collect();
  EXPECT_THAT(Feeding(snapshot, "rdmap0s0", "tx_bytes"),
              ElementsAre(Pair("tx_bytes", 456)));
  EXPECT_THAT(ProblemsOf(snapshot, "sysfs"), IsEmpty());
}

TEST(FieldCases, Case7HostWithoutRdmaIsQuiet) {
  FakeHost host;
  host.options().sources = Must(MakeSources({}));
  const Snapshot& snapshot = host.Collect();
  EXPECT_THAT(snapshot.devices, IsEmpty());
  EXPECT_EQ(snapshot.sources.size(), 8);
  for (const v1::SourceStatus& status : snapshot.sources) {
    EXPECT_EQ(status.state(), v1::SOURCE_STATE_WORKING) << status.source();
    EXPECT_EQ(status.problems_size(), 0) << status.source();
  }
  EXPECT_THAT(ChangeLog().Update(snapshot), IsEmpty());
}

TEST(FieldCases, Case8ContainersViewSaysThatItIsBlindAndWhy) {
  FakeHost host;
  host.AddPort("mlx5_0");
  host.Remove("mlx5_0/ports/1/counters");
  host.Link("mlx5_1", "../../devices/pci0000:00/infiniband/mlx5_1");

  const Snapshot& snapshot = host.Collect();
  EXPECT_EQ(CountersOf(snapshot, "mlx5_0", 1, "status").size(), 3);
  EXPECT_THAT(
      ProblemsOf(snapshot, "sysfs"),
      ElementsAre(
          AllOf(StartsWith("mlx5_0/1//: ports/1/ has no counters"),
                HasSubstr("network namespace"), HasSubstr("--sysfs_root")),
          AllOf(StartsWith("mlx5_1/0//: "), HasSubstr("leads nowhere"),
                HasSubstr("--sysfs_root"))));
}

TEST(FieldCases, Case10UnknownCounterIsCarriedThrough) {
  FakeHost host;
  host.Write("efa_0/ports/1/hw_counters/unresponsive_remote_events", "2");
  host.Write("efa_0/ports/1/hw_counters/not yet invented", "9");
  EXPECT_EQ(
      CountersOf(host.Collect(), "efa_0", 1, "port"),
      (Counters{{"unresponsive_remote_events", 2}, {"not yet invented", 9}}));
}

TEST(FieldCases, Case11Mlx5BytesComeFromTheStandardCounters) {
  FakeHost host;
  host.Write("mlx5_0/ports/1/hw_counters/np_cnp_sent", "0");
  host.Write("mlx5_0/ports/1/counters/port_xmit_data", "1000");
  const Snapshot& snapshot = host.Collect();
  EXPECT_THAT(Feeding(snapshot, "mlx5_0", "tx_bytes"),
              ElementsAre(Pair("port_xmit_data", 4000)));
  EXPECT_THAT(Feeding(snapshot, "mlx5_0", "rx_bytes"), IsEmpty());
}

TEST(FieldCases, Case13ExtendedCountersAreReadBesideSaturatedOnes) {
  FakeHost host;
  host.Write("mlx4_0/ports/1/counters/port_xmit_data", "4294967295");
  host.Write("mlx4_0/ports/1/counters_ext/port_xmit_data_64", "9000000000");
  const Snapshot& snapshot = host.Collect();
  EXPECT_EQ(CountersOf(snapshot, "mlx4_0", 1, "counters"),
            (Counters{{"port_xmit_data", 4'294'967'295}}));
  EXPECT_EQ(CountersOf(snapshot, "mlx4_0", 1, "counters_ext"),
            (Counters{{"port_xmit_data_64", 9'000'000'000}}));
}

TEST(FieldCases, Case14NothingIsEverOpenedForWriting) {
  FakeHost host;
  host.AddPort("mlx5_0");
  host.Write("mlx5_0/ports/1/counters/symbol_error", "500");
  host.Write("mlx5_0/ports/1/hw_counters/lifespan", "10");
  const Tripwire writes(host.Path(""), IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB |
                                           IN_CREATE | IN_DELETE);
  host.Collect();
  EXPECT_THAT(CountersOf(host.Collect(), "mlx5_0", 1, "counters"),
              Contains(Pair("symbol_error", 500)));
  host.DestroyCollector();
  EXPECT_FALSE(writes.Tripped());
}

class SharedTrees : public testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_OR_SKIP(!SharedPath("sysfs-trees").empty(), "the sysfs trees");
  }

  const Snapshot& Read(const std::string& tree) {
    host_.options().sysfs_root = SharedPath("sysfs-trees/" + tree);
    return host_.Collect();
  }

  static std::vector<std::string> Lines(const std::string& file) {
    return absl::StrSplit(FileContent(SharedPath("sysfs-trees/" + file)), '\n',
                          absl::SkipEmpty());
  }

  // `file` is relative to the port. In the unit of its signal, if it has one.
  static double Value(const Snapshot& snapshot, const std::string& device,
                      const std::string& port, const std::string& file) {
    std::pair<std::string, std::string> place = absl::StrSplit(file, '/');
    if (place.second.empty()) place = {"status", file};
    if (place.first == "hw_counters") place.first = "port";
    const auto& [scope, name] = place;
    const uint64_t raw =
        CountersOf(snapshot, device, std::stoi(port), scope).at(name);
    return static_cast<double>(raw) *
           LookUpCounter(DeviceNamed(snapshot, device).device.driver(), scope,
                         name)
               .scale;
  }

 private:
  FakeHost host_;
};

TEST_F(SharedTrees, Procfs) {
  const Snapshot& snapshot = Read("procfs");
  const std::vector<std::string> rows = Lines("procfs/expected.tsv");
  ASSERT_EQ(rows.size(), 1 + 101);
  for (size_t i = 1; i < rows.size(); ++i) {
    SCOPED_TRACE(rows[i]);
    const std::vector<std::string> row = absl::StrSplit(rows[i], '\t');
    if (row[2] == "hw_counters/lifespan") {
      EXPECT_FALSE(
          CountersOf(snapshot, row[0], 1, "port").contains("lifespan"));
    } else {
      EXPECT_EQ(Value(snapshot, row[0], row[1], row[2]), std::stod(row[3]));
    }
  }
  EXPECT_EQ(DeviceNamed(snapshot, "mlx5_0").device.driver(), "mlx5");
  EXPECT_EQ(DeviceNamed(snapshot, "mlx5_0").device.id(), "0a7f:bc12:45ef:d23b");
  EXPECT_THAT(ProblemsOf(snapshot, "sysfs"), IsEmpty());
}

TEST_F(SharedTrees, NodeExporter) {
  const std::map<std::string, std::string> files = {
      {"legacy_data_received_bytes_total", "counters_ext/port_rcv_data_64"},
      {"legacy_data_transmitted_bytes_total", "counters_ext/port_xmit_data_64"},
      {"legacy_multicast_packets_received_total",
       "counters_ext/port_multicast_rcv_packets"},
      {"legacy_multicast_packets_transmitted_total",
       "counters_ext/port_multicast_xmit_packets"},
      {"legacy_packets_received_total", "counters_ext/port_rcv_packets_64"},
      {"legacy_packets_transmitted_total", "counters_ext/port_xmit_packets_64"},
      {"legacy_unicast_packets_received_total",
       "counters_ext/port_unicast_rcv_packets"},
      {"legacy_unicast_packets_transmitted_total",
       "counters_ext/port_unicast_xmit_packets"},
      {"link_downed_total", "counters/link_downed"},
      {"link_error_recovery_total", "counters/link_error_recovery"},
      {"multicast_packets_received_total", "counters/multicast_rcv_packets"},
      {"multicast_packets_transmitted_total",
       "counters/multicast_xmit_packets"},
      {"physical_state_id", "phys_state"},
      {"port_constraint_errors_received_total",
       "counters/port_rcv_constraint_errors"},
      {"port_constraint_errors_transmitted_total",
       "counters/port_xmit_constraint_errors"},
      {"port_data_received_bytes_total", "counters/port_rcv_data"},
      {"port_data_transmitted_bytes_total", "counters/port_xmit_data"},
      {"port_discards_received_total", "counters/port_rcv_discards"},
      {"port_discards_transmitted_total", "counters/port_xmit_discards"},
      {"port_errors_received_total", "counters/port_rcv_errors"},
      {"port_packets_received_total", "counters/port_rcv_packets"},
      {"port_packets_transmitted_total", "counters/port_xmit_packets"},
      {"port_transmit_wait_total", "counters/port_xmit_wait"},
      {"rate_bytes_per_second", "rate"},
      {"state_id", "state"},
      {"unicast_packets_received_total", "counters/unicast_rcv_packets"},
      {"unicast_packets_transmitted_total", "counters/unicast_xmit_packets"},
  };
  const Snapshot& snapshot = Read("node_exporter");
  const std::vector<std::string> samples = Lines("node_exporter/expected.prom");
  ASSERT_EQ(samples.size(), 51);
  for (const std::string& sample : samples) {
    SCOPED_TRACE(sample);
    // The labels' values are the odd parts.
    const std::vector<std::string> parts = absl::StrSplit(sample, '"');
    const absl::string_view rest =
        absl::StripPrefix(sample, "node_infiniband_");
    const std::string metric(rest.substr(0, rest.find('{')));
    if (metric == "info") {
      const v1::Device& device = DeviceNamed(snapshot, parts[3]).device;
      EXPECT_EQ(device.board_id(), parts[1]);
      EXPECT_EQ(device.firmware_version(), parts[5]);
      EXPECT_EQ(device.hca_type(), parts[7]);
    } else {
      EXPECT_EQ(Value(snapshot, parts[1], parts[3], files.at(metric)),
                std::stod(sample.substr(sample.rfind(' '))));
    }
  }
  EXPECT_THAT(CountersOf(snapshot, "i40iw0", 1, "counters"), IsEmpty());
}

TEST_F(SharedTrees, RdmaExporterBasic) {
  const Snapshot& snapshot = Read("rdma_exporter_basic");
  EXPECT_EQ(CountersOf(snapshot, "mlx5_0", 1, "counters"),
            (Counters{{"port_rcv_data", 456}, {"port_xmit_data", 123}}));
  EXPECT_EQ(CountersOf(snapshot, "mlx5_0", 1, "port"),
            (Counters{{"symbol_errors", 11}}));
  EXPECT_EQ(CountersOf(snapshot, "mlx5_0", 2, "counters"),
            (Counters{{"port_xmit_data", 789}}));
  EXPECT_EQ(CountersOf(snapshot, "mlx5_0", 2, "status"),
            (Counters{{"state", 1}, {"phys_state", 3}, {"rate", 0}}));
  const v1::Device& device = DeviceNamed(snapshot, "mlx5_0").device;
  EXPECT_EQ(device.ports(0).netdev(), "ens1f0np0");
  EXPECT_EQ(device.ports(1).link_layer(), "Ethernet");
  EXPECT_THAT(ProblemsOf(snapshot, "sysfs"), IsEmpty());
}

TEST_F(SharedTrees, RdmaExporterEfa) {
  const Snapshot& snapshot = Read("rdma_exporter_efa");
  EXPECT_THAT(Feeding(snapshot, "rdmap0s0", "tx_bytes"),
              ElementsAre(Pair("tx_bytes", 456)));
  EXPECT_THAT(Feeding(snapshot, "rdmap0s0", "rx_bytes"),
              ElementsAre(Pair("rx_bytes", 123)));
  EXPECT_THAT(ProblemsOf(snapshot, "sysfs"), IsEmpty());
}

TEST_F(SharedTrees, RdmaExporterGuestVf) {
  const Snapshot& snapshot = Read("rdma_exporter_guest_vf");
  EXPECT_EQ(Value(snapshot, "mlx5_0", "1", "counters/port_rcv_data"), 800);
  EXPECT_EQ(
      CountersOf(snapshot, "mlx5_0", 1, "status"),
      (Counters{{"state", 4}, {"phys_state", 5}, {"rate", 12'500'000'000}}));
  EXPECT_THAT(ProblemsOf(snapshot, "sysfs"), IsEmpty());
}

TEST_F(SharedTrees, RdmaExporterVf) {
  const Snapshot& snapshot = Read("rdma_exporter_vf");
  EXPECT_EQ(Value(snapshot, "mlx5_0", "1", "counters/port_rcv_data"), 800);
  EXPECT_EQ(Value(snapshot, "mlx5_4", "1", "counters/port_rcv_data"), 4936);
  EXPECT_EQ(Value(snapshot, "mlx5_4", "1", "rate"), 50e9);
  EXPECT_THAT(ProblemsOf(snapshot, "sysfs"), IsEmpty());
}

}  // namespace
}  // namespace rdmascope
