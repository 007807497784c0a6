// The hooks' one seam to libcurl.

#ifndef RDMASCOPE_AGGREGATOR_ALERTS_HTTP_POST_H_
#define RDMASCOPE_AGGREGATOR_ALERTS_HTTP_POST_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace rdmascope {

// An http or https URL.
struct Url {
  // The error never quotes `text`.
  static absl::StatusOr<Url> Parse(const std::string& text);

  bool IsOnLoopback() const;

  // It may hold a password or a token: never show it.
  std::string whole;
  // "https://host:port".
  std::string origin;
  std::string path;
  bool has_query = false;
  bool has_user = false;
};

// Paths, which may be empty. They are read for each request, and so may rotate.
struct HttpCredentials {
  // The authorities to trust in place of the system's.
  std::string ca_file;
  std::string token_file;
};

struct HttpRequest {
  std::string url;
  HttpCredentials credentials;
  // Each "Name: value".
  std::vector<std::string> headers;
  std::string json;
  absl::Duration timeout;
};

struct HttpReply {
  int code = 0;
  // Only its start, and nothing if it seems to echo a credential.
  std::string body;
};

// Posts on a new connection, and follows no redirect. An error means that no
// reply came, and holds no more of the URL than its host and port. `cancelled`
// is polled at least once a second. Thread-safe.
absl::StatusOr<HttpReply> HttpPost(const HttpRequest& request,
                                   const std::function<bool()>& cancelled);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_ALERTS_HTTP_POST_H_
