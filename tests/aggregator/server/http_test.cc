// The HTTP edge, spoken to in raw bytes on loopback.

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "aggregator/http/http_server.h"
#include "aggregator/http/json.h"
#include "rdmascope/v1/alert.pb.h"
#include "tests/aggregator/server/served_fleet.h"
#include "tests/support/environment.h"

namespace rdmascope {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr char kJson[] =
    "Host: localhost\r\nContent-Type: application/json\r\n";
constexpr char kOddName[] = R"(<script>"x'\&é)";

class Client {
 public:
  explicit Client(const HttpServer& server)
      : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    const std::string& url = server.url();
    const sockaddr_in address{
        .sin_family = AF_INET,
        .sin_port = htons(std::stoi(url.substr(url.rfind(':') + 1))),
        .sin_addr = {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(connect(socket_, reinterpret_cast<const sockaddr*>(&address),
                      sizeof address),
              0);
  }
  Client(const Client&) = delete;
  ~Client() { close(socket_); }

  bool Send(const std::string& bytes) const {
    return send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL) > 0;
  }

  // Until `end` has come, or else the connection's end.
  std::string Read(absl::string_view end = "") const {
    std::string bytes;
    char buffer[4096];
    while (end.empty() || !absl::StrContains(bytes, end)) {
      const ssize_t size = recv(socket_, buffer, sizeof buffer, 0);
      if (size <= 0) break;
      bytes.append(buffer, size);
    }
    return bytes;
  }

 private:
  int socket_;
};

auto Answer(int status, const std::string& text) {
  return AllOf(StartsWith(absl::StrCat("HTTP/1.1 ", status, " ")),
               HasSubstr(text));
}

class HttpTest : public testing::Test {
 protected:
  HttpTest() {
    TestHost host("a");
    (*host.host().mutable_labels())["rack.row"] = "r 1";
    for (const uint64_t t : {0, 10}) {
      fleet_.Send(host.Tick(t, {{{{"np_cnp_sent", 7 * t}}}},
                            {{kOddName, {{"qp", 3}}}}));
    }
    routes_ = AggregatorRoutes(fleet_.Serve(), [&] { return storing_.load(); });
    Start({.request_time = absl::Minutes(1)});
  }

  void Start(HttpOptions options) {
    options.address = "127.0.0.1:0";
    options.names = {"scope.example"};
    options.identify = [this](const Proof&) -> absl::StatusOr<Caller> {
      if (revoked_) return absl::UnauthenticatedError("revoked");
      return Caller{Role::kAnyone};
    };
    server_ = Must(HttpServer::Start(options, routes_));
  }

  std::string Raw(const std::string& bytes) const {
    const Client client(*server_);
    client.Send(bytes);
    return client.Read();
  }
  std::string Get(const std::string& target,
                  const std::string& headers = "Host: localhost\r\n") const {
    return Raw(absl::StrCat("GET ", target, " HTTP/1.1\r\n", headers,
                            "Connection: close\r\n\r\n"));
  }
  std::string Post(const std::string& method, const std::string& body,
                   const std::string& headers = kJson) const {
    return Raw(absl::StrCat("POST /api/v1/", method, " HTTP/1.1\r\n", headers,
                            "Content-Length: ", body.size(),
                            "\r\nConnection: close\r\n\r\n", body));
  }

  template <typename Message>
  static Message BodyOf(const std::string& answer) {
    Message message;
    EXPECT_OK(ParseJsonBody(answer.substr(answer.find("\r\n\r\n")), message));
    return message;
  }

  ServedFleet fleet_;
  std::atomic<bool> storing_ = true;
  std::atomic<bool> revoked_ = false;
  std::vector<HttpRoute> routes_;
  std::unique_ptr<HttpServer> server_;
};

TEST_F(HttpTest, GetAndPostGiveTheSameAnswer) {
  const std::string got =
      Get("/api/v1/Rank?signal=cnp_sent&window=10s&limit=5&ascending=true&"
          "groupBy=host&group_by=label%3Arack.row&filter.ports=1&"
          "filter.labels.rack.row=r+1");
  EXPECT_THAT(got, Answer(200, R"("value":7)"));
  EXPECT_THAT(got, HasSubstr(R"("groups_ranked":1)"));
  EXPECT_EQ(BodyOf<v1::RankResponse>(got).DebugString(),
            BodyOf<v1::RankResponse>(Post("Rank", R"(
      {"signal": "cnp_sent", "window": "10s", "group_by": ["host", "label:rack.row"],
       "filter": {"labels": {"rack.row": "r 1"}}})"))
                .DebugString());
  EXPECT_THAT(Post("GetStatus", ""),
              Answer(200, R"("cell":"default","storing":true,"role":"admin")"));
}

TEST_F(HttpTest, MistakesGetTheirStatusAndAJsonErrorThatNamesThem) {
  EXPECT_THAT(Get("/api/v1/GetHost?host=b"),
              Answer(404, R"({"error":{"code":"NOT_FOUND","message":"host: )"));
  EXPECT_THAT(Get("/api/v1/Rank?signl=x"), Answer(400, "did you mean"));
  EXPECT_THAT(Get("/api/v1/Rank?signal=a&signal=b"), Answer(400, "twice"));
  EXPECT_THAT(Get("/api/v1/Rank?filter=a"), Answer(400, "needs a dot"));
  EXPECT_THAT(
      Get("/api/v1/Rank?window=15m"),
      Answer(400, R"(window: must be a length in seconds, such as \"900s)"));
  EXPECT_THAT(Get("/api/v1/Rank?window=9s&limit=x"),
              Answer(400, "limit: must be a whole number"));
  EXPECT_THAT(Get("/api/v1/Rank?filter.ports=x"),
              Answer(400, "filter.ports: each must be a whole"));
  EXPECT_THAT(Post("Rank", R"({"endTime": "noon"})"),
              Answer(400, "end_time: must be a time, such as"));
  EXPECT_THAT(Get("/api/v1/GetHost?host=%ff"), Answer(400, "not UTF-8"));
  EXPECT_THAT(Post("GetHost", "{\"host\": \"\xff\"}"),
              Answer(400, "not UTF-8"));
  EXPECT_THAT(Post("Rank", R"({"signl": 1})"), Answer(400, "signl"));
  EXPECT_THAT(Post("Rank", "{"), Answer(400, "not a RankRequest"));
  EXPECT_THAT(Post("Rank", std::string(5000, '[')), Answer(400, "RankRequest"));
  EXPECT_THAT(Post("Rank?limit=1", "{}"), Answer(400, "no query string"));
  EXPECT_THAT(Get("/api/v1/ExpireSilence?id=a"),
              Answer(405, "Allow: POST\r\n"));
  EXPECT_THAT(Get("/api/v1/Nothing"), Answer(404, "lists the routes"));
  EXPECT_THAT(Raw("hello there\r\n\r\n"), Answer(400, "not HTTP"));
  revoked_ = true;
  EXPECT_THAT(Get("/api/v1/ListHosts"),
              Answer(401, "WWW-Authenticate: Bearer"));
}

TEST_F(HttpTest, HeadIsGetWithoutTheBody) {
  const auto head = [&](const std::string& target) {
    return Raw(absl::StrCat("HEAD ", target, " HTTP/1.1\r\nHost: localhost\r\n",
                            "Connection: close\r\n\r\n"));
  };
  for (const char* target : {"/healthz", "/", "/api/v1/Rank?signal=cnp_sent"}) {
    const std::string got = Get(target);
    EXPECT_THAT(got, Answer(200, "Content-Length"));
    EXPECT_EQ(head(target), got.substr(0, got.find("\r\n\r\n") + 4));
  }
  EXPECT_THAT(head("/api/v1/WatchIncidents"),
              Answer(405, "Allow: POST, GET\r\n"));
  EXPECT_THAT(head("/api/v1/ExpireSilence?id=a"),
              Answer(405, "Allow: POST\r\n"));
  revoked_ = true;
  EXPECT_THAT(head("/api/v1/ListHosts"), Answer(401, "Bearer"));
}

TEST_F(HttpTest, OddNamesComeBackWholeAndAsText) {
  const std::string usage = Get("/api/v1/ListResourceUsage");
  EXPECT_THAT(usage, AllOf(HasSubstr("nosniff"), Not(HasSubstr("<script"))));
  EXPECT_EQ(BodyOf<v1::ListResourceUsageResponse>(usage).usage(0).group().at(
                "tenant"),
            kOddName);
  const std::string made = Post("CreateSilence", R"(
      {"matchers": [{"name": "host", "value": "a"}], "duration": "60s",
       "author": "\u001b[2J", "comment": "one\r\n\u0000\"two\""})");
  EXPECT_EQ(BodyOf<v1::CreateSilenceResponse>(made).silence().comment(),
            std::string("one\r\n\0\"two\"", 11));
  EXPECT_THAT(Get("/api/v1/GetHost?host=%0d%0a%22%3C"),
              Answer(404, R"(\"\\x0d\\x0a\"\u003c\")"));
}

TEST_F(HttpTest, HealthAndReadinessNeedNoCaller) {
  revoked_ = true;
  EXPECT_THAT(Get("/readyz"), Answer(200, "ready"));
  storing_ = false;
  EXPECT_THAT(Get("/readyz"), Answer(503, "not being stored"));
  EXPECT_THAT(Get("/healthz"), Answer(200, "ok"));
}

TEST_F(HttpTest, AnotherSitesPageIsRefused) {
  const std::string path = "/api/v1/ListHosts";
  for (const char* host :
       {"localhost:7411", "127.0.0.1", "[::1]:1", "Scope.Example:80"}) {
    EXPECT_THAT(
        Get(path, absl::StrCat("Host: ", host, "\r\nOrigin: http://", host,
                               "\r\nSec-Fetch-Site: same-origin\r\n")),
        Answer(200, "hosts"));
  }
  const std::pair<const char*, const char*> cases[] = {
      {"", "Host:"},
      {"Host: other.example\r\n", "--http_hosts"},
      {"Host: 127.0.0.1.other.example\r\n", "--http_hosts"},
      {"Host: localhost\r\nHost: other.example\r\n", "--http_hosts"},
      {"Host: localhost:1\r\nOrigin: http://localhost:2\r\n", "Origin:"},
      {"Host: localhost\r\nOrigin: null\r\n", "Origin:"},
      {"Host: localhost\r\nSec-Fetch-Site: same-site\r\n", "Sec-Fetch-Site:"}};
  for (const auto& [headers, why] : cases) {
    EXPECT_THAT(Get(path, headers), Answer(403, why)) << headers;
  }
  const std::string link =
      "Host: localhost\r\nSec-Fetch-Site: cross-site\r\n"
      "Sec-Fetch-Dest: document\r\n";
  EXPECT_THAT(Get("/healthz", link), Answer(200, "ok"));
  EXPECT_THAT(Get(path, link), Answer(403, "Sec-Fetch-Site:"));
  for (const char* type : {"", "Content-Type: text/plain\r\n",
                           "Content-Type: text/plain; application/json\r\n"}) {
    EXPECT_THAT(
        Post("SendTestAlert", "{}", absl::StrCat("Host: localhost\r\n", type)),
        Answer(415, "must be application/json"));
  }
}

TEST_F(HttpTest, OneConnectionCarriesSeveralRequestsAndABodyIsNeverOne) {
  const std::string inner = "GET /readyz HTTP/1.1\r\nHost: localhost\r\n\r\n";
  const Client client(*server_);
  client.Send(absl::StrCat(
      "POST /api/v1/Rank HTTP/1.1\r\nHost: localhost\r\nContent-Length: ",
      inner.size(), "\r\n\r\n", inner, "POST /api/v1/GetStatus HTTP/1.1\r\n",
      kJson,
      "Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n"
      "Connection: close\r\n\r\n"));
  EXPECT_THAT(client.Read("100 Continue"),
              AllOf(Answer(415, "100 Continue"), Not(HasSubstr("ready"))));
  client.Send("1\r\n{\r\n1\r\n}\r\n0\r\n\r\n");
  EXPECT_THAT(client.Read(), Answer(200, "version"));
}

TEST_F(HttpTest, LargeSlowAndTooManyClientsAreRefusedByTheLimitsName) {
  const std::string post =
      absl::StrCat("POST /api/v1/Rank HTTP/1.1\r\n", kJson);
  const std::string chunked = post + "Transfer-Encoding: chunked\r\n\r\n";
  const std::string filler(40'000, 'a');
  EXPECT_THAT(Raw(post + "Content-Length: 1048577\r\n\r\n"),
              Answer(413, "limit of 1048576 bytes"));
  EXPECT_THAT(Raw(chunked + "100001\r\n"), Answer(413, "limit of 1048576"));
  EXPECT_THAT(Raw(chunked + "1;" + filler), Answer(413, "limit of 32768"));
  EXPECT_THAT(Raw(post + "X: " + filler), Answer(413, "limit of 32768"));
  EXPECT_THAT(Get("/" + filler), Answer(413, "limit of 32768"));

  // Each byte comes in good time, and the whole never does.
  Start({.request_time = absl::Seconds(1)});
  {
    const Client slow(*server_);
    slow.Send(post + "X: ");
    EXPECT_TRUE(Eventually([&] { return !slow.Send("a"); }));
  }
  EXPECT_THAT(Raw(post), Answer(408, "limit of 1s"));

  for (const bool of_one : {false, true}) {
    Start({.max_connections = of_one ? 9U : 1U,
           .max_connections_of_one_address = of_one ? 1U : 9U,
           .request_time = absl::Minutes(1)});
    const Client idle(*server_);
    EXPECT_THAT(Raw(""), Answer(429, of_one ? "1 HTTP connections from one"
                                            : "1 HTTP connections is"));
  }
}

TEST_F(HttpTest, AClientThatTakesNoAnswerIsDropped) {
  std::atomic<bool> dropped = false;
  routes_ = {{"GET", "/", [](const Call&) { return absl::OkStatus(); },
              [&](Exchange& exchange) {
                while (exchange.WriteLine(std::string(65'536, '1'))) {
                }
                dropped = true;
                return absl::OkStatus();
              }},
             {"GET", "/unguarded"}};
  Start({.request_time = absl::Minutes(1), .answer_time = absl::Seconds(1)});
  const Client client(*server_);
  client.Send("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n");
  EXPECT_TRUE(Eventually([&] { return dropped.load(); }));
  EXPECT_THAT(Get("/unguarded"), Answer(403, "closed"));
}

TEST_F(HttpTest, AStreamIsLinesOfJsonAndEndsWithItsError) {
  const Client client(*server_);
  client.Send("GET /api/v1/WatchIncidents HTTP/1.1\r\nHost: localhost\r\n\r\n");
  EXPECT_THAT(client.Read("\"}\n"),
              AllOf(Answer(200, "application/x-ndjson"),
                    HasSubstr("\r\n\r\n{\"resume_token\":\"")));
  revoked_ = true;
  EXPECT_EQ(client.Read(),
            R"({"error":{"code":"UNAUTHENTICATED","message":"revoked"}})"
            "\n");
  revoked_ = false;
  EXPECT_THAT(Get("/api/v1/WatchIncidents?kinds=x"), Answer(400, "kinds: "));

  const Client open(*server_);
  open.Send("GET /api/v1/WatchIncidents HTTP/1.1\r\nHost: localhost\r\n\r\n");
  open.Read("\"}\n");
  server_.reset();
  EXPECT_EQ(open.Read(), "");
}

TEST_F(HttpTest, AQueryStopsWhenItsClientHangsUp) {
  server_.reset();
  TestHost late("late");
  fleet_.Send(late.Tick(20 * 86'400, {{{{"np_cnp_sent", 0}}}}));
  routes_ = AggregatorRoutes(fleet_.Serve({.queries = {1, 1, 1}}), nullptr);
  std::atomic<int> ended = -1;
  for (HttpRoute& route : routes_) {
    route.serve = [&, serve = route.serve](Exchange& exchange) {
      const absl::Status status = serve(exchange);
      ended = static_cast<int>(status.code());
      return status;
    };
  }
  Start({.request_time = absl::Minutes(1)});
  Client(*server_).Send(
      "GET /api/v1/BacktestRules?window=1728000s&config=evaluation:+{interval:+"
      "100ms} HTTP/1.1\r\nHost: localhost\r\n\r\n");
  ASSERT_TRUE(Eventually([&] { return ended >= 0; }));
  EXPECT_EQ(ended, static_cast<int>(absl::StatusCode::kCancelled));
  EXPECT_THAT(Get("/api/v1/ListSignals"), Answer(200, "signals"));
  server_.reset();
}

}  // namespace
}  // namespace rdmascope
