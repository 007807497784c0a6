#include "agent/sources/netlink/netlink_source.h"

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#include "agent/sources/sysfs/sysfs_source.h"
#include "tests/agent/collector/fake_host.h"
#include "tests/agent/sources/fake_netlink.h"
#include "tests/support/assertions.h"

namespace rdmascope {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

constexpr int kData = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET);

class Datagram : public testing::Test {
 protected:
  absl::StatusOr<bool> Consume(std::string bytes, bool dump = true) {
    return ConsumeDatagram(bytes, 5, dump, [&](nlmsghdr&) { ++handled_; });
  }

  int handled_ = 0;
};

TEST_F(Datagram, ADumpLastsUntilDoneAndAnyOtherReplyIsOneMessage) {
  const std::string page = NetlinkMessage(kData, 5, U32(1, 1));
  EXPECT_FALSE(Must(Consume(page + page)));
  EXPECT_TRUE(Must(Consume(page + StatusMessage(NLMSG_DONE, 5, 0))));
  EXPECT_TRUE(Must(Consume(page, /*dump=*/false)));
  EXPECT_EQ(handled_, 4);
}

TEST_F(Datagram, AnErrorInsideDoneFailsTheDump) {
  EXPECT_THAT(Consume(StatusMessage(NLMSG_DONE, 5, EOPNOTSUPP)).status(),
              IsError(absl::StatusCode::kUnimplemented, "not supported"));
}

TEST_F(Datagram, WhatIsLeftOfAnEarlierReplyIsSkipped) {
  EXPECT_FALSE(Must(Consume(NetlinkMessage(kData, 4, U32(1, 1)) +
                            StatusMessage(NLMSG_DONE, 4, 0))));
  EXPECT_EQ(handled_, 0);
}

TEST_F(Datagram, ATruncatedMessageIsAnError) {
  EXPECT_THAT(
      Consume(NetlinkMessage(kData, 5, U64(1, 1)).substr(0, 20)).status(),
      IsError(absl::StatusCode::kDataLoss, "malformed"));
  EXPECT_EQ(handled_, 0);
}

std::string Counter(const std::string& name, const std::string& value,
                    int flags = 0) {
  return Nest(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY | flags,
              Text(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME, name) + value);
}

std::string Value(uint64_t value) {
  return U64(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE, value);
}

FakeNetlink::Reply StatReply(const std::string& counters) {
  return {.messages = {
              U32(RDMA_NLDEV_ATTR_DEV_INDEX, 7) +
              Nest(RDMA_NLDEV_ATTR_STAT_HWCOUNTERS | NLA_F_NESTED, counters)}};
}

class NetlinkSourceTest : public testing::Test {
 protected:
  NetlinkSourceTest() {
    host_.AddPort("dev0");
    host_.Write("dev0/node_guid", "0a7f:bc12:0000:d23b");
    host_.Write("dev0/ports/1/hw_counters/from_sysfs", "1");
    host_.options().sources = {OnPlainFiles(NetlinkSource(kernel_.connector())),
                               SysfsSource()};
  }

  FakeNetlink kernel_{"dev0"};
  FakeHost host_;
};

TEST_F(NetlinkSourceTest, TakesOneRoundTripForEachPortAndSparesSysfs) {
  host_.AddPort("dev0", 2);
  kernel_.Answer(RDMA_NLDEV_CMD_STAT_GET,
                 {StatReply(Counter("received_cnps", Value(UINT64_MAX)) +
                            Counter("RNR sent", Value(0), NLA_F_NESTED))});
  host_.Collect();
  const Snapshot& snapshot = host_.Collect();
  EXPECT_EQ(CountersOf(snapshot, "dev0", 1, "port"),
            (Counters{{"received_cnps", UINT64_MAX}, {"RNR sent", 0}}));
  EXPECT_THAT(ProblemsOf(snapshot, "netlink"), IsEmpty());

  const auto requests = kernel_.RequestsFor(RDMA_NLDEV_CMD_STAT_GET);
  ASSERT_EQ(requests.size(), 4);
  EXPECT_EQ(requests[1].device, 7);
  EXPECT_EQ(requests[1].port, 2);
  EXPECT_FALSE(requests[1].dump || requests[1].driver_details);
  EXPECT_EQ(kernel_.RequestsFor(RDMA_NLDEV_CMD_GET).size(), 1);
}

TEST_F(NetlinkSourceTest, ACounterWithoutAProperValueIsLeftOut) {
  kernel_.Answer(
      RDMA_NLDEV_CMD_STAT_GET,
      {StatReply(Counter("none", "") +
                 Counter("narrow",
                         U32(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE, 1)) +
                 Counter("good", Value(2)))});
  EXPECT_EQ(CountersOf(host_.Collect(), "dev0", 1, "port"),
            (Counters{{"good", 2}}));
}

TEST_F(NetlinkSourceTest, FallsBackToSysfsAndRetriesLessAndLess) {
  kernel_.Answer(RDMA_NLDEV_CMD_STAT_GET, {{.error = EMSGSIZE}});
  for (int tick = 0; tick < 16; ++tick) {
    const Snapshot& snapshot = host_.Collect();
    EXPECT_EQ(CountersOf(snapshot, "dev0", 1, "port"),
              (Counters{{"from_sysfs", 1}}));
    EXPECT_THAT(ProblemsOf(snapshot, "netlink"),
                ElementsAre(AllOf(StartsWith("dev0/1/port/: STAT_GET failed"),
                                  EndsWith("Message too long (recovered)"))));
  }
  EXPECT_EQ(kernel_.RequestsFor(RDMA_NLDEV_CMD_STAT_GET).size(), 5);

  kernel_.Answer(RDMA_NLDEV_CMD_STAT_GET, {StatReply(Counter("a", Value(2)))});
  EXPECT_EQ(CountersOf(host_.Collect(), "dev0", 1, "port"),
            (Counters{{"a", 2}}));
}

TEST_F(NetlinkSourceTest, AFailureIsNotRecoveredIfSysfsFailsToo) {
  host_.WriteRefusing("dev0/ports/1/hw_counters/from_sysfs");
  EXPECT_THAT(ProblemsOf(host_.Collect(), "netlink"),
              ElementsAre(EndsWith("Invalid argument")));
}

TEST_F(NetlinkSourceTest, ADriverWithOnlyStandardCountersIsNoProblem) {
  host_.Remove("dev0/ports/1/hw_counters");
  EXPECT_THAT(ProblemsOf(host_.Collect(), "netlink"), IsEmpty());
}

TEST_F(NetlinkSourceTest, ADeviceOfTheSameNameButAnotherGuidIsNotRead) {
  host_.Write("dev0/node_guid", "1111:2222:3333:4444");
  EXPECT_THAT(ProblemsOf(host_.Collect(), "netlink"),
              ElementsAre(AllOf(HasSubstr("does not list the device"),
                                EndsWith("(recovered)"))));
  EXPECT_THAT(kernel_.RequestsFor(RDMA_NLDEV_CMD_STAT_GET), IsEmpty());
}

TEST_F(NetlinkSourceTest, AsksForTheDriverOnlyOnceUverbsIsLoaded) {
  kernel_.Answer(RDMA_NLDEV_CMD_GET_CHARDEV,
                 {{.messages = {U32(RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID, 20)}}});
  host_.Link("dev0/subsystem", "..");
  EXPECT_EQ(host_.Collect().devices[0].device.driver(), "");
  EXPECT_THAT(kernel_.RequestsFor(RDMA_NLDEV_CMD_GET_CHARDEV), IsEmpty());

  host_.Write("../infiniband_verbs/abi_version", "6");
  EXPECT_EQ(host_.Collect().devices[0].device.driver(), "mana");
}

TEST(NetlinkDatagram, AnErrorThatIsNoErrnoIsDamage) {
  std::string reply =
      NetlinkMessage(NLMSG_DONE, 1, std::string("\0\0\0\x80", 4));
  EXPECT_TRUE(absl::IsDataLoss(
      ConsumeDatagram(reply, 1, true, [](nlmsghdr&) {}).status()));
}

}  // namespace
}  // namespace rdmascope
