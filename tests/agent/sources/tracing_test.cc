// The parts of tracing that need no kernel.

#include <atomic>
#include <future>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/sources/bpf/ah/ah_source.h"
#include "agent/sources/bpf/ah/ah_tally.h"
#include "agent/sources/bpf/bpf_object.h"
#include "agent/sources/bpf/trace_sets.h"
#include "agent/sources/os/files.h"
#include "agent/sources/resources/cgroup_limits.h"
#include "common/proto_time.h"
#include "common/protocol.h"
#include "tests/agent/collector/fake_host.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"

namespace rdmascope {
namespace {

using ::absl::Seconds;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;

// As "tenant/job/instance=1,2".
std::string Brief(const Reading& reading) {
  return absl::StrCat(reading.tenant, "/", reading.job, "/", reading.instance,
                      "=", absl::StrJoin(reading.values, ","));
}

std::vector<std::string> Report(TraceSets& sets, int second) {
  HostFindings findings;
  sets.Report(Seconds(second), findings);
  std::vector<std::string> lines;
  lines.reserve(findings.readings.size());
  for (const auto& [device, reading] : findings.readings) {
    lines.push_back(absl::StrCat(Brief(reading), " from ",
                                 absl::ToInt64Seconds(reading.start)));
  }
  return lines;
}

TEST(Tracing, RefusesKernelsWhoseVerifierWouldWarn) {
  for (const char* good : {"6.1", "6.1.0-28-amd64", "6.12-rc1", "10.0.1+"}) {
    EXPECT_TRUE(CheckKernelRelease(good).ok()) << good;
  }
  for (const char* bad : {"6.0.19", "5.15.0-91", "4.18.0.el8", "7", "x", ""}) {
    EXPECT_THAT(CheckKernelRelease(bad),
                IsError(absl::StatusCode::kFailedPrecondition, "Linux 6.1"))
        << bad;
  }
}

TEST(TraceSets, DevicesLackACounterThatOnlyTheWholeHostHas) {
  TraceSets sets("scope", {"a", "b", "c"}, Seconds(5));
  sets.OnlyForWholeHost("b");
  sets.Add({.tenant = "host"}, {{1, 2, 3}});
  sets.Add({1, "device"}, {{4, 0, 6}});
  HostFindings findings;
  sets.Report(Seconds(6), findings);
  ASSERT_EQ(findings.readings.size(), 2);
  EXPECT_EQ(Brief(findings.readings[0].second), "host//=1,2,3");
  EXPECT_EQ(Brief(findings.readings[1].second), "device//=4,6");
  EXPECT_THAT(*findings.readings[1].second.names, ElementsAre("a", "c"));
}

TEST(TraceSets, ASetCountsFromTheReportBeforeItAndEndsWhenIdle) {
  TraceSets sets("scope", {"a", "b"}, Seconds(5));
  sets.Add({1, "idle"}, {{0, 0}});
  sets.Add({1, "t"}, {{1, 2}});
  EXPECT_THAT(Report(sets, 10), ElementsAre("t//=1,2 from 5"));
  sets.Add({1, "t"}, {{1, 0}});
  sets.Add({1, "u"}, {{0, 7}});
  EXPECT_THAT(Report(sets, 20),
              ElementsAre("t//=2,2 from 5", "u//=0,7 from 10"));
  EXPECT_THAT(Report(sets, 319), testing::SizeIs(2));
  sets.Keep({1, "u"});
  EXPECT_THAT(Report(sets, 320), ElementsAre("u//=0,7 from 10"));
  sets.Add({1, "t"}, {{3, 0}});
  EXPECT_THAT(Report(sets, 330),
              ElementsAre("t//=3,0 from 320", "u//=0,7 from 10"));
}

TEST(TraceSets, KeysPastTheBoundShareSetsAndNothingIsLost) {
  TraceSets sets("scope", {"a"}, Seconds(1), /*max_sets=*/2);
  for (int i = 0; i < 1000; ++i) {
    sets.Add({1, absl::StrCat("t", i), "j", absl::StrCat("i", i % 100)}, {{1}});
  }
  HostFindings findings;
  sets.Report(Seconds(2), findings);
  uint64_t total = 0;
  for (const auto& [device, reading] : findings.readings) {
    total += reading.values[0];
  }
  EXPECT_EQ(total, 1000);
  EXPECT_THAT(findings.readings, testing::SizeIs(35));
  EXPECT_THAT(
      Report(sets, 3),
      testing::IsSupersetOf({"t0/j/i0=1 from 1", "(other)//i2=10 from 1"}));
}

v1::Process ByPid(const traced_owner& owner, absl::Duration /*now*/ = {}) {
  v1::Process process;
  process.set_pid(owner.tgid);
  process.set_tenant(owner.tgid == 0 ? kKernelTenant : "t");
  process.set_job(absl::StrCat("job", owner.tgid));
  return process;
}

live_ah Ah(uint32_t pid, int made_at, uint32_t slot, uint32_t flags) {
  return {.owner = {.tgid = pid},
          .created_ns = made_at * uint64_t{1'000'000'000},
          .destination = {slot, 0},
          .device = 3,
          .slot = slot,
          .flags = flags};
}

TEST(AhTally, SumsAgesDestinationsSlotsAndCalls) {
  constexpr uint32_t kKnown = AH_HAS_SLOT | AH_HAS_DESTINATION;
  AhTally tally(Seconds(1000));
  tally.Add(Ah(7, 990, 1, kKnown));
  tally.Add(Ah(7, 989, 1, kKnown));
  tally.Add(Ah(7, 100, 2, kKnown | AH_ADOPTED));
  tally.Add(Ah(8, 999, 2, kKnown));
  tally.Add({{.tgid = 7}, 3, 0}, {{5, 3}});
  tally.Add({{.tgid = 7}, 3, ENOMEM}, {{0, 0, 0, 0, 0, 4}});
  tally.Add({{.tgid = 7}, 4, 0}, {{100, 100}});

  ResourceCensus census = tally.Census({3, /*with_slots=*/true}, ByPid);
  EXPECT_EQ(census.total.ah(), 4);
  EXPECT_EQ(census.total.ah_slots(), 2);  // The owners share one.
  ASSERT_EQ(census.owners.size(), 2);
  EXPECT_EQ(census.owners[0].counts.ah_slots(), 2);
  const v1::AhDetail& detail = *census.owners[0].ah_detail;
  EXPECT_THAT(detail.age_seconds().counts(),
              ElementsAre(0, 1, 1, 0, 1, 0, 0, 0, 0));
  EXPECT_EQ(FromProto(detail.oldest_age()), Seconds(900));
  EXPECT_EQ(detail.older_than_tracing(), 1);
  EXPECT_EQ(detail.distinct_destinations(), 2);
  EXPECT_EQ(detail.creates(), 5);
  EXPECT_THAT(detail.failures(), ElementsAre(Pair("ENOMEM", 4)));

  tally.Add(Ah(9, 0, 0, AH_ADOPTED));
  census = tally.Census({3, /*with_slots=*/true}, ByPid);
  EXPECT_FALSE(census.total.has_ah_slots());
  EXPECT_FALSE(census.owners[2].ah_detail->has_distinct_destinations());
  EXPECT_EQ(census.owners[2].ah_detail->unknown_destinations(), 1);
}

using HostRead = std::function<absl::Status(const HostTick&, HostFindings&)>;
using DeviceRead = std::function<void(DeviceReport&)>;

// Two devices, whose indexes are the digits in their names.
class HostSources : public testing::Test {
 protected:
  HostSources() {
    host_.AddPort("dev3", 1, "Ethernet");
    host_.AddPort("dev4", 1, "InfiniBand");
    host_.options().find_device_index = [](const FoundDevice& device) {
      return static_cast<uint32_t>(device.address.name.back() - '0');
    };
  }

  void AddHostSource(const HostRead& read) {
    struct Reader : HostReader {
      absl::Status Read(const HostTick& tick, HostFindings& found) override {
        return read(tick, found);
      }
      void Retire() override { *retired = true; }
      HostRead read;
      std::atomic<bool>* retired;
    };
    const auto open = [read, this] {
      auto reader = std::make_unique<Reader>();
      reader->read = read;
      reader->retired = &retired_;
      return reader;
    };
    host_.options().sources.push_back(
        OnPlainFiles({.name = "host", .open_host = open}));
  }

  void AddDeviceSource(const DeviceRead& read) {
    struct Reader : DeviceReader {
      void Read(const Tick&, DeviceReport& report) override { read(report); }
      DeviceRead read;
    };
    const auto open = [read](const DeviceAddress&) {
      auto reader = std::make_unique<Reader>();
      reader->read = read;
      return reader;
    };
    host_.options().sources.push_back(
        OnPlainFiles({.name = "device", .open = open}));
  }

  std::atomic<bool> retired_ = false;
  FakeHost host_;
};

Reading One(uint64_t value) {
  return {.scope = "traced",
          .names = std::make_shared<std::vector<std::string>>(1, "n"),
          .values = {value}};
}

TEST_F(HostSources, ReadingsGoToTheirDevicesUntilTheLastIsGone) {
  AddHostSource([](const HostTick&, HostFindings& findings) {
    for (const uint32_t index : {4, 5}) findings.Add(index, One(index));
    findings.Add(std::nullopt, One(9));
    findings.AddProblem(3, "traced", "", "why");
    return absl::OkStatus();
  });
  host_.Collect();
  const Snapshot& snapshot = host_.Collect();
  EXPECT_THAT(CountersOf(snapshot, "dev3", 0, "traced"), IsEmpty());
  EXPECT_THAT(CountersOf(snapshot, "dev4", 0, "traced"),
              ElementsAre(Pair("n", 4)));
  ASSERT_EQ(snapshot.host_readings.size(), 1);
  EXPECT_THAT(snapshot.host_readings[0].values, ElementsAre(9));
  EXPECT_THAT(ProblemsOf(snapshot, "host"), ElementsAre("dev3/0/traced/: why"));

  host_.Remove("dev3");
  host_.Remove("dev4");
  EXPECT_THAT(host_.Collect().host_readings, IsEmpty());
  EXPECT_TRUE(retired_);
}

TEST_F(HostSources, OneThatHangsHoldsUpNoTickAndComesBack) {
  std::promise<void> release;
  AddHostSource([released = release.get_future().share()](const HostTick&,
                                                          HostFindings&) {
    released.wait();
    return absl::OkStatus();
  });
  host_.options().device_timeout = absl::Milliseconds(20);
  for (int tick = 0; tick < 2; ++tick) {
    EXPECT_THAT(ProblemsOf(host_.Collect(), "host"),
                ElementsAre(HasSubstr("still starting")));
  }
  release.set_value();
  EXPECT_TRUE(Eventually([&] {
    return StatusOf(host_.Collect(), "host").state() ==
           v1::SOURCE_STATE_WORKING;
  }));
}

TEST_F(HostSources, PlainFilesAreNeverTraced) {
  host_.options().sources.push_back(AhSource({}, ByPid, /*once=*/false));
  EXPECT_THAT(ProblemsOf(host_.Collect(), "ah"),
              ElementsAre(HasSubstr("plain files")));
}

TEST_F(HostSources, ExactAhsReplaceTheEstimateWhileFreshAndWhereAhsAreVisible) {
  AddDeviceSource([](DeviceReport& report) {
    auto census = std::make_shared<ResourceCensus>();
    census->monotonic_time = report.Now();
    census->owners = {{ByPid({.tgid = 7})}, {ByPid({.tgid = 8})}};
    census->owners[0].counts.set_qp(2);
    report.SetCensus(census);
    report.AddProblem(0, scope::kResources, "ah", "no estimate");
  });
  std::optional<absl::Duration> first;
  AddHostSource([&](const HostTick& tick, HostFindings& findings) {
    if (!first) first = tick.now();
    AhTally tally(*first);
    for (const uint32_t pid : {0, 7, 7, 9}) tally.Add(Ah(pid, 0, 0, 0));
    tally.Add({{.tgid = 10}, 3, 0}, {{1, 1}});
    for (const uint32_t index : {3, 4}) {
      findings.exact_ahs[index] =
          std::make_shared<ResourceCensus>(tally.Census({3}, ByPid));
    }
    return absl::OkStatus();
  });
  const Snapshot& snapshot = host_.Collect();
  const ResourceCensus& census = *DeviceNamed(snapshot, "dev3").resources;
  EXPECT_EQ(census.total.ah(), 4);
  std::map<uint32_t, uint64_t> by_pid;
  for (const Owner& owner : census.owners) {
    EXPECT_EQ(owner.counts.ah_method(), v1::AH_METHOD_EXACT);
    by_pid[owner.process.pid()] = owner.counts.ah();
  }
  EXPECT_THAT(by_pid,
              ElementsAre(Pair(0, 1), Pair(7, 2), Pair(8, 0), Pair(9, 1)));
  EXPECT_EQ(census.owners[0].counts.qp(), 2);
  EXPECT_FALSE(DeviceNamed(snapshot, "dev4").resources->total.has_ah());
  EXPECT_THAT(ProblemsOf(snapshot, "device"),
              ElementsAre("dev3/0/resources/ah: no estimate (recovered)",
                          "dev4/0/resources/ah: no estimate"));

  for (int tick = 0; tick < 100; ++tick) host_.Collect();
  EXPECT_FALSE(DeviceNamed(host_.Collect(), "dev3").resources->total.has_ah());
}

TEST_F(HostSources, AJobsCgroupLimitIsTheOneWithLeastRoom) {
  const TempDir root;
  const auto limit = [&](const std::string& path, int used, const char* most) {
    root.Write("cgroup" + path + "/rdma.current",
               absl::StrCat("dev3 hca_handle=1 hca_object=", used, " \n"));
    root.Write("cgroup" + path + "/rdma.max",
               absl::StrCat("dev33 hca_handle=max hca_object=1 \n"
                            "dev3 hca_handle=2 hca_object=",
                            most, " \n"));
  };
  root.Write("proc/1/cgroup", "0::/pods/a/main\n");
  limit("/pods", 990, "1000");
  limit("/pods/a", 5, "50");
  limit("/pods/a/main", 5, "max");
  root.Write("proc/2/cgroup", "0::/pods/a\n4:rdma:/old\n");
  limit("/rdma/old", 3, "7");
  root.Write("proc/3/cgroup", "0::/free\n");
  limit("/free", 3, "max");
  root.Write("proc/4/cgroup", "0::/../outside\n");

  AddDeviceSource([&](DeviceReport& report) {
    ResourceCensus census;
    for (const uint32_t pid : {1, 2, 3, 4, 5}) {
      census.owners.push_back({ByPid({.tgid = pid})});
    }
    CgroupLimits limits({root.Path("cgroup"), root.Path("proc")},
                        report.device().name());
    limits.Find(census);
    limits.Read(report);
  });
  const Snapshot& snapshot = host_.Collect();
  std::vector<std::string> found;
  for (const DeviceSnapshot& device : snapshot.devices) {
    for (const Reading& reading : device.readings) {
      if (reading.scope == scope::kCgroup) found.push_back(Brief(reading));
    }
  }
  EXPECT_THAT(found, ElementsAre("t/job1/=990,1000", "t/job2/=3,7"));
  EXPECT_THAT(ProblemsOf(snapshot, "device"),
              testing::Contains(HasSubstr("cgroup namespace")));
}

TEST(Unpin, RemovesNothingOutsideBpffs) {
  const TempDir root;
  EXPECT_OK(UnpinAhSource(root.Path("absent")));
  const std::string file = root.Write("data/ah/file", "precious");
  EXPECT_THAT(UnpinAhSource(root.Path("data")),
              IsError(absl::StatusCode::kFailedPrecondition, "bpffs"));
  EXPECT_TRUE(Exists(file));
}

}  // namespace
}  // namespace rdmascope
