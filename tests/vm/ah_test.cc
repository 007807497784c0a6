// Exact counts of address handles, on Soft-RoCE and the real EFA driver.

#include <bpf/bpf.h>

#include <csignal>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "agent/sources/bpf/ah/ah_maps.h"
#include "agent/sources/bpf/bpf_map.h"
#include "common/proto_time.h"
#include "common/protocol.h"
#include "google/protobuf/util/json_util.h"
#include "rdmascope/v1/once.pb.h"
#include "tests/vm/support/pod.h"
#include "tests/vm/support/tracing.h"

namespace rdmascope {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Gt;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Pair;
using testing::SizeIs;
using testing::StartsWith;

using Words = std::vector<std::string>;

constexpr char kPinDir[] = "/sys/fs/bpf/rdmascope";
constexpr char kSources[] = "--sources=netlink,sysfs,verbs,resources,ah";

Words Split(const std::string& text) {
  return absl::StrSplit(text, absl::ByAnyChar(" \n"), absl::SkipEmpty());
}

Words PinnedGroups() {
  return Split(Shell(absl::StrCat("ls ", kPinDir, "/ah 2>/dev/null || true")));
}

// The ids of the AH programs in the kernel.
std::vector<uint32_t> LoadedPrograms() {
  std::vector<uint32_t> ids;
  for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
    const UniqueFd fd(bpf_prog_get_fd_by_id(id));
    bpf_prog_info info = {};
    uint32_t size = sizeof(info);
    if (bpf_obj_get_info_by_fd(fd.get(), &info, &size) == 0 &&
        std::string(info.name).starts_with("ah_")) {
      ids.push_back(id);
    }
  }
  return ids;
}

// Such as "70 exact", "100 exact in 10 slots" or "70 estimated".
std::string Brief(const v1::ResourceCounts& counts) {
  if (!counts.has_ah()) return "unknown";
  return absl::StrCat(
      counts.ah(),
      counts.ah_method() == v1::AH_METHOD_EXACT ? " exact" : " estimated",
      counts.has_ah_slots() ? absl::StrCat(" in ", counts.ah_slots(), " slots")
                            : "");
}

std::string Exact(uint64_t ahs) { return absl::StrCat(ahs, " exact"); }

// What --once says when the shell runs it behind `prefix`: each device's AHs,
// and under "problem" that of the source "ah".
std::map<std::string, std::string> Once(const std::string& prefix = "") {
  v1::HostReport report;
  const std::string json = Shell(absl::StrCat(
      prefix, " ", ProgramPath("rdmascope-agent"),
      " --once --format=json --device_timeout=1m --host=guest ", kSources));
  EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(json, &report).ok());
  std::map<std::string, std::string> said;
  for (const v1::DeviceReport& device : report.devices()) {
    said[device.device().name()] = Brief(device.resources());
  }
  for (const v1::SourceStatus& source : report.sources()) {
    if (source.source() == "ah" && !source.problems().empty()) {
      said["problem"] = source.problems(0).cause();
    }
  }
  return said;
}

class AhTracing : public TracingTest {
 protected:
  // The long timeout keeps a slow guest from falling back on the estimate.
  void StartTracing(Words flags = {}) {
    flags.insert(flags.begin(), {kSources, "--device_timeout=1m"});
    StartAgent(flags);
  }

  void TearDown() override {
    TracingTest::TearDown();
    Shell(ProgramPath("rdmascope-agent") + " --unpin");
    EXPECT_FALSE(std::filesystem::exists(kPinDir));
    ASSERT_EVENTUALLY(LoadedPrograms(), IsEmpty());
  }

  // The largest row on `device_`.
  v1::ResourceUsage Usage(const std::string& group_by,
                          const std::string& tenant) {
    const auto response = Must(aggregator_.ListResourceUsage(absl::StrCat(
        "group_by: [", group_by, "] filter { devices: '", device_, "' ",
        tenant.empty() ? "" : "tenants: '" + tenant + "'", " }")));
    return response.usage().empty() ? v1::ResourceUsage() : response.usage(0);
  }

  // Of one tenant, or of the whole device.
  std::string Ahs(const std::string& tenant = "") {
    return Brief(Usage("'device'", tenant).counts());
  }

  v1::ResourceUsage ProcessOf(const std::string& tenant) {
    return Usage("'process', 'device'", tenant);
  }

  v1::AhCalls Calls(const std::string& tenant) {
    return Summary(absl::StrCat("tenants: '", tenant, "'")).ah().total();
  }

  // The latest values in one of a tenant's scopes.
  Numbers CountersOf(const std::string& tenant, const std::string& scope) {
    const v1::GetHostResponse host = Must(aggregator_.GetHost("host: 'guest'"));
    Numbers values;
    for (const v1::CounterValue& counter : host.counters()) {
      if (counter.tenant() == tenant && counter.has_value() &&
          counter.counter().starts_with(scope + "/")) {
        values[counter.counter().substr(scope.size() + 1)] = counter.value();
      }
    }
    return values;
  }

  uint64_t Corrections() {
    return CountersOf("", scope::kTracing).at("corrections");
  }

  v1::AhShortage Shortage() {
    const auto found = Must(aggregator_.FindLeaks("window { seconds: 600 }"));
    return found.ah_shortages().empty() ? v1::AhShortage()
                                        : found.ah_shortages(0);
  }

  std::string device_ = "rxe0";
};

TEST_F(AhTracing, StaysExactThroughKillsChurnExitsForksAndThreads) {
  const Workload older(
      "older", Split("--ahs=100 --destroy_ahs=30 --cqs=1 --qps=2 --forks=2"));
  StartTracing();
  ASSERT_EVENTUALLY(Ahs(), "70 exact");
  EXPECT_THAT(Problems("ah"), IsEmpty());
  const v1::ResourceUsage adopted = ProcessOf("older");
  EXPECT_EQ(adopted.process().pid(), older.pid());
  EXPECT_EQ(adopted.counts().qp(), 2);
  EXPECT_EQ(adopted.ah_detail().older_than_tracing(), 70);
  EXPECT_EQ(adopted.ah_detail().distinct_destinations(), 70);
  EXPECT_EQ(adopted.ah_detail().creates(), 0);

  // Netlink names no owner for the first. The second's AHs outlive it in its
  // child. The third is gone before the agent can look at it.
  std::optional<Workload> hidden;
  hidden.emplace(
      "hidden",
      Split("--ahs=40 --peers=4 --open_in_thread --create_in_thread"));
  Workload parent("parent", Split("--ahs=15 --forks=1 --exit"));
  absl::Cleanup child = [pid = parent.Ready().at("child0")] {
    kill(static_cast<pid_t>(pid), SIGKILL);
  };
  const Workload brief("brief", Split("--ahs=7 --exit"));
  ASSERT_EVENTUALLY(Ahs("hidden"), "40 exact");
  EXPECT_EQ(ProcessOf("hidden").ah_detail().distinct_destinations(), 4);
  ASSERT_EVENTUALLY(Ahs("parent"), "15 exact");
  EXPECT_EQ(ProcessOf("parent").process().pid(), parent.pid());
  ASSERT_EVENTUALLY(Calls("brief").destroys(), 7);
  EXPECT_EQ(Calls("brief").creates(), 7);

  Workload churner("churner", Split("--ahs=50 --peers=20 --threads=4 --leak=ah "
                                    "--churn=ah --period=100ms"));
  const std::vector<uint32_t> programs = LoadedPrograms();
  const absl::Time before_kill = absl::Now();
  agent_->Stop(SIGKILL);
  hidden.reset();
  std::move(child).Invoke();
  const Workload unwatched("unwatched", Split("--ahs=25"));
  const absl::Duration down_time = absl::Now() - before_kill;
  StartTracing();
  ASSERT_EVENTUALLY(Ahs("unwatched"), "25 exact");
  EXPECT_EQ(CountersOf("unwatched", scope::kAhCalls)["creates"], 25);
  EXPECT_EQ(ProcessOf("unwatched").ah_detail().older_than_tracing(), 0);
  EXPECT_GT(FromProto(ProcessOf("older").ah_detail().oldest_age()), down_time);
  agent_->Stop(SIGKILL);
  StartTracing();

  const uint64_t left = churner.Settle().at("ah");
  ASSERT_EVENTUALLY(Ahs(), Exact(70 + 25 + left));
  ASSERT_EVENTUALLY(Ahs("churner"), Exact(left));
  const auto balance = [&] {
    const v1::AhDetail calls = ProcessOf("churner").ah_detail();
    return calls.creates() - calls.destroys();
  };
  ASSERT_EVENTUALLY(balance(), left);
  EXPECT_GT(ProcessOf("churner").ah_detail().destroys(), 0);
  EXPECT_EQ(ProcessOf("churner").ah_detail().older_than_tracing(), 0);
  EXPECT_EQ(Calls("brief").creates(), 7) << "reported again after a restart";
  EXPECT_EQ(Corrections(), 0);
  EXPECT_EQ(LoadedPrograms(), programs);

  // The connection manager answers a request through an AH of the kernel's.
  Shell("! rping -c -a 198.18.0.1 -p 9 -C 1");
  ASSERT_EVENTUALLY(Calls(kKernelTenant).creates(), Gt(0));
}

TEST_F(AhTracing, CountsACgroupsRefusalsAndSharesTheHostWithOtherAgents) {
  StartTracing();
  std::filesystem::create_directory("/sys/fs/cgroup/kubepods");
  WriteControl("/sys/fs/cgroup/cgroup.subtree_control", "+rdma");
  const absl::Cleanup lift = [] {
    WriteControl("/sys/fs/cgroup/kubepods/rdma.max", "rxe0 hca_object=max");
  };
  WriteControl("/sys/fs/cgroup/kubepods/rdma.max", "rxe0 hca_object=30");
  Workload capped("capped", Split("--refusals=4"));
  const uint64_t held = capped.Ready().at("ah");
  ASSERT_EVENTUALLY(Ahs("capped"), Exact(held));
  ASSERT_EVENTUALLY(CountersOf("capped", scope::kCgroup),
                    ParseNumbers("objects=30 max_objects=30"));
  ASSERT_EVENTUALLY(Calls("capped").failures(), 4);
  EXPECT_THAT(Calls("capped").failures_by_errno(),
              ElementsAre(Pair("EAGAIN", 4)));
  EXPECT_EQ(Shortage().limit_kind(), v1::LIMIT_KIND_CGROUP);

  // None of these may touch the pins.
  const Words groups = PinnedGroups();
  const std::string agent = ProgramPath("rdmascope-agent");
  Subprocess unpin({agent, "--unpin"});
  EXPECT_NE(unpin.Wait(), 0);
  EXPECT_THAT(unpin.err(), HasSubstr("another agent is using"));
  Subprocess second({agent, "--aggregator=" + aggregator_.address(), kSources,
                     "--host=second", "--interval=1s", "--device_timeout=1m",
                     "--max_traced_ahs=100"});
  ASSERT_EVENTUALLY(second.err(), HasSubstr("another agent is using"));
  ASSERT_EVENTUALLY(Ahs("capped"), Exact(2 * held));
  EXPECT_EQ(PinnedGroups(), groups);

  StopAgent();
  ASSERT_EVENTUALLY(PinnedGroups(),
                    ElementsAre("v1-100", StartsWith("v1-100-")));
  EXPECT_EQ(second.Stop(), 0);

  // Off is off.
  StartAgent({"--sources=sysfs"});
  ASSERT_EVENTUALLY(LoadedPrograms(), IsEmpty());
  EXPECT_THAT(PinnedGroups(), IsEmpty());
}

TEST_F(AhTracing, OneLookIsExactAndLeavesNothingOrSaysWhyItEstimates) {
  const Workload older("older", Split("--ahs=100 --destroy_ahs=30"));
  const Workload efa("older", Split("--device=efa_0 --ahs=100 --peers=10"));
  auto said = Once();
  EXPECT_EQ(said["rxe0"], "70 exact");
  EXPECT_EQ(said["efa_0"], "100 exact in 10 slots");
  EXPECT_EQ(said["problem"], "");
  EXPECT_FALSE(std::filesystem::exists(kPinDir));
  ASSERT_EVENTUALLY(LoadedPrograms(), IsEmpty());

  said = Once("setpriv --bounding-set=-sys_admin");
  EXPECT_EQ(said["rxe0"], "70 estimated");
  EXPECT_THAT(said["problem"], HasSubstr("CAP_SYS_ADMIN"));
  said = Once(
      R"(unshare -m sh -c 'mount -t tmpfs none /sys/kernel/btf; "$@"' sh)");
  EXPECT_EQ(said["rxe0"], "70 estimated");
  EXPECT_THAT(said["problem"], HasSubstr("CONFIG_DEBUG_INFO_BTF"));
  EXPECT_THAT(Once("unshare --pid --fork --mount-proc")["problem"],
              HasSubstr("pid namespace"));
}

class EfaTracing : public AhTracing {
 protected:
  EfaTracing() { device_ = "efa_0"; }

  static uint64_t SlotsByFirmware() {
    return std::stoull(
        Shell("cat /sys/kernel/debug/scripted_efa/*/ahs_in_use"));
  }
};

TEST_F(EfaTracing, CountsSlotsAndNamesWhoFilledTheTableAndWhoWasRefused) {
  const Workload older("older", Split("--device=efa_0 --ahs=100 --peers=10"));
  // Exact counts need no bpffs.
  StartTracing({"--pin_dir=/run/pins"});
  ASSERT_EVENTUALLY(Ahs(), "100 exact in 10 slots");
  EXPECT_THAT(Problems("ah"), ElementsAre(HasSubstr("not in a mounted bpffs")));
  EXPECT_FALSE(std::filesystem::exists("/run/pins"));

  const Workload younger(
      "younger", Split("--device=efa_0 --ahs=105 --destroy_ahs=5 --peers=10"));
  ASSERT_EVENTUALLY(Ahs("younger"), "100 exact in 10 slots");
  EXPECT_EQ(Ahs(), "200 exact in 20 slots");
  EXPECT_EQ(SlotsByFirmware(), 20);
  EXPECT_EQ(CountersOf("younger", scope::kAhCalls),
            ParseNumbers("creates=105 destroys=5 efa_com_create_ah=105 "
                         "efa_com_destroy_ah=5 efa_com_destroy_ah_failed=0"));

  std::optional<Workload> hoarder;
  hoarder.emplace("hoarder", Split("--device=efa_0 --ahs=2020"));
  const Workload victim("victim", Split("--device=efa_0 --refusals=3"));
  ASSERT_EVENTUALLY(Ahs(), "2228 exact in 2048 slots");
  EXPECT_EQ(SlotsByFirmware(), 2048);
  ASSERT_EVENTUALLY(Calls("victim").failures(), 3);
  EXPECT_THAT(ProcessOf("victim").ah_detail().failures(),
              ElementsAre(Pair("ENOMEM", 3)));

  const v1::AhShortage shortage = Shortage();
  EXPECT_EQ(shortage.device(), "efa_0");
  EXPECT_EQ(shortage.limit_kind(), v1::LIMIT_KIND_AH_SLOTS);
  EXPECT_EQ(shortage.count(), 2048);
  EXPECT_EQ(shortage.limit(), 2048);
  ASSERT_THAT(shortage.holders(), Not(IsEmpty()));
  EXPECT_EQ(shortage.holders(0).tenant(), "hoarder");
  EXPECT_EQ(shortage.holders(0).count(), 2020);
  ASSERT_THAT(shortage.refused(), SizeIs(1));
  EXPECT_EQ(shortage.refused(0).tenant(), "victim");
  EXPECT_EQ(shortage.refused(0).count(), 3);

  // At exit, the calls to the firmware are still the owner's.
  hoarder.reset();
  ASSERT_EVENTUALLY(Ahs(), "208 exact in 28 slots");
  ASSERT_EVENTUALLY(CountersOf("hoarder", scope::kAhCalls),
                    Contains(Pair("efa_com_destroy_ah", 2020)));

  // A leak's time to exhaustion goes by slots.
  const Workload leaky("leaky", Split("--device=efa_0 --leak=ah"));
  v1::FindLeaksResponse found;
  ASSERT_EVENTUALLY((found = Must(aggregator_.FindLeaks(
                         "window { seconds: 20 } filter { tenants: 'leaky' }")))
                        .leaks(),
                    SizeIs(1));
  const v1::LeakSite& site = found.leaks(0).sites().at(0);
  EXPECT_EQ(site.limit_kind(), v1::LIMIT_KIND_AH_SLOTS);
  EXPECT_TRUE(site.has_time_to_limit()) << site.DebugString();
  const v1::LeakingProcess& process = site.processes().at(0);
  EXPECT_EQ(process.process().pid(), leaky.pid());
  EXPECT_THAT(process.ah_detail().distinct_destinations(), Gt(10));
}

TEST_F(EfaTracing, CountsManyDuringChurnHealsDriftAndOwnsUpToAFullTable) {
  std::optional<Workload> many;
  many.emplace("many", Split("--device=efa_0 --ahs=20000 --peers=50"));
  Workload churner("churner",
                   Split("--device=efa_0 --ahs=50 --peers=20 --threads=3 "
                         "--churn=ah --period=10ms"));
  StartTracing();
  ASSERT_EVENTUALLY(Ahs("many"), "20000 exact in 50 slots");
  ASSERT_EQ(churner.Settle().at("ah"), 50);
  ASSERT_EVENTUALLY(Ahs(), "20050 exact in 70 slots");
  // Only a create that was under way as its probe was attached can be missed.
  const uint64_t corrections = Corrections();
  EXPECT_LE(corrections, 3);

  // As if one create and one destroy had gone unseen.
  {
    const std::string path =
        absl::StrCat(kPinDir, "/ah/", PinnedGroups().at(0), "/ah_live");
    const BpfMap live =
        Must(BpfMap::FromFd(UniqueFd(bpf_obj_get(path.c_str()))));
    uint64_t address = 0;
    ASSERT_EQ(bpf_map_get_next_key(live.fd(), nullptr, &address), 0);
    ASSERT_OK(live.Set(uint64_t{8}, Must(live.Get<live_ah>(address))));
    ASSERT_OK(live.Erase(address));
  }
  ASSERT_EVENTUALLY(Corrections(), corrections + 2);
  EXPECT_EQ(Ahs(), "20050 exact in 70 slots");

  // Maps of another size cannot be taken over.
  StopAgent();
  StartTracing({"--max_traced_ahs=64"});
  ASSERT_EVENTUALLY(Ahs(), "20050 estimated");
  EXPECT_THAT(Problems("ah"), ElementsAre(HasSubstr("--max_traced_ahs=64")));
  EXPECT_THAT(PinnedGroups(), ElementsAre("v1-64", StartsWith("v1-64-")));
  const Workload late("late", Split("--device=efa_0 --ahs=5"));
  ASSERT_EVENTUALLY(CountersOf("", scope::kTracing)["dropped"], 5);
  many.reset();
  ASSERT_EVENTUALLY(Ahs(), "55 exact in 25 slots");
  ASSERT_EVENTUALLY(Problems("ah"), IsEmpty());
}

// Each change of modules swaps the programs over the same maps, as an upgrade
// does.
TEST_F(EfaTracing, ReleasesTheModuleWithItsDeviceAndPicksItUpAgain) {
  device_ = "rxe0";
  StartTracing();
  const Workload steady("steady", Split("--ahs=10"));
  Workload churner("churner",
                   Split("--ahs=50 --peers=20 --churn=ah --period=100ms"));
  ASSERT_EVENTUALLY(Ahs("steady"), "10 exact");
  const Words groups = PinnedGroups();

  WriteControl("/sys/bus/pci/drivers/efa/unbind",
               Devices().at("efa_0").pci_address());
  ASSERT_EVENTUALLY(Subprocess({"rmmod", "efa"}).Wait(), 0);
  Shell(R"(bash -c '. /run/job/settings; insmod "$modules/efa.ko"')");
  const Workload efa("efa", Split("--device=efa_0 --ahs=100 --peers=10"));
  device_ = "efa_0";
  ASSERT_EVENTUALLY(Ahs(), "100 exact in 10 slots");
  EXPECT_THAT(PinnedGroups(), ElementsAre(groups.at(0), Not(groups.at(1))));

  device_ = "rxe0";
  ASSERT_EQ(churner.Settle().at("ah"), 50);
  ASSERT_EVENTUALLY(Ahs(), "60 exact");
  EXPECT_EQ(ProcessOf("steady").ah_detail().older_than_tracing(), 0);
  EXPECT_EQ(Calls("steady").creates(), 10);
  // The kernel drops the exit probe of a call that is under way while it
  // attaches or detaches a program. There were up to three swaps.
  const auto missed_creates = [&] {
    const v1::AhDetail calls = ProcessOf("churner").ah_detail();
    return calls.destroys() + 50 - calls.creates();
  };
  ASSERT_EVENTUALLY(missed_creates(), testing::Le(6));
}

}  // namespace
}  // namespace rdmascope
