#ifndef RDMASCOPE_AGENT_METRICS_ENDPOINT_H_
#define RDMASCOPE_AGENT_METRICS_ENDPOINT_H_

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "common/unique_fd.h"

namespace rdmascope {

struct ClientRequest;

// Serves GET /metrics in the clear. One thread takes one client at a time, for
// a few seconds at most, so that no number of clients costs the host more.
class MetricsEndpoint {
 public:
  // Called on the endpoint's thread.
  using Page = std::function<absl::StatusOr<std::string>()>;

  // `address` is HOST:PORT, where port 0 picks a free one.
  static absl::StatusOr<std::unique_ptr<MetricsEndpoint>> Start(
      const std::string& address, Page page);
  ~MetricsEndpoint();

  const std::string& url() const { return url_; }

 private:
  MetricsEndpoint(const std::string& address, UniqueFd listener, Page page);

  void Run() const;
  void Serve(const UniqueFd& client) const;
  std::string Answer(const ClientRequest& request) const;

  const UniqueFd listener_;
  const bool on_loopback_;
  const std::string url_;
  const Page page_;
  std::thread thread_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_METRICS_ENDPOINT_H_
