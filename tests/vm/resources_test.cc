// Who holds and who leaks verbs objects, on Soft-RoCE and the real EFA driver.

#include <string>

#include "absl/strings/str_cat.h"
#include "common/protocol.h"
#include "tests/vm/support/guest_fixture.h"
#include "tests/vm/support/pod.h"

namespace rdmascope {
namespace {

using testing::Contains;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Not;
using testing::Pair;

constexpr uint64_t kMrBytes = 8192;

struct Driver {
  std::string device;
  // Two objects of a kind that only this driver has, and what they count as.
  std::string own_flag;
  uint64_t own_qps;
  uint64_t own_srqs;
};

void PrintTo(const Driver& driver, std::ostream* out) { *out << driver.device; }

class ResourcesTest : public GuestTest,
                      public testing::WithParamInterface<Driver> {
 protected:
  const std::string& device_ = GetParam().device;
  const std::string on_device_ = "--device=" + device_;
};

TEST_P(ResourcesTest, CountsAhsExactlyBesideOtherObjectsOnThePd) {
  // One tenant's objects are older than the agent, the other's younger.
  const Workload mixed(
      "team-a", {on_device_, "--ahs=70", "--peers=10", "--cqs=2", "--qps=3",
                 "--mrs=4", GetParam().own_flag});
  StartAgent();
  std::optional<Workload> plain;
  plain.emplace("team-b", std::vector<std::string>{on_device_, "--ahs=25"});

  const Numbers team_a = {{"ah", 70},
                          {"qp", 3 + GetParam().own_qps},
                          {"cq", 2},
                          {"mr", 4},
                          {"mr_bytes", 4 * kMrBytes},
                          {"pd", 1},
                          {"srq", GetParam().own_srqs},
                          {"cm_id", 0},
                          {"context", 1}};
  ASSERT_EVENTUALLY(Held(device_, "team-a"), team_a);
  ASSERT_EVENTUALLY(Held(device_, "team-b"),
                    ParseNumbers("ah=25 qp=0 cq=0 mr=0 mr_bytes=0 pd=1 srq=0 "
                                 "cm_id=0 context=1"));

  const auto by_process = Must(aggregator_.ListResourceUsage(
      absl::StrCat("group_by: 'process' filter { devices: '", device_, "' }")));
  ASSERT_GE(by_process.usage_size(), 2);
  const v1::ResourceUsage& largest = by_process.usage(0);
  EXPECT_EQ(largest.process().pid(), mixed.pid());
  EXPECT_EQ(largest.process().command(), "verbs-workload");
  EXPECT_EQ(largest.process().tenant(), "team-a");
  EXPECT_EQ(largest.process().job(), "worker");
  EXPECT_EQ(largest.counts().ah(), 70);
  EXPECT_EQ(largest.counts().ah_method(), v1::AH_METHOD_ESTIMATED);
  EXPECT_EQ(by_process.usage(1).process().pid(), plain->pid());
  EXPECT_EQ(by_process.usage(1).counts().ah(), 25);

  plain.reset();
  ASSERT_EVENTUALLY(Held(device_, "team-b")["ah"], 0);
  EXPECT_EQ(Held(device_, "team-a"), team_a);
}

TEST_P(ResourcesTest, FindLeaksNamesTheLeakerAndNotTheTenantThatChurns) {
  StartAgent();
  Workload steady("steady", {on_device_, "--ahs=300", "--cqs=1", "--qps=3",
                             "--mrs=4", "--churn=ah", "--period=700ms"});
  Workload leaky("leaky", {on_device_, "--ahs=5", "--cqs=1", "--qps=2",
                           "--mrs=1", "--leak=ah", GetParam().own_flag});

  v1::FindLeaksResponse found;
  ASSERT_EVENTUALLY(
      (found = Must(aggregator_.FindLeaks("window { seconds: 40 }"))).leaks(),
      Not(IsEmpty()));
  ASSERT_EQ(found.leaks_size(), 1) << found.DebugString();
  const v1::Leak& leak = found.leaks(0);
  EXPECT_EQ(leak.tenant(), "leaky");
  EXPECT_EQ(leak.type(), "ah");
  EXPECT_GT(leak.growth_per_hour(), 0);
  EXPECT_FALSE(leak.simulated());
  ASSERT_EQ(leak.sites_size(), 1);
  const v1::LeakSite& site = leak.sites(0);
  EXPECT_EQ(site.host(), "guest");
  EXPECT_EQ(site.device(), device_);
  ASSERT_EQ(site.processes_size(), 1);
  EXPECT_EQ(site.processes(0).process().pid(), leaky.pid());
  // EFA shares AHs on the device, so the kernel's count says nothing of when
  // the table will be full.
  EXPECT_EQ(site.has_time_to_limit(), site.driver() != "efa");
  EXPECT_EQ(site.time_to_limit_unknown().empty(), site.has_time_to_limit());

  const uint64_t leaked = leaky.Settle().at("ah");
  EXPECT_LE(leak.live_count(), leaked);
  ASSERT_EQ(steady.Settle().at("ah"), 300);
  ASSERT_EVENTUALLY(Held(device_, "leaky"), Contains(Pair("ah", leaked)));
  ASSERT_EVENTUALLY(Held(device_, "steady"), Contains(Pair("ah", 300)));
}

TEST_P(ResourcesTest, ObjectsOfAThreadThatExitedBelongToItsProcess) {
  const Workload workload(
      "team-a", {on_device_, "--create_in_thread", "--ahs=12", "--cqs=1",
                 "--qps=2", "--mrs=3"});
  StartAgent();
  ASSERT_EVENTUALLY(Held(device_, "team-a"),
                    IsSupersetOf(ParseNumbers("ah=12 cq=1 qp=2 mr=3 pd=1")));
}

INSTANTIATE_TEST_SUITE_P(, ResourcesTest,
                         testing::Values(Driver{"rxe0", "--srqs=2", 0, 2},
                                         Driver{"efa_0", "--srd_qps=2", 2, 0}),
                         testing::PrintToStringParamName());

using OwnersTest = GuestTest;

// The kernel names no process at all for these.
TEST_F(OwnersTest, AContextOpenedByAThreadThatExitedIsStillCounted) {
  const Workload workload(
      "team-a", {"--device=efa_0", "--open_in_thread", "--create_in_thread",
                 "--ahs=12", "--mrs=3"});
  StartAgent();
  ASSERT_EVENTUALLY(Held("efa_0", kUnknownTenant),
                    IsSupersetOf(ParseNumbers("ah=12 mr=3 pd=1 context=1")));
}

TEST_F(OwnersTest, AnUnprivilegedAgentSeesOtherUsersObjectsAndTheCounters) {
  const Workload workload("team-a", {"--device=efa_0", "--ahs=40", "--cqs=1",
                                     "--srd_qps=2", "--mrs=3"});
  StartAgentAsNobody();
  ASSERT_THAT(FileContent(absl::StrCat("/proc/", agent_->pid(), "/status")),
              testing::HasSubstr("CapEff:\t0000000000000000"));

  ASSERT_EVENTUALLY(Held("efa_0", "team-a"),
                    IsSupersetOf(ParseNumbers("ah=40 cq=1 qp=2 mr=3")));
  ASSERT_EVENTUALLY(Counters("mana_0", scope::kPort), testing::SizeIs(26));
  ASSERT_EVENTUALLY(Devices()["rxe0"].limits().count("ah"), 1);
}

}  // namespace
}  // namespace rdmascope
