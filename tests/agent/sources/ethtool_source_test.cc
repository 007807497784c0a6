#include "agent/sources/ethtool/ethtool_source.h"

#include <mutex>

#include "absl/synchronization/notification.h"
#include "agent/sources/sysfs/sysfs_source.h"
#include "tests/agent/collector/fake_host.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"

namespace rdmascope {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

struct Network {
  std::mutex mutex;
  std::map<std::string, Counters> interfaces;
  std::vector<std::string> calls;
  // A call for the interface "hung" waits for this.
  absl::Notification released;
};

class FakeEthtool : public Ethtool {
 public:
  explicit FakeEthtool(std::shared_ptr<Network> network)
      : network_(std::move(network)) {}

  absl::StatusOr<InterfaceStatistics> Read(
      const NetworkNamespace& /*network_namespace*/,
      const std::string& netdev) override {
    if (netdev == "hung") network_->released.WaitForNotification();
    const std::lock_guard lock(network_->mutex);
    network_->calls.push_back(netdev);
    names_.clear();
    values_.clear();
    for (const auto& [name, value] : network_->interfaces[netdev]) {
      names_ += name;
      values_.push_back(value);
      names_.resize(values_.size() * InterfaceStatistics::kNameBytes);
    }
    return InterfaceStatistics{names_, values_};
  }

 private:
  std::shared_ptr<Network> network_;
  std::string names_;
  std::vector<uint64_t> values_;
};

class EthtoolSourceTest : public testing::Test {
 protected:
  EthtoolSourceTest() { Install(absl::Minutes(1)); }
  ~EthtoolSourceTest() override { network_->released.Notify(); }

  void Install(absl::Duration patience) {
    host_.options().sources = {
        SysfsSource(), OnPlainFiles(EthtoolSource(
                           patience, std::make_unique<FakeEthtool>(network_)))};
  }

  void AddDevice(const std::string& name, const std::string& netdev) {
    host_.AddPort(name, 1, "Ethernet");
    host_.Write(name + "/ports/1/gid_attrs/ndevs/0", netdev);
    SetStatistics(netdev, {{"rx_pause_ctrl_phy", 1}});
  }

  void AddVirtualFunction(const std::string& name, const std::string& netdev) {
    AddDevice(name, netdev);
    host_.Write("../../devices/0000:1a:00.0/vendor", "0x15b3");
    host_.Link(name + "/device/physfn",
               host_.Path("../../devices/0000:1a:00.0"));
  }

  void SetStatistics(const std::string& netdev, Counters statistics) {
    const std::lock_guard lock(network_->mutex);
    network_->interfaces[netdev] = std::move(statistics);
  }

  std::shared_ptr<Network> network_ = std::make_shared<Network>();
  FakeHost host_;
};

TEST_F(EthtoolSourceTest, Case28PausesAreJoinedToThePortByItsInterface) {
  AddDevice("mlx5_0", "eth0");
  SetStatistics(
      "eth0",
      {{"tx_pause_ctrl_phy", 7}, {"rx_prio5_pause", 8}, {"rx0_packets", 9}});
  const Snapshot& snapshot = host_.Collect();
  EXPECT_EQ(CountersOf(snapshot, "mlx5_0", 1, "ethtool"),
            (Counters{{"tx_pause_ctrl_phy", 7}, {"rx_prio5_pause", 8}}));
  EXPECT_THAT(ProblemsOf(snapshot, "ethtool"), IsEmpty());
}

TEST_F(EthtoolSourceTest, Case28SaysWherePausesAreNotObserved) {
  AddDevice("bonded", "bond0");
  SetStatistics("bond0", {});
  host_.AddPort("detached", 1, "Ethernet");
  host_.AddPort("infiniband");
  EXPECT_THAT(
      ProblemsOf(host_.Collect(), "ethtool"),
      ElementsAre(
          StartsWith("bonded/1/ethtool/: pauses are not observed on bond0"),
          StartsWith("detached/1/ethtool/: pauses are not observed: ")));
}

TEST_F(EthtoolSourceTest, AnotherNicsInterfaceOfTheSameNameIsNotRead) {
  AddDevice("in_pod", "eth1");
  host_.Write("in_pod/device/net/.keep", "");
  AddDevice("on_host", "eth1");
  host_.Write("on_host/device/net/eth1/ifindex", "3");
  const Snapshot& snapshot = host_.Collect();
  EXPECT_EQ(CountersOf(snapshot, "on_host", 1, "ethtool"),
            (Counters{{"rx_pause_ctrl_phy", 1}}));
  EXPECT_THAT(ProblemsOf(snapshot, "ethtool"),
              ElementsAre(AllOf(StartsWith("in_pod/1/"),
                                HasSubstr("another network namespace"))));
}

TEST_F(EthtoolSourceTest, AFunctionThatCannotReadPausesLeavesThemToASibling) {
  AddVirtualFunction("vf0", "eth0");
  SetStatistics("eth0", {});
  host_.Collect();
  AddVirtualFunction("vf1", "eth1");
  EXPECT_TRUE(Eventually([&] {
    return !CountersOf(host_.Collect(), "vf1", 1, "ethtool").empty();
  }));
}

TEST_F(EthtoolSourceTest, FollowsNewNamesOfStatisticsAndOfTheInterface) {
  AddDevice("mlx5_0", "eth0");
  SetStatistics("eth0", {{"rx_prio3_pause", 1}, {"tx0_bytes", 5}});
  host_.Collect();

  SetStatistics("eth0", {{"rx0_bytes", 5}, {"rx_prio4_pause", 2}});
  EXPECT_EQ(CountersOf(host_.Collect(), "mlx5_0", 1, "ethtool"),
            (Counters{{"rx_prio4_pause", 2}}));

  host_.Write("mlx5_0/ports/1/gid_attrs/ndevs/0", "rail0");
  SetStatistics("rail0", {{"rx_prio4_pause", 3}});
  EXPECT_EQ(CountersOf(host_.Collect(), "mlx5_0", 1, "ethtool"),
            (Counters{{"rx_prio4_pause", 3}}));
}

TEST_F(EthtoolSourceTest, Case9PausesComeFromThePhysicalFunctionAlone) {
  AddDevice("pf", "eth0");
  AddVirtualFunction("vf0", "eth0v0");
  AddVirtualFunction("vf1", "eth0v1");
  host_.Write("../../devices/0000:1a:00.0/infiniband/pf/node_type", "1: CA");

  const Snapshot& snapshot = host_.Collect();
  EXPECT_THAT(network_->calls, ElementsAre("eth0"));
  EXPECT_TRUE(DeviceNamed(snapshot, "vf0").device.virtual_function());
  EXPECT_THAT(ProblemsOf(snapshot, "ethtool"), IsEmpty());
}

TEST_F(EthtoolSourceTest, Case9OneVirtualFunctionStandsInForThePhysical) {
  AddVirtualFunction("vf0", "eth0v0");
  AddVirtualFunction("vf1", "eth0v1");
  host_.Collect();
  host_.Collect();
  ASSERT_EQ(network_->calls.size(), 2);
  EXPECT_EQ(network_->calls[0], network_->calls[1]);
}

TEST_F(EthtoolSourceTest, TwoDevicesOnOneInterfaceCountItsPausesOnce) {
  AddDevice("mlx5_0", "eth0");
  AddDevice("rxe0", "eth0");
  host_.Collect();
  EXPECT_THAT(network_->calls, ElementsAre("eth0"));
}

TEST_F(EthtoolSourceTest, Case9ACallThatNeverReturnsCostsOthersOnlyPauses) {
  Install(absl::Milliseconds(100));
  host_.options().device_timeout = absl::Seconds(2);
  AddDevice("mlx5_0", "hung");
  host_.Collect();
  AddDevice("mlx5_1", "eth1");

  for (int tick = 0; tick < 3; ++tick) {
    const Snapshot& snapshot = host_.Collect();
    EXPECT_EQ(CountersOf(snapshot, "mlx5_1", 1, "counters").size(), 1);
    EXPECT_THAT(ProblemsOf(snapshot, "ethtool"),
                ElementsAre(AllOf(StartsWith("mlx5_0/0/ethtool/: "),
                                  HasSubstr("--device_timeout")),
                            AllOf(StartsWith("mlx5_1/1/ethtool/: "),
                                  HasSubstr("has not returned"))));
  }
}

TEST(KernelEthtool, TellsNoStatisticsFromNoInterface) {
  const std::unique_ptr<Ethtool> ethtool = KernelEthtool();
  EXPECT_THAT(Must(ethtool->Read({}, "lo")).values, IsEmpty());
  EXPECT_THAT(ethtool->Read({}, "no-such-netdev").status(),
              IsError(absl::StatusCode::kNotFound, "No such device"));
}

}  // namespace
}  // namespace rdmascope
