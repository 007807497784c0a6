// Devices that come, go, change and misbehave under a running agent.

#include <filesystem>
#include <optional>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "common/protocol.h"
#include "tests/vm/support/guest_fixture.h"
#include "tests/vm/support/pod.h"
#include "tests/vm/support/scripted_device.h"

namespace rdmascope {
namespace {

using testing::Contains;
using testing::Ge;
using testing::IsEmpty;
using testing::Key;
using testing::Not;
using testing::Pair;

class DevicesTest : public GuestTest {
 protected:
  // Proves that the device, now named `name`, is being read.
  void AssertIsRead(const ScriptedDevice& device, const std::string& name) {
    device.Set("port/requester_timeout", ++mark_);
    ASSERT_EVENTUALLY(Counters(name, scope::kPort),
                      Contains(Pair("requester_timeout", mark_)));
  }

  // Runs a command that the agent could block by keeping a device open.
  void AssertIsNotBlocked(const std::string& command) {
    Subprocess shell({"sh", "-ec", command});
    if (!Eventually([&] { return !shell.Running(); })) {
      StopAgent();
      FAIL() << "the agent blocked " << command;
    }
    ASSERT_EQ(shell.Wait(), 0) << shell.err();
  }

 private:
  uint64_t mark_ = 0;
};

TEST_F(DevicesTest, DriversAreKnownByWhatTheyAreAndLimitsComeFromVerbs) {
  const ScriptedDevice misnamed("efa_9", "mlx5", 10);
  StartAgent();
  ASSERT_EVENTUALLY(Devices()["efa_0"].limits().count("ah"), 1);
  ASSERT_EVENTUALLY(Devices()["rxe0"].limits().count("ah"), 1);

  const auto devices = Devices();
  EXPECT_EQ(devices.at("rxe0").driver(), "rxe");
  EXPECT_EQ(devices.at("efa_0").driver(), "efa");
  EXPECT_EQ(devices.at("mana_0").driver(), "mana");
  EXPECT_EQ(devices.at("efa_9").driver(), "mlx5");
  EXPECT_EQ(devices.at("efa_0").limits().at("ah"),
            std::stoull(FileContent("/sys/module/efa/parameters/max_ah")));
  EXPECT_EQ(
      devices.at("rxe0").limits().at("ah"),
      std::stoull(Shell("ibv_devinfo -v -d rxe0 | sed -n 's/.*max_ah://p'")));
}

TEST_F(DevicesTest, KeepTheirIdentityAcrossRenameAndReplug) {
  StartAgent();
  std::optional<ScriptedDevice> card(std::in_place, "plugged", "mana", 10);
  ASSERT_NO_FATAL_FAILURE(AssertIsRead(*card, "plugged"));
  const v1::Device first = Devices().at("plugged");

  Shell("rdma dev set plugged name renamed");
  ASSERT_NO_FATAL_FAILURE(AssertIsRead(*card, "renamed"));
  EXPECT_THAT(Devices(), Not(Contains(Key("plugged"))));
  EXPECT_EQ(Devices().at("renamed").id(), first.id());
  EXPECT_EQ(Devices().at("renamed").incarnation(), first.incarnation());

  card.reset();
  ASSERT_EVENTUALLY(Devices(), Not(Contains(Key("renamed"))));

  // Another card takes the old name, and ours comes back under a new one.
  const ScriptedDevice other("plugged", "mana", 11);
  card.emplace("back", "mana", 10);
  ASSERT_NO_FATAL_FAILURE(AssertIsRead(*card, "back"));
  EXPECT_EQ(Devices().at("back").id(), first.id());
  EXPECT_NE(Devices().at("back").incarnation(), first.incarnation());
  EXPECT_NE(Devices().at("plugged").id(), first.id());
}

// The kernel waits for every context on these drivers' devices to be closed.
TEST_F(DevicesTest, TheAgentDoesNotBlockTheirRemoval) {
  Shell("ip link add d1 up type dummy; rdma link add rxe1 type rxe netdev d1");
  StartAgent();
  ASSERT_EVENTUALLY(Devices()["rxe1"].limits().count("ah"), 1);
  ASSERT_EVENTUALLY(Devices()["efa_0"].limits().count("ah"), 1);
  const std::string efa_id = Devices().at("efa_0").id();

  ASSERT_NO_FATAL_FAILURE(
      AssertIsNotBlocked("rdma link delete rxe1; ip link delete d1"));
  ASSERT_EVENTUALLY(Devices(), Not(Contains(Key("rxe1"))));

  const std::string slot = Devices().at("efa_0").pci_address();
  ASSERT_NO_FATAL_FAILURE(AssertIsNotBlocked(
      absl::StrCat("echo ", slot, " >/sys/bus/pci/drivers/efa/unbind")));
  EXPECT_EQ(PollFor([&] { return Devices().count("efa_0"); }, 0), 0);
  WriteControl("/sys/bus/pci/drivers/efa/bind", slot);
  ASSERT_EVENTUALLY(Devices()["efa_0"].id(), efa_id);
}

TEST_F(DevicesTest, PortEventsArriveThroughVerbs) {
  constexpr uint64_t kDown = 1;
  constexpr uint64_t kActive = 4;
  StartAgent();
  ASSERT_EVENTUALLY(Counters("rxe0", scope::kEvents),
                    Contains(Pair("port_err", 0)));

  {
    Shell("ip link set d0 down");
    const absl::Cleanup restore = [] { Shell("ip link set d0 up"); };
    ASSERT_EVENTUALLY(Counters("rxe0", scope::kEvents),
                      Contains(Pair("port_err", Ge(1))));
    ASSERT_EVENTUALLY(Counters("rxe0", scope::kStatus),
                      Contains(Pair("state", kDown)));
  }
  ASSERT_EVENTUALLY(Counters("rxe0", scope::kEvents),
                    Contains(Pair("port_active", Ge(1))));
  ASSERT_EVENTUALLY(Counters("rxe0", scope::kStatus),
                    Contains(Pair("state", kActive)));
}

class FaultTest : public DevicesTest,
                  public testing::WithParamInterface<std::string> {};

TEST_P(FaultTest, CostsOnlyTheFaultyDevice) {
  const ScriptedDevice faulty("faulty", "mana", 10);
  const ScriptedDevice healthy("healthy", "mana", 11);
  faulty.Set("port/received_cnps", 500);
  StartAgent();
  ASSERT_NO_FATAL_FAILURE(AssertIsRead(faulty, "faulty"));
  ASSERT_EVENTUALLY(PortProblems("faulty"), IsEmpty());

  faulty.SetFault(GetParam());
  ASSERT_EVENTUALLY(PortProblems("faulty"), Not(IsEmpty()));
  const Workload workload("team-a", {"--device=efa_0", "--ahs=8"});
  ASSERT_EVENTUALLY(Held("efa_0", "team-a"), Contains(Pair("ah", 8)));
  for (int i = 0; i < 3; ++i) {
    ASSERT_NO_FATAL_FAILURE(AssertIsRead(healthy, "healthy"));
  }
  ASSERT_EVENTUALLY(PortProblems("healthy"), IsEmpty());
  EXPECT_THAT(Devices(), Contains(Key("faulty")));
  EXPECT_EQ(Counters("faulty", scope::kPort).at("received_cnps"), 500)
      << "a lost reading must not be reported as a value";
  if (GetParam() == "hang") {
    // More readers would be waiting for the hung one, uninterruptibly.
    ASSERT_EVENTUALLY(
        Shell(absl::StrCat("cat /proc/", agent_->pid(),
                           "/task/*/status | grep -c '^State:.D'")),
        "1\n");
  }

  faulty.SetFault("none");
  ASSERT_NO_FATAL_FAILURE(AssertIsRead(faulty, "faulty"));
  ASSERT_EVENTUALLY(PortProblems("faulty"), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(, FaultTest, testing::Values("fail", "hang"),
                         [](const auto& test) { return test.param; });

// In exclusive mode, a device given to a pod leaves the host's netlink and
// sysfs.
class NamespaceTest : public DevicesTest {
 protected:
  void SetUp() override {
    Shell("rdma system set netns exclusive");
    pod_.emplace(
        InPod("team-a", "trainer", {"unshare", "--net", "sleep", "inf"}));
    const std::string link = absl::StrCat("/proc/", pod_->pid(), "/ns/net");
    ASSERT_EVENTUALLY(
        namespace_ = std::filesystem::read_symlink(link),
        testing::Ne(
            std::filesystem::read_symlink("/proc/self/ns/net").string()));
  }

  void TearDown() override {
    DevicesTest::TearDown();
    pod_.reset();
    // Refused until the kernel has finished with the pod's namespace.
    ASSERT_EVENTUALLY(
        Subprocess({"rdma", "system", "set", "netns", "shared"}).Wait(), 0);
  }

  void GiveCardToPod() {
    Shell(absl::StrCat("ip netns attach pod ", pod_->pid(),
                       "; rdma dev set card netns pod; ip netns delete pod"));
    ASSERT_FALSE(std::filesystem::exists("/sys/class/infiniband/card"));
  }

  const ScriptedDevice card_{"card", "mana", 10};
  std::optional<Subprocess> pod_;
  std::string namespace_;
};

TEST_F(NamespaceTest, ADeviceIsFollowedIntoAPodAndBack) {
  StartAgent();
  ASSERT_NO_FATAL_FAILURE(AssertIsRead(card_, "card"));
  const std::string id = Devices().at("card").id();

  ASSERT_NO_FATAL_FAILURE(GiveCardToPod());
  ASSERT_EVENTUALLY(Devices()["card"].assignment().network_namespace(),
                    namespace_);
  EXPECT_EQ(Devices().at("card").id(), id);
  EXPECT_EQ(Devices().at("card").assignment().tenant(), "team-a");
  ASSERT_NO_FATAL_FAILURE(AssertIsRead(card_, "card"));

  // The device returns only if the agent lets the namespace end.
  pod_.reset();
  ASSERT_EVENTUALLY(std::filesystem::exists("/sys/class/infiniband/card"),
                    true);
  ASSERT_EVENTUALLY(Devices()["card"].has_assignment(), false);
  ASSERT_NO_FATAL_FAILURE(AssertIsRead(card_, "card"));
  EXPECT_EQ(Devices().at("card").id(), id);
}

TEST_F(NamespaceTest, ADeviceAlreadyInAPodIsFound) {
  ASSERT_NO_FATAL_FAILURE(GiveCardToPod());
  StartAgent();
  ASSERT_NO_FATAL_FAILURE(AssertIsRead(card_, "card"));
  EXPECT_EQ(Devices().at("card").assignment().network_namespace(), namespace_);
}

TEST_F(NamespaceTest, AnUnprivilegedAgentReportsTheDeviceAsAssigned) {
  StartAgentAsNobody();
  ASSERT_NO_FATAL_FAILURE(AssertIsRead(card_, "card"));
  const std::string id = Devices().at("card").id();

  ASSERT_NO_FATAL_FAILURE(GiveCardToPod());
  ASSERT_EVENTUALLY(Devices()["card"].has_assignment(), true);
  EXPECT_EQ(Devices().at("card").id(), id);
}

}  // namespace
}  // namespace rdmascope
