// The command line's gRPC edge.

#ifndef RDMASCOPE_AGGREGATOR_CLI_CLIENT_CONNECTION_H_
#define RDMASCOPE_AGGREGATOR_CLI_CLIENT_CONNECTION_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/tls/tls_files.h"

namespace google::protobuf {
class Message;
}

namespace rdmascope::cli {

using Message = google::protobuf::Message;

struct ConnectionOptions {
  TlsOptions tls;
  std::string token_file;
  // For one call that is not a stream.
  absl::Duration timeout;
};

// One aggregator. A method is that which the request's type is named for. An
// aggregator that does not answer, for whatever reason, is Unavailable; that
// error and a refusal say what to try.
class Connection {
 public:
  // Reads the files, and starts to connect.
  static absl::StatusOr<std::unique_ptr<Connection>> Open(
      const std::string& address, const ConnectionOptions& options);
  virtual ~Connection() = default;

  virtual const std::string& address() const = 0;

  // Whether connecting has failed, by now or within `patience`.
  virtual bool IsDown(absl::Duration patience) = 0;

  virtual absl::Status Call(const Message& request, Message& response) = 0;

  // Runs `take` each time that `response` has a new message, until it returns
  // an error or the stream ends.
  virtual absl::Status Stream(const Message& request, Message& response,
                              const std::function<absl::Status()>& take) = 0;
};

}  // namespace rdmascope::cli

#endif  // RDMASCOPE_AGGREGATOR_CLI_CLIENT_CONNECTION_H_
