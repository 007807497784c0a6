#ifndef RDMASCOPE_AGGREGATOR_HTTP_HTTP_SERVER_H_
#define RDMASCOPE_AGGREGATOR_HTTP_HTTP_SERVER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "aggregator/access/caller.h"
#include "aggregator/http/routes.h"

namespace rdmascope {

class TlsFiles;

inline constexpr char kUsualHttpAddress[] = "127.0.0.1:7411";

struct HttpOptions {
  // HOST:PORT, where port 0 picks a free one.
  std::string address;
  // Null in the clear. It must outlive the server.
  TlsFiles* tls = nullptr;
  Identify identify;
  // The names that Host may have in the clear, besides localhost.
  std::vector<std::string> names;

  size_t max_connections = 1024;
  size_t max_connections_of_one_address = 384;
  // For a whole request, with the idle time or the handshake before it.
  absl::Duration request_time = absl::Seconds(10);
  // For the client to take a whole answer, or a line of a stream.
  absl::Duration answer_time = absl::Seconds(30);
};

// The aggregator's HTTP edge. Each connection has a thread. Destroying it ends
// all calls.
class HttpServer {
 public:
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(
      HttpOptions options, std::vector<HttpRoute> routes);

  virtual ~HttpServer() = default;

  // Such as "http://127.0.0.1:7411", with the port that was picked.
  virtual const std::string& url() const = 0;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_HTTP_HTTP_SERVER_H_
