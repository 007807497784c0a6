#include "agent/collector/collector.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <atomic>
#include <filesystem>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "agent/collector/change_log.h"
#include "agent/collector/device_worker.h"
#include "agent/sources/registry.h"
#include "agent/sources/sets/sets_source.h"
#include "agent/sources/sysfs/attribute.h"
#include "agent/sources/sysfs/sysfs_source.h"
#include "tests/agent/collector/fake_host.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"

namespace rdmascope {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

constexpr char kXmitData[] = "mlx5_0/ports/1/counters/port_xmit_data";

uint64_t XmitData(FakeHost& host) {
  return CountersOf(host.Collect(), "mlx5_0", 1, "counters")
      .at("port_xmit_data");
}

// Waits until the tree is old enough to be trusted not to have changed.
void LetSettle(FakeHost& host, const std::string& directory) {
  WatchedDirectory watch(host.Path(directory));
  ASSERT_TRUE(Eventually([&] { return !watch.Changed(); }));
  host.Collect();
}

TEST(Parsing, TakesOnlyWhatIsOfTheRightForm) {
  EXPECT_EQ(ParseCounter("18446744073709551615"), UINT64_MAX);
  for (const char* bad : {"", "-1", "1.5", "12 x", "18446744073709551616"}) {
    EXPECT_EQ(ParseCounter(bad), std::nullopt) << bad;
  }
  EXPECT_EQ(ParseRate("2.5 Gb/sec (1X SDR)"), 312'500'000);
  for (const char* bad : {"", "100", "nan Gb/sec", "-1 Gb/sec", "1 Mb/sec"}) {
    EXPECT_EQ(ParseRate(bad), std::nullopt) << bad;
  }
  EXPECT_EQ(ParsePortState("1: DOWN"), 1);
  EXPECT_EQ(ParsePortState("ARMED"), 3);
  EXPECT_EQ(ParsePhysicalState("Polling"), 2);
  EXPECT_EQ(ParsePhysicalState("up"), std::nullopt);
}

TEST(Collector, ReadsEveryDirectoryOfCountersUnderItsScope) {
  FakeHost host;
  host.Write("efa_0/hw_counters/create_ah_err", "1");
  host.Write("efa_0/hw_counters/lifespan", "10");
  host.Write("efa_0/ports/1/hw_counters/tx_bytes", "2");
  host.Write("efa_0/ports/1/cm_rx_msgs/rej", "3");
  const Snapshot& snapshot = host.Collect();
  EXPECT_EQ(CountersOf(snapshot, "efa_0", 0, "device"),
            (Counters{{"create_ah_err", 1}}));
  EXPECT_EQ(CountersOf(snapshot, "efa_0", 1, "port"),
            (Counters{{"tx_bytes", 2}}));
  EXPECT_EQ(CountersOf(snapshot, "efa_0", 1, "cm_rx_msgs"),
            (Counters{{"rej", 3}}));
}

TEST(Collector, TakesAPortsAddressesFromItsRoceV2Gids) {
  FakeHost host;
  host.AddPort("mlx5_0", 1, "Ethernet");
  const auto add_gid = [&](int index, const char* type, const char* gid) {
    host.Write(absl::StrCat("mlx5_0/ports/1/gid_attrs/types/", index), type);
    host.Write(absl::StrCat("mlx5_0/ports/1/gids/", index), gid);
  };
  add_gid(0, "IB/RoCE v1", "0200:5c00:0001:0000:0000:0000:0000:0000");
  add_gid(1, "RoCE v2", "fe80:0000:0000:0000:0000:5cff:fe00:0001");
  add_gid(2, "RoCE v2", "0000:0000:0000:0000:0000:ffff:c612:0001");
  add_gid(3, "RoCE v2", "0000:0000:0000:0000:0000:ffff:a9fe:0001");
  add_gid(4, "RoCE v2", "0000:0000:0000:0000:0000:0000:0000:0000");
  add_gid(5, "RoCE v2", "not a GID");
  add_gid(12, "RoCE v2", "2001:0db8:0000:0000:0000:0000:0000:0007");
  EXPECT_THAT(DeviceNamed(host.Collect(), "mlx5_0").device.ports(0).addresses(),
              ElementsAre("198.18.0.1", "2001:db8::7"));
}

TEST(Collector, FollowsFilesRewrittenReplacedAddedAndRemoved) {
  FakeHost host;
  host.AddPort("mlx5_0");
  LetSettle(host, "mlx5_0/ports/1/counters");

  host.Write(kXmitData, "2000");
  EXPECT_EQ(XmitData(host), 2000);
  host.Replace(kXmitData, "3");
  EXPECT_EQ(XmitData(host), 3);
  host.Replace(kXmitData, "4");
  EXPECT_EQ(XmitData(host), 4);

  host.Replace("mlx5_0/ports/1/state", "1: DOWN");
  host.Write("mlx5_0/ports/1/counters/symbol_error", "5");
  host.Write("mlx5_0/ports/1/hw_counters/np_cnp_sent", "6");
  host.Remove(kXmitData);
  host.AddPort("mlx5_0", 2);
  const Snapshot& snapshot = host.Collect();
  EXPECT_EQ(CountersOf(snapshot, "mlx5_0", 1, "status").at("state"), 1);
  EXPECT_EQ(CountersOf(snapshot, "mlx5_0", 1, "counters"),
            (Counters{{"symbol_error", 5}}));
  EXPECT_EQ(CountersOf(snapshot, "mlx5_0", 1, "port").size(), 1);
  EXPECT_EQ(CountersOf(snapshot, "mlx5_0", 2, "counters").size(), 1);
  EXPECT_THAT(ProblemsOf(snapshot, "sysfs"), IsEmpty());
}

TEST(Collector, AFileCaughtEmptyIsMissedOnlyThen) {
  FakeHost host;
  host.AddPort("mlx5_0");
  host.Write(kXmitData, "");
  for (int tick = 0; tick < 10; ++tick) {
    EXPECT_THAT(CountersOf(host.Collect(), "mlx5_0", 1, "counters"), IsEmpty());
  }
  host.Write(kXmitData, "8");
  EXPECT_EQ(XmitData(host), 8);
}

TEST(Collector, OddFilesAndNamesCostOnlyThemselves) {
  FakeHost host;
  host.AddPort("mlx5_0");
  host.Write("mlx5_0/ports/1/counters/bad\xff\x1b", "2");
  host.Write("mlx5_0/ports/1/counters/bad\\xff\\x1b", "2");
  host.Write("mlx5_0/ports/1/counters/folder/file", "3");
  host.Write("mlx5_0/ports/first/state", "4: ACTIVE");
  host.Write("stray_file", "");
  ASSERT_EQ(mkfifo(host.Path("mlx5_0/ports/1/counters/pipe").c_str(), 0600), 0);

  const Snapshot& snapshot = host.Collect();
  EXPECT_THAT(DeviceNames(snapshot), ElementsAre("mlx5_0"));
  EXPECT_EQ(snapshot.devices[0].readings[0].names->size(), 2);
  EXPECT_EQ(CountersOf(snapshot, "mlx5_0", 1, "counters"),
            (Counters{{"bad\\xff\\x1b", 2}, {"port_xmit_data", 1}}));
  EXPECT_THAT(ProblemsOf(snapshot, "sysfs"),
              ElementsAre(HasSubstr("folder"), HasSubstr("pipe")));
}

TEST(Collector, ReadsMoreFilesThanItMayHoldOpen) {
  FakeHost host;
  for (int i = 0; i < 300; ++i) {
    host.Write(absl::StrCat("mlx5_0/ports/1/counters/c", i), "1");
  }
  rlimit usual;
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  const absl::Cleanup restore = [&] { setrlimit(RLIMIT_NOFILE, &usual); };
  const rlimit low = {100, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &low), 0);

  host.Collect();
  EXPECT_EQ(CountersOf(host.Collect(), "mlx5_0", 1, "counters").size(), 300);
}

TEST(Collector, KeepsTheSameNamesObjectWhileTheNamesStay) {
  FakeHost host;
  host.AddPort("mlx5_0");
  const auto names = host.Collect().devices[0].readings[0].names;
  host.Replace(kXmitData, "2");
  EXPECT_EQ(host.Collect().devices[0].readings[0].names, names);
}

TEST(Collector, FollowsHotPlugAndRenames) {
  FakeHost host;
  ChangeLog log;
  const auto logged = [&] {
    std::vector<std::string> texts;
    for (const auto& line : log.Update(host.Collect())) {
      texts.push_back(line.text);
    }
    return texts;
  };
  EXPECT_THAT(logged(), IsEmpty());

  host.AddPort("mlx5_0");
  host.Link("mlx5_0/device", "../../../devices/0000:3b:00.0");
  EXPECT_THAT(logged(), ElementsAre("device 0000:3b:00.0 found: mlx5_0, "
                                    "driver unknown"));

  std::filesystem::rename(host.Path("mlx5_0"), host.Path("rocep59s0"));
  EXPECT_THAT(logged(), ElementsAre("device 0000:3b:00.0 was renamed from "
                                    "mlx5_0 to rocep59s0"));
  EXPECT_EQ(CountersOf(host.Collect(), "rocep59s0", 1, "counters").size(), 1);

  host.Remove("rocep59s0");
  EXPECT_THAT(logged(), ElementsAre("device 0000:3b:00.0 is gone: rocep59s0"));
}

TEST(Collector, AListingThatFailsLosesNoDevice) {
  FakeHost host;
  host.AddPort("mlx5_0");
  host.Collect();
  const std::filesystem::path directory =
      std::filesystem::path(host.Path("")).parent_path();
  std::filesystem::remove_all(directory);
  std::filesystem::create_symlink("infiniband", directory);  // A loop.

  const Snapshot& snapshot = host.Collect();
  EXPECT_THAT(DeviceNames(snapshot), ElementsAre("mlx5_0"));
  EXPECT_THAT(ProblemsOf(snapshot, "sysfs"),
              testing::Contains(StartsWith("/0//: cannot list devices: ")));
}

TEST(Collector, NamesTheDriverByWhatItIs) {
  FakeHost host;
  host.AddPort("efa_0");
  host.Link("efa_0/device/driver", "../../bus/pci/drivers/mlx5_core");
  host.Write("mlx5_0/ports/1/hw_counters/received_cnps", "0");
  host.Write("mlx5_0/ports/1/hw_counters/num_qps_congested", "0");
  host.Write("mlx5_0/ports/1/hw_counters/requester_timeout", "0");
  host.AddPort("mlx5_1");
  const Snapshot& snapshot = host.Collect();
  EXPECT_EQ(DeviceNamed(snapshot, "efa_0").device.driver(), "mlx5");
  EXPECT_EQ(DeviceNamed(snapshot, "mlx5_0").device.driver(), "mana");
  EXPECT_EQ(DeviceNamed(snapshot, "mlx5_1").device.driver(), "");
}

TEST(Collector, NeverAsksTheKernelAboutATreeOfPlainFiles) {
  FakeHost host;
  host.AddPort("a");
  host.AddPort("b");
  host.options().sources = Must(MakeSources({.enabled = {"sysfs", "verbs"}}));
  const Snapshot& snapshot = host.Collect();
  EXPECT_EQ(StatusOf(snapshot, "verbs").state(), v1::SOURCE_STATE_UNAVAILABLE);
  EXPECT_THAT(ProblemsOf(snapshot, "verbs"),
              ElementsAre(StartsWith("/0/events/: --sysfs_root is a tree")));
  EXPECT_EQ(StatusOf(snapshot, "netlink").state(), v1::SOURCE_STATE_DISABLED);
  EXPECT_THAT(StatusOf(snapshot, "netlink").scopes(), ElementsAre("port"));
}

FoundDevice Found(std::string name, uint64_t incarnation, std::string pci,
                  std::string guid) {
  return {.incarnation = incarnation,
          .pci_address = std::move(pci),
          .node_guid = std::move(guid),
          .address = {.name = std::move(name)}};
}

auto HasId(const std::string& id) { return Field(&FoundDevice::id, id); }

TEST(DeviceIds, ArePciAddressElseGuidElseName) {
  std::vector devices = {Found("a", 1, "0000:00:06.0", "1111:0000:0000:0001"),
                         Found("b", 2, "", "1111:0000:0000:0002"),
                         Found("c", 3, "", "0000:0000:0000:0000")};
  AssignIds({}, devices);
  EXPECT_THAT(devices, ElementsAre(HasId("0000:00:06.0"),
                                   HasId("1111:0000:0000:0002"), HasId("c")));
}

TEST(DeviceIds, StayApartOnOnePciFunctionAndAreNotInherited) {
  std::vector devices = {Found("a", 9, "0000:00:06.0", "1111:0000:0000:0002"),
                         Found("b", 5, "0000:00:06.0", "1111:0000:0000:0001")};
  std::vector survivor = {devices[0]};
  AssignIds({}, devices);
  EXPECT_THAT(devices, ElementsAre(HasId("0000:00:06.0"),
                                   HasId("0000:00:06.0+1111:0000:0000:0002")));
  EXPECT_EQ(devices[0].address.name, "b");

  AssignIds(devices, survivor);
  EXPECT_THAT(survivor, ElementsAre(HasId("0000:00:06.0+1111:0000:0000:0002")));
}

TEST(ChangeLog, LogsALastingOrFlappingProblemOnce) {
  FakeHost host;
  host.AddPort("mlx5_0");
  ChangeLog log;
  log.Update(host.Collect());

  std::vector<std::string> lines;
  for (int tick = 0; tick < 100; ++tick) {
    host.Write(kXmitData, tick < 50 && tick % 3 != 2 ? "junk" : "1");
    for (const auto& line : log.Update(host.Collect())) {
      lines.push_back(line.text);
    }
  }
  EXPECT_THAT(lines, ElementsAre(StartsWith("sysfs on mlx5_0 port 1 "),
                                 StartsWith("no longer: sysfs on mlx5_0")));
}

// A source that blocks on the device "hung" until it is released, and then
// takes a census.
struct Blockage {
  absl::Notification released;
  std::atomic<int> reads = 0;
};

Source BlockingSource(const std::shared_ptr<Blockage>& blockage) {
  struct Reader : DeviceReader {
    std::shared_ptr<Blockage> blockage;
    void Read(const Tick& /*tick*/, DeviceReport& report) override {
      if (report.device().name() != "hung" || ++blockage->reads > 1) return;
      blockage->released.WaitForNotification();
      report.SetCensus(std::make_shared<ResourceCensus>(
          ResourceCensus{.monotonic_time = report.Now()}));
    }
  };
  return OnPlainFiles({.name = "slow",
                       .main_scope = "resources",
                       .open = [blockage](const DeviceAddress& /*address*/) {
                         auto reader = std::make_unique<Reader>();
                         reader->blockage = blockage;
                         return reader;
                       }});
}

class HungDevice : public testing::Test {
 protected:
  HungDevice() {
    host_.AddPort("hung");
    host_.AddPort("well");
    host_.options().sources = {SysfsSource(), BlockingSource(blockage_)};
    host_.options().device_timeout = absl::Seconds(2);
    host_.options().interval = absl::ZeroDuration();
  }
  ~HungDevice() override {
    if (!blockage_->released.HasBeenNotified()) blockage_->released.Notify();
  }

  std::shared_ptr<Blockage> blockage_ = std::make_shared<Blockage>();
  FakeHost host_;
};

TEST_F(HungDevice, Case9HasOneReadInFlightAndCostsNoOtherDevice) {
  const Snapshot& snapshot = host_.Collect();
  EXPECT_EQ(CountersOf(snapshot, "hung", 1, "counters").size(), 1);
  EXPECT_THAT(ProblemsOf(snapshot, "sysfs"), IsEmpty());
  EXPECT_THAT(ProblemsOf(snapshot, "slow"),
              ElementsAre(AllOf(StartsWith("hung/0/resources/: "),
                                HasSubstr("--device_timeout"))));

  for (int tick = 0; tick < 5; ++tick) {
    host_.Collect();
    EXPECT_THAT(DeviceNamed(snapshot, "hung").readings, IsEmpty());
    EXPECT_EQ(CountersOf(snapshot, "well", 1, "counters").size(), 1);
    EXPECT_THAT(ProblemsOf(snapshot, "sysfs"),
                ElementsAre(AllOf(StartsWith("hung/0//: "),
                                  HasSubstr("in a read by slow"))));
  }
  EXPECT_EQ(blockage_->reads, 1);
}

TEST_F(HungDevice, RecoversAndDeliversItsLateCensus) {
  host_.Collect();
  blockage_->released.Notify();
  EXPECT_TRUE(Eventually([&] {
    return DeviceNamed(host_.Collect(), "hung").resources != nullptr;
  }));
  EXPECT_TRUE(Eventually(
      [&] { return !DeviceNamed(host_.Collect(), "hung").readings.empty(); }));
  EXPECT_THAT(ProblemsOf(host_.Collect(), "slow"), IsEmpty());
}

TEST_F(HungDevice, DoesNotHoldUpTheExitAndItsThreadEndsLater) {
  host_.Collect();
  host_.DestroyCollector();
  host_.options().sources.clear();
  EXPECT_GT(blockage_.use_count(), 1);

  blockage_->released.Notify();
  EXPECT_TRUE(Eventually([&] { return blockage_.use_count() == 1; }));
}

TEST(DeviceWorker, ASlowDeviceHasUntilTheDeadlineToUndoItsSets) {
  FakeHost host;
  host.AddPort("hung");
  const auto blockage = std::make_shared<Blockage>();
  const auto sources = std::make_shared<std::vector<Source>>();
  sources->emplace_back(BlockingSource(blockage)).name = kSetsSource;
  const auto holders_without_reader = blockage.use_count();
  DeviceWorker worker(sources, [] { return absl::ZeroDuration(); });
  FoundDevice device;
  device.address = {.name = "hung", .sysfs_path = host.Path("hung")};
  worker.Start(device, {});
  ASSERT_TRUE(Eventually([&] { return blockage->reads == 1; }));

  const auto now = std::chrono::steady_clock::now();
  worker.Stop(now + std::chrono::milliseconds(10));
  EXPECT_GT(blockage.use_count(), holders_without_reader);

  const std::jthread release([&] {
    absl::SleepFor(absl::Milliseconds(50));
    blockage->released.Notify();
  });
  worker.Stop(now + std::chrono::minutes(1));
  EXPECT_EQ(blockage.use_count(), holders_without_reader);
}

}  // namespace
}  // namespace rdmascope
