#include "common/http/connection.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "common/tls/ssl_server.h"

namespace rdmascope {
namespace {

using Buffer = std::array<char, 16384>;

bool Await(int socket, int events, HttpConnection::Deadline deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(
      deadline - std::chrono::steady_clock::now());
  pollfd wanted{.fd = socket, .events = static_cast<int16_t>(events)};
  if (left.count() <= 0) return false;
  const int ready = poll(&wanted, 1, static_cast<int>(left.count()));
  return ready > 0 || (ready < 0 && errno == EINTR);
}

}  // namespace

HttpConnection::HttpConnection(int socket, SSL_CTX* tls)
    : socket_(socket),
      tls_(tls != nullptr),
      ssl_(tls_ ? SSL_new(tls) : nullptr, SSL_free) {
  if (ssl_ == nullptr) return;
  SSL_set_fd(ssl_.get(), socket);
  SSL_set_accept_state(ssl_.get());
}

size_t HttpConnection::Transfer(Deadline deadline, int events,
                                const std::function<ssize_t()>& attempt) {
  if (tls_ && ssl_ == nullptr) return 0;
  while (std::chrono::steady_clock::now() < deadline) {
    ERR_clear_error();
    const ssize_t moved = attempt();
    if (moved > 0) return moved;
    if (tls_) {
      const int error = SSL_get_error(ssl_.get(), static_cast<int>(moved));
      if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) break;
      events = error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    } else if (moved == 0 || (errno != EAGAIN && errno != EINTR)) {
      break;
    }
    if (!Await(socket_, events, deadline)) break;
  }
  return 0;
}

bool HttpConnection::Read(Deadline deadline, std::string& bytes) {
  Buffer buffer;
  const size_t size = Transfer(deadline, POLLIN, [&]() -> ssize_t {
    return tls_ ? SSL_read(ssl_.get(), buffer.data(), buffer.size())
                : recv(socket_, buffer.data(), buffer.size(), 0);
  });
  bytes.append(buffer.data(), size);
  return size > 0;
}

bool HttpConnection::Write(Deadline deadline, absl::string_view bytes) {
  while (!bytes.empty()) {
    const size_t size = Transfer(deadline, POLLOUT, [&]() -> ssize_t {
      return tls_ ? SSL_write(ssl_.get(), bytes.data(),
                              static_cast<int>(bytes.size()))
                  : send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    });
    if (size == 0) return false;
    bytes.remove_prefix(size);
  }
  return true;
}

void HttpConnection::Finish(Deadline deadline) {
  if (ssl_ != nullptr && SSL_is_init_finished(ssl_.get()) == 1) {
    SSL_shutdown(ssl_.get());
  }
  shutdown(socket_, SHUT_WR);
  Buffer buffer;
  while (Await(socket_, POLLIN, deadline) &&
         recv(socket_, buffer.data(), buffer.size(), 0) > 0) {
  }
}

bool HttpConnection::Gone() const {
  pollfd wanted{.fd = socket_, .events = POLLRDHUP};
  return poll(&wanted, 1, 0) > 0;
}

std::string HttpConnection::ClientCertificate() const {
  return ClientChain(ssl_.get());
}

}  // namespace rdmascope
