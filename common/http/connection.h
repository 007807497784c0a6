#ifndef RDMASCOPE_COMMON_HTTP_CONNECTION_H_
#define RDMASCOPE_COMMON_HTTP_CONNECTION_H_

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "absl/strings/string_view.h"

struct ssl_ctx_st;
struct ssl_st;

namespace rdmascope {

// A client's socket, in the clear or under TLS. Each wait has a deadline for
// the whole of it, which a client cannot put off by trickling. Under TLS, the
// thread that uses it must block SIGPIPE.
class HttpConnection {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  // `socket` does not block, and must outlive this. `tls` is null in the clear;
  // the handshake is part of the first Read().
  HttpConnection(int socket, ssl_ctx_st* tls);

  // Appends at least a byte. False at the end, on an error or at the deadline.
  bool Read(Deadline deadline, std::string& bytes);
  bool Write(Deadline deadline, absl::string_view bytes);

  // Says that no more will come, and discards what the client still sends: to
  // close on that would reset the connection, and lose the last answer.
  void Finish(Deadline deadline);

  // Whether the client has hung up, or the socket was shut down.
  bool Gone() const;

  // As Proof::certificate.
  std::string ClientCertificate() const;

 private:
  // Repeats a read or write until it moves bytes, and gives their number, or 0.
  size_t Transfer(Deadline deadline, int events,
                  const std::function<ssize_t()>& attempt);

  const int socket_;
  const bool tls_;
  const std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_HTTP_CONNECTION_H_
