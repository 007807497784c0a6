// The sockets of an HTTP server. None of them blocks.

#ifndef RDMASCOPE_COMMON_HTTP_LISTENER_H_
#define RDMASCOPE_COMMON_HTTP_LISTENER_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/unique_fd.h"

namespace rdmascope {

// `address` is HOST:PORT, where port 0 picks a free one.
absl::StatusOr<UniqueFd> Listen(const std::string& address);

// What Listen() was given, with the port that it picked.
std::string BoundAddress(const std::string& address, const UniqueFd& listener);

// Not valid if no client waits, or on an error: errno says which.
UniqueFd Accept(const UniqueFd& listener);

// The client's IP address.
std::string PeerOf(const UniqueFd& socket);

void SetOption(const UniqueFd& socket, int level, int option, int value);

// Whether a Host header has an IP address, "localhost" or one of `names`. A web
// site can point any other name at this machine.
bool IsOwnHost(absl::string_view header, const std::vector<std::string>& names);

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_HTTP_LISTENER_H_
