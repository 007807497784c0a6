#ifndef RDMASCOPE_AGENT_SOURCES_NETLINK_ATTRIBUTES_H_
#define RDMASCOPE_AGENT_SOURCES_NETLINK_ATTRIBUTES_H_

#include <netlink/attr.h>
#include <netlink/msg.h>

#include <cstring>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"

namespace rdmascope {

// The attributes of a message or of a nest. One of the wrong size is absent.
class Attributes {
 public:
  explicit Attributes(nlmsghdr& message)
      : first_(nlmsg_attrdata(&message, 0)),
        size_(nlmsg_attrlen(&message, 0)) {}
  explicit Attributes(nlattr& nest)
      : first_(static_cast<nlattr*>(nla_data(&nest))), size_(nla_len(&nest)) {}

  bool empty() const { return nla_ok(first_, size_) == 0; }

  template <typename Integer>
  std::optional<Integer> Get(int type) const {
    const nlattr* attribute = nla_find(first_, size_, type);
    if (attribute == nullptr || nla_len(attribute) != sizeof(Integer)) {
      return std::nullopt;
    }
    Integer value;
    std::memcpy(&value, nla_data(attribute), sizeof(value));
    return value;
  }

  std::optional<absl::string_view> GetString(int type) const {
    const nlattr* attribute = nla_find(first_, size_, type);
    if (attribute == nullptr) return std::nullopt;
    const auto* text = static_cast<const char*>(nla_data(attribute));
    return absl::string_view(text, strnlen(text, nla_len(attribute)));
  }

  // Visits each nest of type `entry` in the nest of type `table`.
  void ForEachEntry(int table, int entry,
                    absl::FunctionRef<void(const Attributes&)> visit) const {
    nlattr* const nest = nla_find(first_, size_, table);
    if (nest == nullptr) return;
    int left = nla_len(nest);
    for (auto* each = static_cast<nlattr*>(nla_data(nest));
         nla_ok(each, left) != 0; each = nla_next(each, &left)) {
      if (nla_type(each) == entry) visit(Attributes(*each));
    }
  }

 private:
  nlattr* first_;
  int size_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_NETLINK_ATTRIBUTES_H_
