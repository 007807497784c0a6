#include "common/tls/loopback.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <memory>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/text.h"

namespace rdmascope {
namespace {

bool IsLoopbackAddress(const in_addr& address) {
  return ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
}

bool IsLoopbackAddress(const in6_addr& address) {
  return IN6_IS_ADDR_LOOPBACK(&address) ||
         (IN6_IS_ADDR_V4MAPPED(&address) &&
          address.s6_addr[12] == IN_LOOPBACKNET);
}

bool LocalhostIsLoopback() {
  addrinfo* first = nullptr;
  if (getaddrinfo("localhost", nullptr, nullptr, &first) != 0) return false;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> all(first, freeaddrinfo);
  for (const addrinfo* one = first; one != nullptr; one = one->ai_next) {
    const auto* const v4 = reinterpret_cast<sockaddr_in*>(one->ai_addr);
    const auto* const v6 = reinterpret_cast<sockaddr_in6*>(one->ai_addr);
    if (one->ai_family == AF_INET ? !IsLoopbackAddress(v4->sin_addr)
                                  : !IsLoopbackAddress(v6->sin6_addr)) {
      return false;
    }
  }
  return true;
}

}  // namespace

absl::string_view HostOf(absl::string_view address) {
  const absl::string_view host = address.substr(0, address.rfind(':'));
  return absl::StripSuffix(absl::StripPrefix(host, "["), "]");
}

bool IsLoopback(absl::string_view address) {
  const std::string host(HostOf(address));
  if (absl::EqualsIgnoreCase(host, "localhost")) return LocalhostIsLoopback();
  // Without brackets, the port could be the end of another address.
  if (absl::StartsWith(address, "[")) {
    in6_addr v6 = {};
    return inet_pton(AF_INET6, host.c_str(), &v6) == 1 && IsLoopbackAddress(v6);
  }
  in_addr v4 = {};
  return inet_pton(AF_INET, host.c_str(), &v4) == 1 && IsLoopbackAddress(v4);
}

absl::Status CheckListen(absl::string_view flag, absl::string_view address,
                         const TlsOptions& options) {
  if (options.enabled() || options.insecure || IsLoopback(address)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      flag, ": ", Quoted(address),
      " is not HOST:PORT on loopback. To listen there, give --tls_cert and "
      "--tls_key, or --insecure to serve whoever can connect, in the clear"));
}

}  // namespace rdmascope
