#include "tests/agent/sources/fake_netlink.h"

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#include <cerrno>

namespace rdmascope {
namespace {

template <typename Plain>
std::string Bytes(const Plain& value) {
  return std::string(reinterpret_cast<const char*>(&value), sizeof(value));
}

std::string Attribute(int type, const std::string& payload) {
  std::string bytes =
      Bytes(nlattr{static_cast<uint16_t>(NLA_HDRLEN + payload.size()),
                   static_cast<uint16_t>(type)}) +
      payload;
  bytes.resize(NLA_ALIGN(bytes.size()));
  return bytes;
}

}  // namespace

std::string U32(int type, uint32_t value) {
  return Attribute(type, Bytes(value));
}

std::string U64(int type, uint64_t value) {
  return Attribute(RDMA_NLDEV_ATTR_PAD, "") + Attribute(type, Bytes(value));
}

std::string Text(int type, const std::string& value) {
  return Attribute(type, value + '\0');
}

std::string Nest(int type, const std::string& attributes) {
  return Attribute(type, attributes);
}

std::string NetlinkMessage(int type, uint32_t sequence,
                           const std::string& payload) {
  return Bytes(nlmsghdr{
             .nlmsg_len = static_cast<uint32_t>(NLMSG_HDRLEN + payload.size()),
             .nlmsg_type = static_cast<uint16_t>(type),
             .nlmsg_seq = sequence}) +
         payload;
}

std::string StatusMessage(int type, uint32_t sequence, int error) {
  return NetlinkMessage(type, sequence, Bytes(-error));
}

class FakeNetlink::Channel : public NetlinkChannel {
 public:
  explicit Channel(FakeNetlink& kernel) : kernel_(kernel) {}

  absl::Status Exchange(const NetlinkRequest& request,
                        NetlinkHandler handle) override {
    kernel_.requests_.push_back(request);
    std::deque<Reply>& replies = kernel_.replies_[request.command];
    const Reply reply = replies.empty() ? Reply{.error = EINVAL} : replies[0];
    if (replies.size() > 1) replies.pop_front();

    std::string datagram;
    for (const std::string& attributes : reply.messages) {
      datagram += NetlinkMessage(
          RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, request.command), 1, attributes);
    }
    datagram +=
        StatusMessage(request.dump ? NLMSG_DONE : NLMSG_ERROR, 1, reply.error);
    return ConsumeDatagram(datagram, 1, request.dump, handle).status();
  }

 private:
  FakeNetlink& kernel_;
};

FakeNetlink::FakeNetlink(const std::string& device_name) {
  Answer(RDMA_NLDEV_CMD_GET,
         {{.messages = {U32(RDMA_NLDEV_ATTR_DEV_INDEX, 7) +
                        Text(RDMA_NLDEV_ATTR_DEV_NAME, device_name) +
                        U64(RDMA_NLDEV_ATTR_NODE_GUID, 0x0a7fbc120000d23b)}}});
}

std::vector<NetlinkRequest> FakeNetlink::RequestsFor(int command) const {
  std::vector<NetlinkRequest> requests = requests_;
  std::erase_if(requests, [&](const NetlinkRequest& request) {
    return request.command != command;
  });
  return requests;
}

NetlinkConnector FakeNetlink::connector() {
  return [this](const NetworkNamespace& /*network_namespace*/) {
    return std::make_unique<Channel>(*this);
  };
}

}  // namespace rdmascope
