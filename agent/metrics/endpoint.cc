#include "agent/metrics/endpoint.h"

#include <poll.h>
#include <sys/socket.h>

#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/sources/os/threads.h"
#include "common/http/connection.h"
#include "common/http/listener.h"
#include "common/http/request_parser.h"
#include "common/metrics/exposition.h"
#include "common/status_macros.h"
#include "common/tls/loopback.h"

namespace rdmascope {
namespace {

using Steady = std::chrono::steady_clock;

constexpr std::chrono::seconds kRequestTime(2);
constexpr std::chrono::seconds kAnswerTime(5);
constexpr std::chrono::milliseconds kLinger(100);
// After each client, the thread rests this many times the CPU time that it
// took.
constexpr int kRestFactor = 20;
constexpr std::chrono::milliseconds kLeastRest(10);

std::chrono::nanoseconds ThreadCpuTime() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return absl::ToChronoNanoseconds(absl::DurationFromTimespec(time));
}

std::string Reply(absl::string_view status, absl::string_view body) {
  return absl::StrCat("HTTP/1.1 ", status,
                      "\r\nContent-Type: ", kExpositionType,
                      "\r\nX-Content-Type-Options: nosniff\r\nAllow: GET"
                      "\r\nConnection: close\r\nContent-Length: ",
                      body.size(), "\r\n\r\n", body);
}

std::string Refusal(absl::string_view status, absl::string_view reason) {
  return Reply(status, absl::StrCat(reason, "\n"));
}

}  // namespace

MetricsEndpoint::MetricsEndpoint(const std::string& address, UniqueFd listener,
                                 Page page)
    : listener_(std::move(listener)),
      on_loopback_(IsLoopback(address)),
      url_(absl::StrCat("http://", BoundAddress(address, listener_),
                        "/metrics")),
      page_(std::move(page)) {}

absl::StatusOr<std::unique_ptr<MetricsEndpoint>> MetricsEndpoint::Start(
    const std::string& address, Page page) {
  ASSIGN_OR_RETURN(UniqueFd listener, Listen(address));
  std::unique_ptr<MetricsEndpoint> endpoint(
      new MetricsEndpoint(address, std::move(listener), std::move(page)));
  ASSIGN_OR_RETURN(
      endpoint->thread_,
      StartThread("metrics", [self = endpoint.get()] { self->Run(); }));
  return endpoint;
}

MetricsEndpoint::~MetricsEndpoint() {
  shutdown(listener_.get(), SHUT_RDWR);
  if (thread_.joinable()) thread_.join();
}

void MetricsEndpoint::Run() const {
  while (true) {
    pollfd wanted{.fd = listener_.get(), .events = POLLIN};
    poll(&wanted, 1, -1);
    if ((wanted.revents & POLLHUP) != 0) return;
    const std::chrono::nanoseconds start = ThreadCpuTime();
    if (const UniqueFd client = Accept(listener_); client.valid()) {
      Serve(client);
    }
    // Only the shutdown ends it early.
    wanted.events = 0;
    const auto rest = std::chrono::ceil<std::chrono::milliseconds>(
        kLeastRest + kRestFactor * (ThreadCpuTime() - start));
    poll(&wanted, 1, static_cast<int>(rest.count()));
  }
}

void MetricsEndpoint::Serve(const UniqueFd& client) const {
  HttpConnection connection(client.get(), /*tls=*/nullptr);
  RequestParser parser(/*max_body_bytes=*/0);
  const Steady::time_point deadline = Steady::now() + kRequestTime;
  std::string bytes;
  while (connection.Read(deadline, bytes)) {
    const auto request = parser.Parse(bytes);
    if (request.ok() && !*request) continue;
    connection.Write(
        Steady::now() + kAnswerTime,
        request.ok() ? Answer(**request)
                     : Refusal("400 Bad Request", request.status().message()));
    return connection.Finish(Steady::now() + kLinger);
  }
}

std::string MetricsEndpoint::Answer(const ClientRequest& request) const {
  // A web page can point a name of its own at this machine.
  if (on_loopback_ && !IsOwnHost(request.Header("host"), {})) {
    return Refusal("403 Forbidden", "Host: must be an IP address or localhost");
  }
  if (request.path != "/metrics") {
    return Refusal("404 Not Found", "there is only /metrics");
  }
  if (request.method != "GET") {
    return Refusal("405 Method Not Allowed", "/metrics takes GET");
  }
  const absl::StatusOr<std::string> text = page_();
  return text.ok()
             ? Reply("200 OK", *text)
             : Refusal("503 Service Unavailable", text.status().message());
}

}  // namespace rdmascope
