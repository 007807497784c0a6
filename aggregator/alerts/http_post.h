// The aggregator's one seam to libcurl.

#ifndef RDMASCOPE_AGGREGATOR_ALERTS_HTTP_POST_H_
#define RDMASCOPE_AGGREGATOR_ALERTS_HTTP_POST_H_

#include <functional>
#include <memory>
#include <optional>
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
  // The client's own certificate and its key.
  std::string cert_file;
  std::string key_file;
};

struct HttpRequest {
  std::string url;
  HttpCredentials credentials;
  // Each "Name: value", with the Content-Type.
  std::vector<std::string> headers;
  std::string body;
  absl::Duration timeout;
};

struct HttpReply {
  int code = 0;
  // Only its start, and nothing if it seems to echo a credential.
  std::string body;
  // Its headers of these names.
  std::optional<absl::Time> date;
  absl::Duration retry_after;
};

inline constexpr char kJsonHeader[] = "Content-Type: application/json";

// Keeps its connection from one request to the next.
class HttpClient {
 public:
  HttpClient();

  // Follows no redirect. An error means that no reply came, and holds no more
  // of the URL than its host and port. It is Unavailable if nothing was sent,
  // and else Unknown. `cancelled` is polled at least once a
  // second.
  absl::StatusOr<HttpReply> Post(const HttpRequest& request,
                                 const std::function<bool()>& cancelled);

 private:
  std::unique_ptr<void, void (*)(void*)> handle_;  // A CURL, or null.
};

// On a new connection. Thread-safe.
inline absl::StatusOr<HttpReply> HttpPost(
    const HttpRequest& request, const std::function<bool()>& cancelled) {
  return HttpClient().Post(request, cancelled);
}

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_ALERTS_HTTP_POST_H_
