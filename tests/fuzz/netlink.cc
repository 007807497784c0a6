// The input is one datagram, and the kernel's reply to every command.

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#include <algorithm>
#include <set>

#include "agent/sources/netlink/nldev.h"
#include "tests/agent/sources/fake_netlink.h"
#include "tests/fuzz/target.h"

namespace rdmascope::fuzz {
namespace {

std::string Reply(const std::string& attributes) {
  const std::string device = U32(RDMA_NLDEV_ATTR_DEV_INDEX, 7) +
                             Text(RDMA_NLDEV_ATTR_DEV_NAME, "dev0") +
                             U64(RDMA_NLDEV_ATTR_NODE_GUID, 1) +
                             U32(RDMA_NLDEV_ATTR_PORT_INDEX, 1);
  return NetlinkMessage(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET), 1,
                        device + attributes) +
         StatusMessage(NLMSG_DONE, 1, 0);
}

class Echo final : public NetlinkChannel {
 public:
  explicit Echo(absl::string_view datagram) : datagram_(datagram) {}

  absl::Status Exchange(const NetlinkRequest& request,
                        NetlinkHandler handle) override {
    // Of the exact size, so that ASan sees a read past the end.
    std::vector<char> copy(datagram_.begin(), datagram_.end());
    return ConsumeDatagram(copy, 1, request.dump, handle).status();
  }

 private:
  absl::string_view datagram_;
};

}  // namespace

std::vector<std::string> Seeds() {
  const std::string counters =
      Nest(RDMA_NLDEV_ATTR_STAT_HWCOUNTERS,
           Nest(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY,
                Text(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME, "np_cnp_sent") +
                    U64(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE, 5) +
                    U32(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_INDEX, 2)));
  const std::string qp =
      Nest(RDMA_NLDEV_ATTR_RES_QP_ENTRY, U32(RDMA_NLDEV_ATTR_RES_LQPN, 17) +
                                             U32(RDMA_NLDEV_ATTR_RES_PID, 900) +
                                             U32(RDMA_NLDEV_ATTR_RES_PDN, 3));
  const std::string qps = Nest(RDMA_NLDEV_ATTR_RES_QP, qp + qp);
  return {Reply(counters), Reply(qps),
          Reply(Nest(RDMA_NLDEV_ATTR_RES_PD,
                     Nest(RDMA_NLDEV_ATTR_RES_PD_ENTRY,
                          U32(RDMA_NLDEV_ATTR_RES_PDN, 3) +
                              U64(RDMA_NLDEV_ATTR_RES_USECNT, 70) +
                              Text(RDMA_NLDEV_ATTR_RES_KERN_NAME, "ib_core")))),
          Reply(Nest(RDMA_NLDEV_ATTR_RES_SUMMARY,
                     Nest(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY,
                          Text(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME, "qp") +
                              U64(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR, 2)))),
          Reply(U32(RDMA_NLDEV_ATTR_STAT_MODE, 1) +
                U32(RDMA_NLDEV_ATTR_STAT_AUTO_MODE_MASK, 2) +
                U32(RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID, 1) +
                Nest(RDMA_NLDEV_ATTR_STAT_COUNTER,
                     Nest(RDMA_NLDEV_ATTR_STAT_COUNTER_ENTRY,
                          U32(RDMA_NLDEV_ATTR_STAT_COUNTER_ID, 4) + qps +
                              counters)))};
}

bool Try(absl::string_view input) {
  auto device = Nldev::Open(
      [&](const NetworkNamespace&) { return std::make_unique<Echo>(input); },
      {.name = "dev0"}, "");
  if (!device.ok()) return false;
  device->DriverId().IgnoreError();
  device->CountObjects().IgnoreError();
  device->FindQp(1, 17).IgnoreError();
  device->GetCounterMode(1).IgnoreError();
  device->OptionalCounters(1).IgnoreError();
  device->BindQp(1, 17).IgnoreError();
  device
      ->PortCounters(1,
                     [&](absl::string_view name, uint64_t /*value*/) {
                       Require(input.find(name) != absl::string_view::npos,
                               "a name comes from the reply");
                     })
      .IgnoreError();
  for (const ObjectKind kind :
       {ObjectKind::kPd, ObjectKind::kQp, ObjectKind::kMr, ObjectKind::kCmId}) {
    std::set<uint32_t> ids;
    for (const VerbsObject& object :
         device->DumpObjects(kind).value_or(std::vector<VerbsObject>())) {
      Require(!object.id || ids.insert(*object.id).second,
              "no object is listed twice");
    }
  }
  for (const QpCounter& counter :
       device->DumpQpCounters(1).value_or(std::vector<QpCounter>())) {
    Require(std::ranges::is_sorted(counter.qps), "a counter's QPs are sorted");
  }
  return true;
}

}  // namespace rdmascope::fuzz
