#include "agent/sources/resources/resource_source.h"

#include <rdma/rdma_netlink.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "common/resource_types.h"
#include "tests/agent/collector/fake_host.h"
#include "tests/agent/sources/fake_netlink.h"
#include "tests/support/assertions.h"

namespace rdmascope {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::StartsWith;

using Entries = std::vector<std::string>;

struct Table {
  const char* name;
  int command;
  int nest;  // That of an entry is the next number.
};

constexpr Table kContexts = {"ctx", RDMA_NLDEV_CMD_RES_CTX_GET, 86};
constexpr Table kPds = {"pd", RDMA_NLDEV_CMD_RES_PD_GET, 46};
constexpr Table kQps = {"qp", RDMA_NLDEV_CMD_RES_QP_GET, 19};
constexpr Table kMrs = {"mr", RDMA_NLDEV_CMD_RES_MR_GET, 40};
constexpr Table kSrqs = {"srq", RDMA_NLDEV_CMD_RES_SRQ_GET, 88};
constexpr Table kCqs = {"cq", RDMA_NLDEV_CMD_RES_CQ_GET, 35};
constexpr Table kCmIds = {"cm_id", RDMA_NLDEV_CMD_RES_CM_ID_GET, 30};

std::string By(uint32_t thread) { return U32(RDMA_NLDEV_ATTR_RES_PID, thread); }
std::string ByModule(const std::string& name) {
  return Text(RDMA_NLDEV_ATTR_RES_KERN_NAME, name);
}
std::string Context(uint32_t id) { return U32(RDMA_NLDEV_ATTR_RES_CTXN, id); }
std::string OnPd(uint32_t id) { return U32(RDMA_NLDEV_ATTR_RES_PDN, id); }
std::string Pd(uint32_t id, uint64_t users) {
  return OnPd(id) + U64(RDMA_NLDEV_ATTR_RES_USECNT, users);
}
std::string Qp(uint32_t id) { return U32(RDMA_NLDEV_ATTR_RES_LQPN, id); }
std::string Mr(uint32_t id, uint64_t bytes) {
  return U32(RDMA_NLDEV_ATTR_RES_MRN, id) +
         U64(RDMA_NLDEV_ATTR_RES_MRLEN, bytes);
}

// One entry on each page.
FakeNetlink::Reply Dump(const Table& table, const Entries& entries,
                        int error = 0) {
  FakeNetlink::Reply reply{.error = error};
  for (const std::string& entry : entries) {
    reply.messages.push_back(Nest(table.nest, Nest(table.nest + 1, entry)));
  }
  return reply;
}

// Such as "ah=3 pd=1 srq=?": zeros are left out, and ? is unknown.
std::string Brief(const v1::ResourceCounts& counts) {
  std::string text;
  for (const ResourceType& type : ResourceTypes()) {
    const std::optional<uint64_t> count = type.In(counts);
    // Only tracing knows slots.
    if (count == 0 || (type.name == "ah_slots" && !count)) continue;
    absl::StrAppend(&text, text.empty() ? "" : " ", type.name, "=",
                    count ? absl::StrCat(*count) : "?");
  }
  return text;
}

class Census : public testing::Test {
 protected:
  Census() {
    host_.AddPort("dev0", 1, "Ethernet");
    host_.options().census_interval = host_.options().interval;
    host_.options().sources = {OnPlainFiles(ResourceSource(
        [this](uint32_t thread, absl::Duration) -> std::optional<v1::Process> {
          if (!threads_.contains(thread)) return std::nullopt;
          return threads_[thread];
        },
        kernel_.connector()))};
    for (const Table& table :
         {kContexts, kPds, kQps, kMrs, kSrqs, kCqs, kCmIds}) {
      Set(table, {});
    }
    AddThread(100, 100, "alice");
    AddThread(101, 100, "alice");
    AddThread(200, 200, "bob");
  }

  void AddThread(uint32_t thread, uint32_t pid, const std::string& tenant,
                 int64_t start_time = 1) {
    threads_[thread].set_pid(pid);
    threads_[thread].set_tenant(tenant);
    threads_[thread].mutable_start_time()->set_seconds(start_time);
  }

  void Set(const Table& table, const Entries& entries) {
    summary_[table.name] = entries.size();
    kernel_.Answer(table.command, {Dump(table, entries)});
  }

  // By tenant, with the device's under "total".
  std::map<std::string, std::string> Take() {
    std::string entries;
    for (const auto& [name, count] : summary_) {
      entries += Nest(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY,
                      Text(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME, name) +
                          U64(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR, count));
    }
    kernel_.Answer(
        RDMA_NLDEV_CMD_RES_GET,
        {{.messages = {Nest(RDMA_NLDEV_ATTR_RES_SUMMARY, entries)}}});
    const Snapshot& snapshot = host_.Collect();
    problems_ = ProblemsOf(snapshot, "resources");
    census_ = snapshot.devices[0].resources;
    if (census_ == nullptr) return {};
    std::map<std::string, std::string> counts = {
        {"total", Brief(census_->total)}};
    for (const Owner& owner : census_->owners) {
      counts[owner.process.tenant()] += Brief(owner.counts);
    }
    return counts;
  }

  FakeNetlink kernel_{"dev0"};
  std::map<std::string, uint64_t> summary_;
  std::map<uint32_t, v1::Process> threads_;
  FakeHost host_;
  std::shared_ptr<const ResourceCensus> census_;
  std::vector<std::string> problems_;
};

TEST_F(Census, AhsAreAPdsUsersLessItsQpsMrsAndSrqs) {
  Set(kContexts, {Context(0) + By(100), Context(1) + By(200)});
  Set(kPds,
      {Pd(0, 74) + Context(0) + By(100), Pd(1, 5) + Context(1) + By(200)});
  Set(kQps, {Qp(17) + OnPd(0) + By(100), Qp(18) + OnPd(0) + By(101)});
  Set(kMrs, {Mr(0, 1ULL << 40) + OnPd(0) + By(101)});
  Set(kSrqs, {U32(RDMA_NLDEV_ATTR_RES_SRQN, 0) + OnPd(0) + By(100)});
  Set(kCqs, {U32(RDMA_NLDEV_ATTR_RES_CQN, 0) + Context(1) + By(200)});
  Set(kCmIds, {U32(RDMA_NLDEV_ATTR_RES_CM_IDN, 0) + By(200), ""});

  EXPECT_THAT(
      Take(),
      ElementsAre(
          Pair("alice",
               "ah=70 qp=2 mr=1 mr_bytes=1099511627776 pd=1 srq=1 context=1"),
          Pair("bob", "ah=5 cq=1 pd=1 cm_id=1 context=1"),
          Pair("total",
               "ah=75 qp=2 cq=1 mr=1 mr_bytes=1099511627776 pd=2 srq=1 "
               "cm_id=1 context=2")));
  EXPECT_EQ(census_->total.ah_method(), v1::AH_METHOD_ESTIMATED);
  EXPECT_EQ(census_->owners[0].counts.ah_method(), v1::AH_METHOD_ESTIMATED);
  EXPECT_THAT(problems_, IsEmpty());
}

TEST_F(Census, AsksForDriverQpsAndDumpsNoEmptyTable) {
  Set(kQps, {Qp(17) + By(100)});
  Take();
  EXPECT_TRUE(kernel_.RequestsFor(RDMA_NLDEV_CMD_RES_GET).at(0).driver_details);
  EXPECT_TRUE(kernel_.RequestsFor(kQps.command).at(0).driver_details);
  EXPECT_THAT(kernel_.RequestsFor(kMrs.command), IsEmpty());
}

TEST_F(Census, AnIdleDeviceHasZerosAndTheAgentIsNoTenant) {
  AddThread(300, getpid(), "agent");
  Set(kContexts, {Context(0) + By(300)});
  EXPECT_THAT(Take(), ElementsAre(Pair("total", "")));
}

TEST_F(Census, AnEntryRepeatedOnTheNextPageCountsOnce) {
  Set(kPds, {Pd(0, 3) + By(100), Pd(0, 3) + By(100)});
  Set(kQps, {Qp(17) + OnPd(0) + By(100), Qp(17) + OnPd(0) + By(100)});
  EXPECT_EQ(Take()["alice"], "ah=2 qp=1 pd=1");
}

TEST_F(Census, KernelObjectsGoToTheirModuleAndMakeNoAhs) {
  const auto gsi = [](uint32_t port) {
    return Qp(1) + U32(RDMA_NLDEV_ATTR_PORT_INDEX, port) + ByModule("ib_core");
  };
  Set(kPds, {Pd(0, 2) + ByModule("ib_core")});
  Set(kQps, {gsi(1), gsi(2)});
  EXPECT_THAT(Take(), ElementsAre(Pair("(kernel)", "ah=? qp=2 pd=1"),
                                  Pair("total", "qp=2 pd=1")));
  EXPECT_EQ(census_->owners[0].process.job(), "ib_core");
}

TEST_F(Census, ObjectsOfExitedThreadsAreTracedThroughPdAndContext) {
  Set(kContexts, {Context(0) + By(100), Context(1)});
  Set(kPds, {Pd(0, 4) + Context(0), Pd(1, 2) + Context(1)});
  Set(kQps, {Qp(17) + OnPd(0), Qp(18) + OnPd(1) + By(200)});
  auto counts = Take();
  EXPECT_EQ(counts["alice"], "ah=3 qp=1 pd=1 context=1");
  EXPECT_EQ(counts["bob"], "ah=1 qp=1 pd=1 context=1");
  EXPECT_THAT(problems_, IsEmpty());
}

TEST_F(Census, AContextsOwnerIsRememberedWhileThatProcessRuns) {
  Set(kContexts, {Context(0) + By(101)});
  Take();
  Set(kContexts, {Context(0)});
  Set(kPds, {Pd(0, 4) + Context(0)});
  EXPECT_EQ(Take()["alice"], "ah=4 pd=1 context=1");

  AddThread(100, 100, "heir to the pid", /*start_time=*/2);
  EXPECT_THAT(Take(), ElementsAre(Pair("(unknown)", "ah=4 pd=1 context=1"),
                                  Pair("total", "ah=4 pd=1 context=1")));
  EXPECT_THAT(problems_, ElementsAre(HasSubstr("pid namespace")));
}

TEST_F(Census, QpsThatComeOrGoDuringTheDumpsAreNotTakenForAhs) {
  Set(kPds, {"", "", ""});
  kernel_.Answer(kPds.command,
                 {Dump(kPds, {Pd(0, 50) + By(100), Pd(1, 0) + By(200),
                              Pd(2, 9) + By(200)}),
                  Dump(kPds, {Pd(0, 1) + By(100), Pd(1, 50) + By(200)})});
  Set(kQps, {Qp(17) + OnPd(0) + By(100), Qp(18) + OnPd(1) + By(200)});
  EXPECT_EQ(Take()["total"], "qp=2 pd=3");
}

TEST_F(Census, OneAbsenceOfAPdIsNotADestroy) {
  Set(kPds, {""});
  const FakeNetlink::Reply whole = Dump(kPds, {Pd(0, 50) + By(100)});
  kernel_.Answer(kPds.command, {whole, Dump(kPds, {}), whole});
  EXPECT_EQ(Take()["alice"], "ah=50 pd=1");
}

TEST_F(Census, WithoutAQpDumpOnlyTheDevicesTotalOfQpsIsKnown) {
  Set(kPds, {Pd(0, 3) + By(100)});
  summary_["qp"] = 3;
  kernel_.Answer(kQps.command,
                 {Dump(kQps, {Qp(17) + OnPd(0) + By(100)}, EOPNOTSUPP)});
  EXPECT_THAT(Take(), ElementsAre(Pair("alice", "ah=? qp=? pd=1"),
                                  Pair("total", "ah=? qp=3 pd=1")));
  EXPECT_THAT(problems_, ElementsAre(AllOf(StartsWith("dev0/0/resources/qp: "),
                                           HasSubstr("not supported")),
                                     StartsWith("dev0/0/resources/ah: ")));
}

TEST_F(Census, WhatAnOldKernelDoesNotTrackIsUnknown) {
  summary_.erase("ctx");
  summary_.erase("srq");
  EXPECT_EQ(Take()["total"], "ah=? srq=? context=?");
  EXPECT_EQ(problems_.size(), 3);
}

TEST_F(Census, AhsAreNotVisibleOnPvrdma) {
  host_.Link("dev0/device/driver", "vmw_pvrdma");
  Set(kPds, {Pd(0, 0) + By(100)});
  EXPECT_EQ(Take()["alice"], "ah=? pd=1");
}

TEST_F(Census, AhsAreNotVisibleOnMlx5InfiniBand) {
  host_.Link("dev0/device/driver", "mlx5_core");
  host_.Write("dev0/ports/1/link_layer", "InfiniBand");
  Set(kPds, {Pd(0, 0) + By(100)});
  EXPECT_EQ(Take()["alice"], "ah=? pd=1");
  EXPECT_THAT(problems_,
              ElementsAre(StartsWith("dev0/0/resources/ah: not visible")));
}

TEST_F(Census, AhsAreNotVisibleOnMlx4EvenOnEthernet) {
  host_.Link("dev0/device/driver", "mlx4_core");
  EXPECT_EQ(Take()["total"], "ah=?");
}

TEST_F(Census, KeepsItsOwnIntervalAndItsProblemsInBetween) {
  host_.options().census_interval = 3 * host_.options().interval;
  summary_.erase("ctx");
  std::vector<bool> taken;
  for (int tick = 0; tick < 7; ++tick) {
    taken.push_back(!Take().empty());
    EXPECT_EQ(problems_.size(), 1);
  }
  EXPECT_THAT(taken, ElementsAre(true, false, false, true, false, false, true));
  EXPECT_EQ(kernel_.RequestsFor(RDMA_NLDEV_CMD_RES_GET).size(), 3);
}

TEST_F(Census, OneThatFailsIsAbsentAndReported) {
  const Snapshot& snapshot = host_.Collect();
  EXPECT_EQ(snapshot.devices[0].resources, nullptr);
  EXPECT_EQ(StatusOf(snapshot, "resources").state(),
            v1::SOURCE_STATE_UNAVAILABLE);
  EXPECT_THAT(ProblemsOf(snapshot, "resources"),
              ElementsAre(StartsWith("dev0/0/resources/: ")));
}

}  // namespace
}  // namespace rdmascope
