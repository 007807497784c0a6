#ifndef RDMASCOPE_AGENT_SOURCES_OS_CAPABILITIES_H_
#define RDMASCOPE_AGENT_SOURCES_OS_CAPABILITIES_H_

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

namespace rdmascope {

// Whether this thread has it in effect. It is a number such as CAP_SYS_ADMIN.
inline bool HasCapability(int capability) {
  __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets = {};
  return syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability)) !=
             0;
}

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_OS_CAPABILITIES_H_
