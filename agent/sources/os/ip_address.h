#ifndef RDMASCOPE_AGENT_SOURCES_OS_IP_ADDRESS_H_
#define RDMASCOPE_AGENT_SOURCES_OS_IP_ADDRESS_H_

#include <arpa/inet.h>
#include <netinet/in.h>

#include <string>

namespace rdmascope {

// The one spelling of an address, so that a peer's can be matched with a
// port's. An IPv4-mapped address is spelled as IPv4.
inline std::string IpAddressName(const in6_addr& address) {
  char text[INET6_ADDRSTRLEN];
  return IN6_IS_ADDR_V4MAPPED(&address)
             ? inet_ntop(AF_INET, &address.s6_addr32[3], text, sizeof(text))
             : inet_ntop(AF_INET6, &address, text, sizeof(text));
}

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_OS_IP_ADDRESS_H_
