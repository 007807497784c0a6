#include "common/http/listener.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/tls/loopback.h"
#include "re2/re2.h"

namespace rdmascope {
namespace {

struct Endpoint {
  std::string host;
  std::string port;
};

// `get` is getsockname or getpeername.
Endpoint EndpointOf(const UniqueFd& socket, decltype(getsockname) get) {
  sockaddr_storage storage{};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  char host[NI_MAXHOST] = "";
  char port[NI_MAXSERV] = "";
  if (get(socket.get(), address, &size) == 0) {
    getnameinfo(address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
  }
  return {host, port};
}

}  // namespace

absl::StatusOr<UniqueFd> Listen(const std::string& address) {
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon == std::string::npos || colon == 0 ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) || port > 65535) {
    return absl::InvalidArgumentError(absl::StrCat(
        Quoted(address), " is not HOST:PORT, such as 127.0.0.1:7411"));
  }
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error = getaddrinfo(std::string(HostOf(address)).c_str(),
                                absl::StrCat(port).c_str(), &hints, &found);
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> all(found, freeaddrinfo);
  std::string cause = gai_strerror(error);
  for (; found != nullptr; found = found->ai_next) {
    UniqueFd listener(socket(found->ai_family,
                             SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    SetOption(listener, SOL_SOCKET, SO_REUSEADDR, 1);
    if (bind(listener.get(), found->ai_addr, found->ai_addrlen) == 0 &&
        listen(listener.get(), SOMAXCONN) == 0) {
      return listener;
    }
    cause = std::generic_category().message(errno);
    if (errno == EADDRINUSE) break;
  }
  return absl::UnavailableError(
      absl::StrCat("cannot listen on ", Quoted(address), ": ", cause));
}

std::string BoundAddress(const std::string& address, const UniqueFd& listener) {
  return address.substr(0, address.rfind(':') + 1) +
         EndpointOf(listener, getsockname).port;
}

UniqueFd Accept(const UniqueFd& listener) {
  return UniqueFd(
      accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

std::string PeerOf(const UniqueFd& socket) {
  return EndpointOf(socket, getpeername).host;
}

void SetOption(const UniqueFd& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

bool IsOwnHost(absl::string_view header,
               const std::vector<std::string>& names) {
  static constexpr LazyRE2 kHost = {R"((?:\[([^\]]+)\]|([^:\[\]]+))(?::\d+)?)"};
  std::string in_brackets;
  std::string host;
  if (!RE2::FullMatch(std::string(header), *kHost, &in_brackets, &host)) {
    return false;
  }
  in6_addr address{};
  if (host.empty()) {
    return inet_pton(AF_INET6, in_brackets.c_str(), &address) == 1;
  }
  return inet_pton(AF_INET, host.c_str(), &address) == 1 ||
         absl::EqualsIgnoreCase(host, "localhost") ||
         std::ranges::any_of(names, [&](const std::string& name) {
           return absl::EqualsIgnoreCase(host, name);
         });
}

}  // namespace rdmascope
