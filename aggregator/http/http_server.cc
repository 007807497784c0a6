#include "aggregator/http/http_server.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <list>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/http/browser_checks.h"
#include "aggregator/server/query_limits.h"
#include "common/http/connection.h"
#include "common/http/listener.h"
#include "common/status_macros.h"
#include "common/tls/openssl.h"
#include "common/tls/ssl_server.h"
#include "common/unique_fd.h"

namespace rdmascope {
namespace {

constexpr absl::Duration kLinger = absl::Seconds(1);
constexpr std::chrono::milliseconds kSweepInterval(100);

HttpConnection::Deadline After(absl::Duration wait) {
  return std::chrono::steady_clock::now() + absl::ToChronoNanoseconds(wait);
}

class Server final : public HttpServer {
 public:
  Server(HttpOptions options, std::vector<HttpRoute> routes, UniqueFd listener,
         openssl::Context tls)
      : options_(std::move(options)),
        routes_(std::move(routes)),
        listener_(std::move(listener)),
        tls_(std::move(tls)),
        url_(absl::StrCat(tls_ ? "https://" : "http://",
                          BoundAddress(options_.address, listener_))),
        acceptor_([this](const std::stop_token& stop) { Run(stop); }) {}

  const std::string& url() const override { return url_; }

 private:
  struct Client {
    Client(UniqueFd accepted, std::string peer)
        : socket(std::move(accepted)), host(std::move(peer)) {}

    UniqueFd socket;
    std::string host;
    std::atomic<bool> done = false;
    std::jthread thread;
  };

  void Run(const std::stop_token& stop) {
    // OpenSSL writes with write(). The clients' threads inherit the mask.
    sigset_t pipe;
    sigemptyset(&pipe);
    sigaddset(&pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe, nullptr);
    std::list<Client> clients;
    while (!stop.stop_requested()) {
      pollfd wanted{.fd = listener_.get(), .events = POLLIN};
      poll(&wanted, 1, kSweepInterval.count());
      clients.remove_if([](const Client& one) { return one.done.load(); });
      UniqueFd socket = Accept(listener_);
      if (socket.valid()) {
        Admit(std::move(socket), clients);
      } else if (errno != EAGAIN && errno != ECONNABORTED) {
        std::this_thread::sleep_for(kSweepInterval);  // Out of descriptors.
      }
    }
    for (const Client& client : clients)
      shutdown(client.socket.get(), SHUT_RDWR);
  }

  void Admit(UniqueFd socket, std::list<Client>& clients) {
    std::string host = PeerOf(socket);
    if (clients.size() >= options_.max_connections) {
      return TurnAway(socket, options_.max_connections, "");
    }
    if (std::cmp_greater_equal(std::ranges::count(clients, host, &Client::host),
                               options_.max_connections_of_one_address)) {
      return TurnAway(socket, options_.max_connections_of_one_address,
                      " from one address");
    }
    SetOption(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    // A watcher whose machine has gone is noticed within a minute.
    SetOption(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    SetOption(socket, IPPROTO_TCP, TCP_KEEPIDLE, 30);
    SetOption(socket, IPPROTO_TCP, TCP_KEEPINTVL, 10);
    SetOption(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, 50'000);
    Client& client = clients.emplace_back(std::move(socket), std::move(host));
    try {
      client.thread = std::jthread([this, &client] {
        Converse(client.socket);
        client.done = true;
      });
    } catch (const std::system_error&) {
      clients.pop_back();
    }
  }

  // It must not wait, so it cannot shake hands to say why.
  void TurnAway(const UniqueFd& socket, size_t limit, const char* whose) const {
    if (tls_ != nullptr) return;
    Exchange({}, {},
             [&](absl::string_view bytes) {
               return send(socket.get(), bytes.data(), bytes.size(), 0) > 0;
             })
        .Fail(absl::ResourceExhaustedError(absl::StrCat("the limit of ", limit,
                                                        " HTTP connections",
                                                        whose, " is reached")));
  }

  void Converse(const UniqueFd& socket) const {
    HttpConnection connection(socket.get(), tls_.get());
    const Exchange::Send send = [&](absl::string_view bytes) {
      if (connection.Write(After(options_.answer_time), bytes)) return true;
      shutdown(socket.get(), SHUT_RDWR);  // Nothing may follow half an answer.
      return false;
    };
    std::string unparsed;
    for (bool more = true; more;) {
      absl::StatusOr<ClientRequest> request = Receive(connection, unparsed);
      if (request.ok()) {
        more = Serve(*std::move(request), connection, send);
        continue;
      }
      const absl::Status& status = request.status();
      if (absl::IsCancelled(status)) break;
      Exchange({}, {}, send)
          .Fail(status, absl::IsOutOfRange(status)         ? 413
                        : absl::IsDeadlineExceeded(status) ? 408
                                                           : 400);
      break;
    }
    connection.Finish(After(kLinger));
  }

  // Cancelled if the client began none.
  absl::StatusOr<ClientRequest> Receive(HttpConnection& connection,
                                        std::string& unparsed) const {
    const HttpConnection::Deadline deadline = After(options_.request_time);
    RequestParser parser(kMaxQueryBytes);
    bool continued = false;
    do {
      ASSIGN_OR_RETURN(auto request, parser.Parse(unparsed));
      if (request) return *std::move(request);
      if (parser.awaits_continue() && !std::exchange(continued, true)) {
        connection.Write(deadline, "HTTP/1.1 100 Continue\r\n\r\n");
      }
    } while (connection.Read(deadline, unparsed));
    if (!parser.started()) return absl::CancelledError();
    return absl::DeadlineExceededError(
        absl::StrCat("the whole request did not come within the limit of ",
                     absl::FormatDuration(options_.request_time)));
  }

  // Returns whether another may follow.
  bool Serve(ClientRequest request, const HttpConnection& connection,
             const Exchange::Send& send) const {
    const Proof proof{connection.ClientCertificate(),
                      std::string(request.Header("authorization"))};
    const absl::Status site =
        CheckSite(request, tls_ != nullptr, options_.names);
    Exchange exchange(std::move(request),
                      {.identify = [&] { return options_.identify(proof); },
                       .gone = [&] { return connection.Gone(); }},
                      send);
    if (site.ok()) {
      Dispatch(routes_, exchange);
    } else {
      exchange.Fail(site);
    }
    return exchange.reusable();
  }

  const HttpOptions options_;
  const std::vector<HttpRoute> routes_;
  const UniqueFd listener_;
  const openssl::Context tls_;
  const std::string url_;
  std::jthread acceptor_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(
    HttpOptions options, std::vector<HttpRoute> routes) {
  ASSIGN_OR_RETURN(UniqueFd listener, Listen(options.address));
  openssl::Context tls;
  if (options.tls != nullptr) {
    tls.reset(SSL_CTX_new(TLS_server_method()));
    if (tls == nullptr) return absl::InternalError(openssl::TakeError());
    ServeTls(*tls, *options.tls);
  }
  return std::make_unique<Server>(std::move(options), std::move(routes),
                                  std::move(listener), std::move(tls));
}

}  // namespace rdmascope
