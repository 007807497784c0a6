// FleetApi's roles and limits.

#include <sys/resource.h>

#include <atomic>
#include <list>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "aggregator/query/budget.h"
#include "aggregator/query/queries.h"
#include "aggregator/server/turnstile.h"
#include "google/protobuf/descriptor.pb.h"
#include "rdmascope/v1/fleet.pb.h"
#include "tests/aggregator/server/served_fleet.h"
#include "tests/support/environment.h"

namespace rdmascope {
namespace {

using Code = absl::StatusCode;

class LimitsTest : public testing::Test {
 protected:
  LimitsTest() {
    for (const char* name : {"a", "b", "c"}) {
      TestHost host(name);
      for (const uint64_t t : {0, 10}) {
        fleet_.Send(
            host.Tick(t, {{{{"np_cnp_sent", t}}}}, {{"red", {{"qp", 1}}}}));
      }
    }
  }

  template <typename Request, typename Response>
  static absl::Status Ask(const FleetApi& api, const std::string& request,
                          const Call& call = As(Role::kAdmin)) {
    Response response;
    return api.Answer(call, ParseProto<Request>(request), response);
  }
  static constexpr auto kRank = Ask<v1::RankRequest, v1::RankResponse>;
  static constexpr auto kSilence =
      Ask<v1::CreateSilenceRequest, v1::CreateSilenceResponse>;

  ServedFleet fleet_;
};

TEST_F(LimitsTest, AMethodThatNamesNoRoleIsClosedAndOneThatChangesNeedsAdmin) {
  google::protobuf::DescriptorPool pool;
  const auto* file =
      pool.BuildFile(ParseProto<google::protobuf::FileDescriptorProto>(R"(
      name: "new.proto" message_type { name: "M" }
      service { name: "S"
        method { name: "Forgotten" input_type: "M" output_type: "M" }
        method { name: "Changes" input_type: "M" output_type: "M"
                 options { [rdmascope.v1.least_role]: LEAST_ROLE_READER } } })"));
  const auto& service = *file->service(0);
  EXPECT_THAT(Authorise(As(Role::kAnyone), *service.method(0)).status(),
              IsError(Code::kPermissionDenied, "closed to all"));
  EXPECT_THAT(Authorise(As(Role::kReader), *service.method(1)).status(),
              IsError(Code::kPermissionDenied, "needs the role admin"));
  EXPECT_OK(Authorise(As(Role::kAdmin), *service.method(1)).status());
  EXPECT_THAT(kRank(fleet_.Serve(), "signal: 'qp'", As(Role::kTenant, "")),
              IsError(Code::kPermissionDenied, "Rank needs"));
}

TEST_F(LimitsTest, AStreamEndsWhenItsCallerExpiresIsRevokedOrChanges) {
  const FleetApi& api = fleet_.Serve();
  const std::pair<absl::StatusOr<Caller>, const char*> cases[] = {
      {Caller{Role::kReader, "r", fleet_.now()}, "expired"},
      {absl::UnauthenticatedError("revoked"), "revoked"},
      {Caller{Role::kTenant, "r"}, "role has changed"}};
  for (const auto& one : cases) {
    absl::StatusOr<Caller> caller = Caller{Role::kReader, "r"};
    const Call call{[&] { return caller; }, [] { return false; }};
    EXPECT_THAT(api.Stream(call, v1::WatchIncidentsRequest(),
                           [&](const auto&) {
                             caller = one.first;
                             return true;
                           }),
                IsError(Code::kUnauthenticated, one.second));
  }
}

TEST_F(LimitsTest, ARequestThatIsTooLargeIsRefusedByTheLimitsName) {
  const FleetApi& api = fleet_.Serve();
  const auto hosts = [](int count, size_t length) {
    std::string list;
    for (int i = 0; i < count; ++i) {
      absl::StrAppend(&list, "hosts: '", std::string(length, 'h'), "' ");
    }
    return absl::StrCat("signal: 'qp' filter { ", list, "}");
  };
  const Call admin = As(Role::kAdmin);
  EXPECT_OK(kRank(api, hosts(10'000, 1), admin));
  EXPECT_OK(kRank(api, hosts(1, 512), admin));
  const std::pair<std::string, const char*> cases[] = {
      {hosts(10'001, 1),
       "filter.hosts: has 10001 entries, and the limit is 10000"},
      {hosts(1, 513), "filter.hosts: has 513 bytes, and the limit is 512"},
      {hosts(2100, 500), "bytes, and the limit is 1048576"},
      {"filter { labels { key: 'k' value: '" + std::string(513, 'v') + "' } }",
       "filter.labels.value: has 513 bytes"},
      {"signal: '" + std::string(262'145, 's') + "'", "the limit is 262144"},
      {absl::StrCat("signal: 'qp' ",
                    absl::StrJoin(
                        std::vector<std::string>(17, "group_by: 'host'"), " ")),
       "group_by: must have at most 16"}};
  for (const auto& [request, message] : cases) {
    EXPECT_THAT(kRank(api, request, admin),
                IsError(Code::kInvalidArgument, message));
  }
}

TEST_F(LimitsTest, TooManyGroupsAreRefusedButAPageKeepsOnlyItsOwn) {
  const FleetApi& api = fleet_.Serve({.groups = 2});
  const auto refused = IsError(Code::kResourceExhausted, "the limit of 2;");
  EXPECT_THAT(kRank(api, "signal: 'cnp_sent'", As(Role::kAdmin)), refused);
  EXPECT_OK(
      kRank(api, "signal: 'cnp_sent' group_by: 'fleet'", As(Role::kAdmin)));
  EXPECT_THAT((Ask<v1::ListResourceUsageRequest, v1::ListResourceUsageResponse>(
                  api, "group_by: 'process'")),
              refused);
  EXPECT_OK((Ask<v1::QueryRangeRequest, v1::QueryRangeResponse>(
      api, "signal: 'cnp_sent' page_size: 1")));
}

TEST_F(LimitsTest, APageEndsAtItsItemsPointsOrBytes) {
  for (int i = 0; i < 1000; ++i) {
    fleet_.Send(
        TestHost(absl::StrCat("h", i)).Tick(10, {{{{"state", 4}}, "status"}}));
  }
  const auto items = fleet_.Ask(ListHosts, "page_size: 5000");
  EXPECT_EQ(items.hosts_size(), 1000);
  EXPECT_NE(items.next_page_token(), "");

  const auto points = fleet_.Ask(
      QueryRange,
      "counter: 'status/state' group_by: 'host' step { seconds: 1 }" +
          Between(-9990, 10));
  EXPECT_EQ(points.series_size(), 10);
  EXPECT_NE(points.next_page_token(), "");

  for (int i = 0; i < 70; ++i) {
    TestHost host(absl::StrCat("a", i));
    for (int label = 0; label < 100; ++label) {
      (*host.host().mutable_labels())[absl::StrCat(label)].assign(500, 'v');
    }
    fleet_.Send(host.Tick(10, {}));
  }
  const auto bytes = fleet_.Ask(ListHosts, "page_size: 70");
  EXPECT_NEAR(bytes.ByteSizeLong(), 3 << 20, 60'000);
  EXPECT_NE(bytes.next_page_token(), "");
}

TEST(TurnstileTest, ACallThatCannotWaitIsToldSoAndOneThatCanRuns) {
  Turnstile turns;
  const auto soon = [&] { return turns.RunSoon({}, nullptr, absl::OkStatus); };
  EXPECT_OK(soon());
  EXPECT_THAT(turns.Run(nullptr, soon),
              IsError(Code::kResourceExhausted, "turn"));
}

TEST_F(LimitsTest, ACostlyPatternIsRefused) {
  const FleetApi& api = fleet_.Serve();
  const auto silence = [&](const std::string& pattern) {
    return kSilence(api,
                    "duration { seconds: 60 } comment: 'c' author: 'a' "
                    "matchers { name: 'host' regex: true value: '" +
                        pattern + "' }",
                    As(Role::kAdmin));
  };
  EXPECT_OK(silence("node[0-9]{1,4}|gpu-.*"));
  for (const char* pattern : {".{1000}", "\\\\pL{1000}"}) {
    EXPECT_THAT(silence(pattern),
                IsError(Code::kInvalidArgument, "limit of 5000 RE2"));
  }
}

TEST_F(LimitsTest, NoCallerTakesAllSeatsAndTenantsLeaveSomeToTheOperator) {
  const FleetApi& api = fleet_.Serve({.watchers = {4, 3, 2}});
  std::list<std::jthread> watchers;
  std::atomic<size_t> seated = 0;
  const auto sit = [&](Role role, const char* name) {
    watchers.emplace_back([&, role, name](const std::stop_token& stop) {
      const Call call{As(role, name).identify,
                      [&] { return stop.stop_requested(); }};
      api.Stream(call, v1::WatchIncidentsRequest(),
                 [&](const auto&) { return ++seated > 0; })
          .IgnoreError();
    });
    ASSERT_TRUE(Eventually([&] { return seated == watchers.size(); }));
  };
  const auto refusal = [&](Role role, const char* name) {
    return api.Stream(As(role, name), v1::WatchIncidentsRequest(),
                      [](const auto&) { return false; });
  };
  sit(Role::kTenant, "red");
  sit(Role::kTenant, "red");
  EXPECT_THAT(refusal(Role::kTenant, "red"),
              IsError(Code::kResourceExhausted,
                      "2 concurrent watchers for one caller"));
  sit(Role::kTenant, "blue");
  EXPECT_THAT(refusal(Role::kTenant, "green"),
              IsError(Code::kResourceExhausted,
                      "3 concurrent watchers for all tenants"));
  sit(Role::kReader, "red");
  EXPECT_THAT(refusal(Role::kAdmin, "root"),
              IsError(Code::kResourceExhausted, "4 concurrent watchers is"));
  EXPECT_OK(kRank(api, "signal: 'qp'", As(Role::kTenant, "red")));
  watchers.pop_front();
  EXPECT_EQ(refusal(Role::kTenant, "red").code(), Code::kCancelled);
}

// 20 days of evaluations, a tenth of a second apart.
constexpr char kEndless[] =
    "config: 'evaluation: {interval: 100ms}' window { seconds: 1728000 }";

TEST_F(LimitsTest, AQueryStopsAtItsDeadlineOrWhenItsCallerGoes) {
  TestHost late("late");
  fleet_.Send(late.Tick(20 * 86'400, {{{{"np_cnp_sent", 0}}}}));
  const auto backtest =
      Ask<v1::BacktestRulesRequest, v1::BacktestRulesResponse>;
  EXPECT_THAT(
      backtest(fleet_.Serve({.backtest_deadline = absl::Milliseconds(1)}),
               kEndless, As(Role::kReader)),
      IsError(Code::kDeadlineExceeded, "the limit of 1ms"));

  // Until then it holds its caller's one seat, and holds up nobody else.
  const FleetApi& api = fleet_.Serve({.queries = {4, 2, 1}});
  Call leaving = As(Role::kReader);
  leaving.gone = [&] {
    EXPECT_THAT(kRank(api, "signal: 'qp'", As(Role::kReader)),
                IsError(Code::kResourceExhausted,
                        "1 concurrent queries for one caller"));
    EXPECT_OK(kRank(api, "signal: 'qp'", As(Role::kReader, "other")));
    return true;
  };
  EXPECT_EQ(backtest(api, kEndless, leaving).code(), Code::kCancelled);
  EXPECT_OK(kRank(api, "signal: 'qp'", As(Role::kReader)));
}

TEST_F(LimitsTest, AQueryStopsWithinOneHost) {
  int polls = 0;
  const Budget budget([&] { return ++polls == 2; }, 1);
  EXPECT_EQ(fleet_.Try(GetHost, "host: 'a'").status().code(), Code::kCancelled);
  EXPECT_EQ(polls, 2);
}

TEST_F(LimitsTest, AHeavyQueryGivesWayAndItsCallersThreadDoesNot) {
  const int usual = getpriority(PRIO_PROCESS, 0);
  if (usual == 19) GTEST_SKIP() << "already runs at the lowest priority";
  EXPECT_OK(RunSupervised(
      absl::Minutes(5), [] { return false; },
      [&](const auto& cancelled) {
        EXPECT_EQ(getpriority(PRIO_PROCESS, 0), usual);
        while (getpriority(PRIO_PROCESS, 0) == usual) {
          if (cancelled()) return absl::CancelledError();
        }
        return absl::OkStatus();
      }));
  EXPECT_EQ(getpriority(PRIO_PROCESS, 0), usual);
}

}  // namespace
}  // namespace rdmascope
