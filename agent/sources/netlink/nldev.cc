#include "agent/sources/netlink/nldev.h"

#include <rdma/rdma_netlink.h>

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_format.h"
#include "agent/sources/netlink/attributes.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

struct ObjectTable {
  ObjectKind kind;
  absl::string_view summary_name;
  int command;
  int table;
  int entry;
  int id;
};

constexpr ObjectTable kObjectTables[] = {
    {ObjectKind::kContext, "ctx", RDMA_NLDEV_CMD_RES_CTX_GET,
     RDMA_NLDEV_ATTR_RES_CTX, RDMA_NLDEV_ATTR_RES_CTX_ENTRY,
     RDMA_NLDEV_ATTR_RES_CTXN},
    {ObjectKind::kPd, "pd", RDMA_NLDEV_CMD_RES_PD_GET, RDMA_NLDEV_ATTR_RES_PD,
     RDMA_NLDEV_ATTR_RES_PD_ENTRY, RDMA_NLDEV_ATTR_RES_PDN},
    {ObjectKind::kQp, "qp", RDMA_NLDEV_CMD_RES_QP_GET, RDMA_NLDEV_ATTR_RES_QP,
     RDMA_NLDEV_ATTR_RES_QP_ENTRY, RDMA_NLDEV_ATTR_RES_LQPN},
    {ObjectKind::kMr, "mr", RDMA_NLDEV_CMD_RES_MR_GET, RDMA_NLDEV_ATTR_RES_MR,
     RDMA_NLDEV_ATTR_RES_MR_ENTRY, RDMA_NLDEV_ATTR_RES_MRN},
    {ObjectKind::kSrq, "srq", RDMA_NLDEV_CMD_RES_SRQ_GET,
     RDMA_NLDEV_ATTR_RES_SRQ, RDMA_NLDEV_ATTR_RES_SRQ_ENTRY,
     RDMA_NLDEV_ATTR_RES_SRQN},
    {ObjectKind::kCq, "cq", RDMA_NLDEV_CMD_RES_CQ_GET, RDMA_NLDEV_ATTR_RES_CQ,
     RDMA_NLDEV_ATTR_RES_CQ_ENTRY, RDMA_NLDEV_ATTR_RES_CQN},
    {ObjectKind::kCmId, "cm_id", RDMA_NLDEV_CMD_RES_CM_ID_GET,
     RDMA_NLDEV_ATTR_RES_CM_ID, RDMA_NLDEV_ATTR_RES_CM_ID_ENTRY,
     RDMA_NLDEV_ATTR_RES_CM_IDN},
};

const ObjectTable& TableOf(ObjectKind kind) {
  return *absl::c_find_if(kObjectTables, [&](const ObjectTable& each) {
    return each.kind == kind;
  });
}

VerbsObject ParseObject(const ObjectTable& table, const Attributes& entry) {
  VerbsObject object{
      .id = entry.Get<uint32_t>(table.id),
      .thread = entry.Get<uint32_t>(RDMA_NLDEV_ATTR_RES_PID).value_or(0),
      .pd = entry.Get<uint32_t>(RDMA_NLDEV_ATTR_RES_PDN),
      .context = entry.Get<uint32_t>(RDMA_NLDEV_ATTR_RES_CTXN),
      .use_count = entry.Get<uint64_t>(RDMA_NLDEV_ATTR_RES_USECNT).value_or(0),
      .bytes = entry.Get<uint64_t>(RDMA_NLDEV_ATTR_RES_MRLEN).value_or(0)};
  if (const auto module = entry.GetString(RDMA_NLDEV_ATTR_RES_KERN_NAME)) {
    object.module.emplace(*module);
  }
  // Every port has a QP 0 and a QP 1 of its own. Other numbers have 24 bits.
  if (table.kind == ObjectKind::kQp && object.id && *object.id <= 1) {
    *object.id |= entry.Get<uint32_t>(RDMA_NLDEV_ATTR_PORT_INDEX).value_or(0)
                  << 24;
  }
  return object;
}

std::string FormatGuid(uint64_t guid) {
  return absl::StrFormat("%04x:%04x:%04x:%04x", guid >> 48, guid >> 32 & 0xffff,
                         guid >> 16 & 0xffff, guid & 0xffff);
}

}  // namespace

absl::StatusOr<std::vector<NetlinkDevice>> ListNetlinkDevices(
    NetlinkChannel& channel) {
  std::vector<NetlinkDevice> devices;
  RETURN_IF_ERROR(channel.Exchange(
      {.command = RDMA_NLDEV_CMD_GET, .dump = true}, [&](nlmsghdr& message) {
        const Attributes device(message);
        const auto index = device.Get<uint32_t>(RDMA_NLDEV_ATTR_DEV_INDEX);
        const auto name = device.GetString(RDMA_NLDEV_ATTR_DEV_NAME);
        const auto guid = device.Get<uint64_t>(RDMA_NLDEV_ATTR_NODE_GUID);
        if (!index || !name) return;
        devices.push_back(
            {*index, std::string(*name), FormatGuid(guid.value_or(0))});
      }));
  return devices;
}

Nldev::Nldev(std::unique_ptr<NetlinkChannel> channel, uint32_t index)
    : channel_(std::move(channel)), index_(index) {}

absl::StatusOr<Nldev> Nldev::Open(const NetlinkConnector& connect,
                                  const DeviceAddress& address,
                                  absl::string_view node_guid) {
  ASSIGN_OR_RETURN(auto channel, connect(address.network_namespace));
  ASSIGN_OR_RETURN(const auto devices, ListNetlinkDevices(*channel));
  for (const NetlinkDevice& device : devices) {
    if (device.name == address.name &&
        (node_guid.empty() || device.node_guid == node_guid)) {
      return Nldev(std::move(channel), device.index);
    }
  }
  return absl::NotFoundError(
      "RDMA netlink does not list the device; run the agent in the host's "
      "network namespace");
}

absl::StatusOr<uint32_t> Nldev::DriverId() {
  std::optional<uint32_t> id;
  RETURN_IF_ERROR(channel_->Exchange({.command = RDMA_NLDEV_CMD_GET_CHARDEV,
                                      .device = index_,
                                      .chardev_type = "uverbs"},
                                     [&](nlmsghdr& reply) {
                                       id = Attributes(reply).Get<uint32_t>(
                                           RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID);
                                     }));
  if (!id) return absl::NotFoundError("the kernel gave no driver id");
  return *id;
}

absl::StatusOr<std::map<ObjectKind, uint64_t>> Nldev::CountObjects() {
  std::map<ObjectKind, uint64_t> counts;
  const auto add_entry = [&](const Attributes& entry) {
    const auto name = entry.GetString(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME);
    const auto count =
        entry.Get<uint64_t>(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR);
    for (const ObjectTable& table : kObjectTables) {
      if (count && name == table.summary_name) counts[table.kind] = *count;
    }
  };
  RETURN_IF_ERROR(channel_->Exchange({.command = RDMA_NLDEV_CMD_RES_GET,
                                      .device = index_,
                                      .driver_details = true},
                                     [&](nlmsghdr& reply) {
                                       Attributes(reply).ForEachEntry(
                                           RDMA_NLDEV_ATTR_RES_SUMMARY,
                                           RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY,
                                           add_entry);
                                     }));
  return counts;
}

absl::StatusOr<VerbsObject> Nldev::FindQp(uint32_t port, uint32_t number) {
  VerbsObject qp;
  const absl::Status status = channel_->Exchange(
      {.command = RDMA_NLDEV_CMD_RES_QP_GET,
       .device = index_,
       .port = port,
       .numbers = {{RDMA_NLDEV_ATTR_RES_LQPN, number}}},
      [&](nlmsghdr& reply) {
        qp = ParseObject(TableOf(ObjectKind::kQp), Attributes(reply));
      });
  // EAGAIN, which is Unavailable, means that it is on another port or none yet.
  if (absl::IsNotFound(status) || absl::IsUnavailable(status)) {
    return absl::NotFoundError("the port has no such QP");
  }
  RETURN_IF_ERROR(status);
  return qp;
}

absl::StatusOr<std::vector<VerbsObject>> Nldev::DumpObjects(
    ObjectKind kind, std::optional<uint32_t> port) {
  const ObjectTable& table = TableOf(kind);
  std::vector<VerbsObject> objects;
  // Pages resume by position, so a new object can make the kernel repeat one.
  absl::flat_hash_set<uint32_t> seen;
  const auto add_entry = [&](const Attributes& entry) {
    if (entry.empty()) return;
    VerbsObject object = ParseObject(table, entry);
    if (object.id && !seen.insert(*object.id).second) return;
    objects.push_back(std::move(object));
  };
  // Without driver details, recent kernels hide every EFA SRD QP.
  RETURN_IF_ERROR(channel_->Exchange(
      {.command = table.command,
       .dump = true,
       .device = index_,
       .port = port,
       .driver_details = kind == ObjectKind::kQp},
      [&](nlmsghdr& page) {
        Attributes(page).ForEachEntry(table.table, table.entry, add_entry);
      }));
  return objects;
}

}  // namespace rdmascope
