// The kernel's side of RDMA netlink, in messages built here byte by byte.

#ifndef RDMASCOPE_TESTS_AGENT_SOURCES_FAKE_NETLINK_H_
#define RDMASCOPE_TESTS_AGENT_SOURCES_FAKE_NETLINK_H_

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "agent/sources/netlink/channel.h"

namespace rdmascope {

// Attributes, to be joined with +.
std::string U32(int type, uint32_t value);
std::string U64(int type, uint64_t value);
std::string Text(int type, const std::string& value);
std::string Nest(int type, const std::string& attributes);

std::string NetlinkMessage(int type, uint32_t sequence,
                           const std::string& payload);
// NLMSG_DONE or NLMSG_ERROR.
std::string StatusMessage(int type, uint32_t sequence, int error);

// Lists one device, of index 7. Must outlive its channels.
class FakeNetlink {
 public:
  struct Reply {
    // The attributes of each message.
    std::vector<std::string> messages;
    int error = 0;
  };

  explicit FakeNetlink(const std::string& device_name);

  // The last reply to a command is repeated. Without any, it fails with EINVAL.
  void Answer(int command, std::deque<Reply> replies) {
    replies_[command] = std::move(replies);
  }

  std::vector<NetlinkRequest> RequestsFor(int command) const;

  NetlinkConnector connector();

 private:
  class Channel;

  std::map<int, std::deque<Reply>> replies_;
  std::vector<NetlinkRequest> requests_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_AGENT_SOURCES_FAKE_NETLINK_H_
