#include "common/service_manager.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/unique_fd.h"

namespace rdmascope {
namespace {

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

ServiceManager::ServiceManager(absl::Duration period)
    : address_(Variable("NOTIFY_SOCKET")) {
  if (address_.starts_with('@')) address_[0] = '\0';
  if (int64_t micros = 0;
      absl::SimpleAtoi(Variable("WATCHDOG_USEC"), &micros)) {
    absl::StrAppend(
        &greeting_, "WATCHDOG_USEC=",
        absl::ToInt64Microseconds(absl::Microseconds(micros) + period), "\n");
  }
}

void ServiceManager::Progress(absl::string_view status) {
  if (Send(absl::StrCat(greeting_, "WATCHDOG=1\nSTATUS=", CleanName(status)))) {
    greeting_.clear();
  }
}

bool ServiceManager::Send(const std::string& message) const {
  sockaddr_un address = {.sun_family = AF_UNIX};
  if (address_.empty() || address_.size() > sizeof(address.sun_path)) {
    return false;
  }
  address_.copy(address.sun_path, address_.size());
  const UniqueFd sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return sendto(sender.get(), message.data(), message.size(), MSG_DONTWAIT,
                reinterpret_cast<const sockaddr*>(&address),
                offsetof(sockaddr_un, sun_path) + address_.size()) >= 0;
}

}  // namespace rdmascope
