#include "agent/sources/netlink/channel.h"

#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <rdma/rdma_netlink.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

constexpr int kMaxErrno = 4095;
// Newer than the Linux 6.1 headers.
constexpr int kAttrDriverDetails = 97;

// The kernel fills pages of a dump up to the size of our buffer, or this. It
// walks its table from the start for each page, so large pages matter.
constexpr size_t kMaxDatagram = size_t{32} << 10;

using Socket = std::unique_ptr<nl_sock, decltype(&nl_socket_free)>;
using Message = std::unique_ptr<nl_msg, decltype(&nlmsg_free)>;

absl::Status LibnlError(int error, absl::string_view what) {
  return absl::UnavailableError(absl::StrCat(what, ": ", nl_geterror(error)));
}

// The kernel tries for ever to fit in an entry that is larger than a page, and
// sends the same empty page each time.
constexpr int kMaxRepeatedPages = 4;

bool PutOptionalCounters(nl_msg* out, const std::vector<uint32_t>& indexes) {
  nlattr* const nest =
      nla_nest_start(out, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS | NLA_F_NESTED);
  return nest != nullptr &&
         absl::c_all_of(indexes,
                        [&](uint32_t index) {
                          return nla_put_u32(
                                     out, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_INDEX,
                                     index) == 0;
                        }) &&
         nla_nest_end_keep_empty(out, nest) == 0;
}

// Null if memory runs out.
Message Encode(const NetlinkRequest& request, uint32_t sequence) {
  Message message(nlmsg_alloc(), nlmsg_free);
  nl_msg* const out = message.get();
  const bool encoded =
      out != nullptr &&
      nlmsg_put(out, NL_AUTO_PORT, sequence,
                RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, request.command), 0,
                NLM_F_REQUEST | (request.dump ? NLM_F_DUMP : 0)) != nullptr &&
      (!request.device ||
       nla_put_u32(out, RDMA_NLDEV_ATTR_DEV_INDEX, *request.device) == 0) &&
      (!request.port ||
       nla_put_u32(out, RDMA_NLDEV_ATTR_PORT_INDEX, *request.port) == 0) &&
      (!request.driver_details ||
       nla_put_u8(out, kAttrDriverDetails, 1) == 0) &&
      (request.chardev_type == nullptr ||
       nla_put_string(out, RDMA_NLDEV_ATTR_CHARDEV_TYPE,
                      request.chardev_type) == 0) &&
      absl::c_all_of(request.numbers,
                     [&](const auto& number) {
                       return nla_put_u32(out, number.first, number.second) ==
                              0;
                     }) &&
      (!request.optional_counters ||
       PutOptionalCounters(out, *request.optional_counters));
  if (!encoded) message.reset();
  return message;
}

class KernelChannel : public NetlinkChannel {
 public:
  explicit KernelChannel(Socket socket) : socket_(std::move(socket)) {}

  absl::Status Exchange(const NetlinkRequest& request,
                        NetlinkHandler handle) override {
    const Message message = Encode(request, ++sequence_);
    const int sent =
        message == nullptr ? -NLE_NOMEM : nl_send(socket_.get(), message.get());
    if (sent < 0) return LibnlError(sent, "cannot send to RDMA netlink");

    // nl_recvmsgs() would allocate for each message, lose the errno, and miss
    // the status in NLMSG_DONE.
    alignas(nlmsghdr) char buffer[kMaxDatagram];
    bool complete = false;
    std::string previous;
    int repeats = 0;
    while (!complete) {
      ASSIGN_OR_RETURN(const std::span<char> datagram, Receive(buffer));
      const absl::string_view page(datagram.data(), datagram.size());
      repeats = page == previous ? repeats + 1 : 0;
      if (repeats == kMaxRepeatedPages) {
        return absl::OutOfRangeError(
            "RDMA netlink: an entry is too large for the kernel to send");
      }
      previous.assign(page.data(), page.size());
      ASSIGN_OR_RETURN(
          complete, ConsumeDatagram(datagram, sequence_, request.dump, handle));
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::span<char>> Receive(std::span<char> buffer) {
    while (true) {
      sockaddr_nl sender = {};
      socklen_t sender_size = sizeof(sender);
      const ssize_t size = recvfrom(
          nl_socket_get_fd(socket_.get()), buffer.data(), buffer.size(),
          MSG_TRUNC, reinterpret_cast<sockaddr*>(&sender), &sender_size);
      if (size < 0 && errno == EINTR) continue;
      if (size < 0) return absl::ErrnoToStatus(errno, "RDMA netlink");
      if (sender.nl_pid != 0) continue;  // Not from the kernel.
      if (std::cmp_greater(size, buffer.size())) {
        return absl::DataLossError("RDMA netlink: the reply is too long");
      }
      return buffer.first(size);
    }
  }

  Socket socket_;
  uint32_t sequence_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<NetlinkChannel>> ConnectNetlink(
    const NetworkNamespace& network_namespace) {
  Socket socket(nl_socket_alloc(), nl_socket_free);
  RETURN_IF_ERROR(network_namespace.Run([&] {
    const int result =
        socket == nullptr ? -NLE_NOMEM : nl_connect(socket.get(), NETLINK_RDMA);
    return result < 0 ? LibnlError(result, "cannot open RDMA netlink")
                      : absl::OkStatus();
  }));
  return std::make_unique<KernelChannel>(std::move(socket));
}

absl::StatusOr<bool> ConsumeDatagram(std::span<char> datagram,
                                     uint32_t sequence, bool dump,
                                     NetlinkHandler handle) {
  int left = static_cast<int>(datagram.size());
  for (auto* message = reinterpret_cast<nlmsghdr*>(datagram.data());
       nlmsg_ok(message, left) != 0; message = nlmsg_next(message, &left)) {
    if (message->nlmsg_seq != sequence) continue;
    if (message->nlmsg_type == NLMSG_DONE ||
        message->nlmsg_type == NLMSG_ERROR) {
      // Both start with a negative errno, or 0.
      int error = 0;
      if (std::cmp_greater_equal(nlmsg_datalen(message), sizeof(error))) {
        std::memcpy(&error, nlmsg_data(message), sizeof(error));
      }
      if (error < -kMaxErrno)
        return absl::DataLossError("the kernel answered with no error number");
      if (error < 0) return absl::ErrnoToStatus(-error, "the kernel answered");
      return true;
    }
    if (message->nlmsg_type < NLMSG_MIN_TYPE) continue;
    handle(*message);
    if (!dump) return true;
  }
  if (left > 0) return absl::DataLossError("RDMA netlink: malformed reply");
  return false;
}

}  // namespace rdmascope
