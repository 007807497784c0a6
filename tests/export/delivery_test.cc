// How remote write gets its requests to a receiver, and its settings.

#include <functional>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "aggregator/export/remote/sender.h"
#include "aggregator/export/wire/write_request.h"
#include "aggregator/server/config.h"
#include "tests/export/written_fleet.h"

namespace rdmascope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class Delivering : public testing::Test {
 protected:
  explicit Delivering(StoreOptions options = {}) : fleet_(std::move(options)) {
    receiver_.Answer([&](const Post& post) { return answer_(post); });
    Start();
    fleet_.WorkAt(30);
  }

  void Start(const std::string& settings = "") {
    fleet_.StartWriter(receiver_.url() + "/write?key=secret", settings);
  }

  TestTick Tick(TestHost& host, int t) {
    return host.Tick(t, {{{{"np_cnp_sent", t}}}}, {{"red", {{"qp", t}}}});
  }
  // Ticks at 5, 15 and so on, within these times.
  void Report(int from, int to) {
    for (int t = from + 5; t < to; t += 10) fleet_.Send(Tick(host_, t));
  }
  void Answer(int status) {
    answer_ = [status](const Post&) { return status; };
  }

  // That each step up to `end` has its sample, and nothing has ended.
  void ExpectWhole(int end, const std::string& host = "a") {
    Received::Samples expected;
    for (int step = 60; step <= end; step += 60) expected[step] = step - 5;
    const Received all(receiver_.posts());
    EXPECT_EQ(all.Of("rdma_resources", "host=" + host + ","), expected);
    EXPECT_EQ(
        Received::Increase(all.Of("rdma_cnp_sent_total", "host=" + host + ",")),
        end - 10);
  }

  std::function<int(const Post&)> answer_ = [](const Post&) { return 204; };
  TestReceiver receiver_;
  WrittenFleet fleet_;
  TestHost host_{"a"};
};

TEST_F(Delivering, ALostReplyBringsTheSameRequestEvenAfterARestart) {
  Report(0, 400);
  fleet_.WorkAt(100);
  Answer(503);
  const size_t before = receiver_.posts().size();
  const absl::Duration first_wait = fleet_.WorkAt(220);
  EXPECT_GT(fleet_.WorkAt(230), first_wait);
  EXPECT_EQ(fleet_.tally().Status().error(), "HTTP 503");
  EXPECT_EQ(fleet_.tally().Status().url(), receiver_.url() + "/write");
  EXPECT_EQ(SecondsOf(fleet_.tally().Status().sent_time()), 60);

  // As Prometheus answers a request that it already has.
  Start();
  answer_ = [first = true](const Post&) mutable {
    return std::exchange(first, false) ? 400 : 204;
  };
  fleet_.WorkAt(400);
  const std::vector<Post> posts = receiver_.posts();
  EXPECT_EQ(posts.at(before + 1).body, posts.at(before).body);
  EXPECT_EQ(posts.at(before + 2).body, posts.at(before).body);
  const RemoteTally tally = fleet_.tally();
  EXPECT_GT(tally.on_time.in_doubt, 0);
  EXPECT_EQ(tally.on_time.refused, 0);
  EXPECT_EQ(tally.error, "");
  EXPECT_EQ(SecondsOf(tally.Status().sent_time()), 360);
}

TEST_F(Delivering, NothingIsMissingAfterAnyTroubleThatPasses) {
  Report(0, 4000);
  int t = 100;
  for (const int status : {500, 429, 401, 404, 302}) {
    Answer(status);
    fleet_.WorkAt(t += 300);
    EXPECT_THAT(fleet_.tally().error, HasSubstr(absl::StrCat("HTTP ", status)));
    Answer(204);
    fleet_.WorkAt(t += 60);
  }
  receiver_.Stop();
  fleet_.WorkAt(3000);
  EXPECT_THAT(fleet_.tally().error, Not(HasSubstr("secret")));
  receiver_.Start();
  fleet_.WorkAt(4000);
  ExpectWhole(3960);
}

TEST_F(Delivering, WhileItIsShutOutOnlyEmptyRequestsAreSent) {
  Report(0, 400);
  fleet_.WorkAt(100);
  const size_t before = receiver_.posts().size();
  Answer(401);
  for (const int t : {160, 170, 220}) fleet_.WorkAt(t);
  const std::string empty = WriteRequestBuilder().Finish();
  const std::vector<Post> posts = receiver_.posts();
  ASSERT_EQ(posts.size(), before + 3);
  EXPECT_NE(posts[before].body, empty);
  EXPECT_EQ(posts[before + 1].body, empty);
  EXPECT_EQ(posts[before + 2].body, empty);
  EXPECT_EQ(fleet_.tally().on_time.refused, 0);

  // Then it is the samples that are not wanted.
  answer_ = [&](const Post& post) {
    return post.body == posts[before].body ? 403 : 204;
  };
  fleet_.WorkAt(230);
  EXPECT_GT(fleet_.tally().on_time.refused, 0);
  EXPECT_EQ(Received(receiver_.posts()).Of("rdma_resources"),
            (Received::Samples{{60, 55}, {180, 175}}));
}

TEST_F(Delivering, ARefusedRequestIsCountedAndNotSentAgain) {
  Report(0, 200);
  Answer(400);
  fleet_.WorkAt(100);
  const uint64_t refused = fleet_.tally().on_time.refused;
  EXPECT_EQ(refused, 9);
  EXPECT_THAT(fleet_.tally().Warnings(fleet_.now()),
              ElementsAre(HasSubstr(
                  "far: samples were refused for good, with HTTP 400")));
  Answer(204);
  fleet_.WorkAt(160);
  EXPECT_EQ(Received(receiver_.posts()).Of("rdma_resources"),
            (Received::Samples{{120, 115}}));
}

TEST_F(Delivering, ARefusedConnectionLeavesNoDoubt) {
  Report(0, 200);
  fleet_.WorkAt(100);
  receiver_.Stop();
  fleet_.WorkAt(160);
  ASSERT_NE(fleet_.tally().error, "");
  receiver_.Start();
  Answer(400);
  fleet_.WorkAt(170);
  EXPECT_GT(fleet_.tally().on_time.refused, 0);
  EXPECT_EQ(fleet_.tally().on_time.in_doubt, 0);
  EXPECT_THAT(fleet_.tally().Warnings(fleet_.now()),
              ElementsAre(HasSubstr("refused for good")));
}

TEST_F(Delivering, ARequestThatWentOutUnansweredIsInDoubt) {
  Report(0, 200);
  fleet_.WorkAt(100);
  // It gives up as soon as the receiver has the request.
  const auto arrived = std::make_shared<absl::Notification>();
  const auto gave_up = std::make_shared<absl::Notification>();
  answer_ = [=](const Post&) {
    arrived->Notify();
    gave_up->WaitForNotification();
    return 204;
  };
  const RemoteTarget target =
      Must(ParseTargets("[{name: a, url: '" + receiver_.url() + "'}]")).front();
  const Sender::Answer answer = Sender().Send(
      target, "samples", [&] { return arrived->HasBeenNotified(); });
  gave_up->Notify();
  receiver_.Stop();
  EXPECT_EQ(answer.outcome.result, Outcome::kUnavailable);
  EXPECT_TRUE(answer.in_doubt);
}

TEST_F(Delivering, APassOfManyLoadsResumesInItsMiddle) {
  Start("step: 1s, samples_per_request: 50000");
  std::vector<TestHost> hosts;
  hosts.reserve(600);
  for (int i = 0; i < 600; ++i) hosts.emplace_back(absl::StrCat("h", i));
  for (TestHost& host : hosts) {
    for (const int t : {1, 20, 40, 59}) fleet_.Send(Tick(host, t));
  }
  // The probe, and the first load.
  answer_ = [count = 0](const Post&) mutable {
    return ++count > 6 ? 503 : 204;
  };
  fleet_.WorkAt(90);
  const uint64_t first = fleet_.tally().on_time.accepted;
  EXPECT_GT(first, 200'000);
  Start("step: 1s");
  Answer(204);
  fleet_.WorkAt(90);
  // Six gauges, and a counter at its four readings.
  EXPECT_EQ(first + fleet_.tally().on_time.accepted, 60 + 600 * (6 * 60 + 4));
}

TEST_F(Delivering, AfterAStartItWaitsForTheBacklogsOfItsOwnOutage) {
  TestHost dead("dead");
  for (int t = 5; t < 200; t += 10) fleet_.Send(Tick(dead, t));
  Report(0, 200);
  fleet_.WorkAt(200);
  std::vector<TestTick> backlog;
  for (int t = 205; t < 900; t += 10) backlog.push_back(Tick(host_, t));
  Start();
  const size_t before = receiver_.posts().size();
  fleet_.WorkAt(900);
  Report(900, 1100);
  fleet_.WorkAt(1000);
  EXPECT_EQ(receiver_.posts().size(), before + 1) << "only the probe";
  fleet_.Commit(backlog);
  fleet_.WorkAt(1010);
  // One host never comes back, and is not waited for any longer.
  Report(1100, 1200);
  fleet_.WorkAt(1200);
  ExpectWhole(1140);
  EXPECT_EQ(fleet_.tally().late.accepted, 0);
}

TEST_F(Delivering, LateSamplesThatKeepFailingHoldNothingUp) {
  std::vector<TestTick> backlog;
  TestHost away("away");
  Report(0, 1000);
  for (int t = 5; t < 1000; t += 10) {
    t > 200 && t < 400 ? backlog.push_back(Tick(away, t))
                       : fleet_.Send(Tick(away, t));
  }
  fleet_.WorkAt(40);
  fleet_.WorkAt(100);
  fleet_.WorkAt(170);
  fleet_.WorkAt(500);
  fleet_.WorkAt(700);
  fleet_.Commit(backlog);
  answer_ = [](Post post) {
    post.answer = 204;
    const auto samples = Received({post}).Of("rdma_resources", "host=away");
    return samples.contains(300) ? 500 : 204;
  };
  fleet_.WorkOffBacklogs(880);
  ExpectWhole(960);
  EXPECT_EQ(fleet_.tally().Status().error(), "with late samples: HTTP 500");
  Answer(204);
  fleet_.WorkAt(1010);
  EXPECT_EQ(fleet_.tally().Status().error(), "");
  EXPECT_EQ(
      Received(receiver_.posts()).Of("rdma_resources", "host=away").at(300),
      295);
}

TEST_F(Delivering, AGapExpiresOnlyOnceAllThatCameForItHasBeenSent) {
  std::vector<TestTick> backlog;
  for (int t = 5; t < 1000; t += 10) {
    t > 200 && t < 400 ? backlog.push_back(Tick(host_, t))
                       : fleet_.Send(Tick(host_, t));
  }
  for (const int t : {40, 100, 170, 500}) fleet_.WorkAt(t);
  fleet_.WorkOffBacklogs(700);
  ASSERT_EQ(fleet_.tally().gaps, 1);

  Answer(503);
  fleet_.WorkAt(900);
  fleet_.Commit(backlog);
  Answer(204);
  constexpr int kNextDay = 25 * 3600;
  fleet_.WorkOffBacklogs(kNextDay);
  EXPECT_THAT(Received(receiver_.posts()).Of("rdma_resources"),
              testing::Contains(testing::Pair(300, 295)));
  fleet_.WorkOffBacklogs(kNextDay + 180);
  EXPECT_EQ(fleet_.tally().gaps, 0);
}

TEST_F(Delivering, AClockThatGoesBackIsToldOf) {
  fleet_.WorkAt(1000);
  fleet_.WorkAt(500);
  EXPECT_THAT(fleet_.tally().error, HasSubstr("the clock has gone back"));
}

TEST_F(Delivering, SendsItsHeadersAndToken) {
  const TempDir dir;
  Start(absl::StrCat("headers: {X-Scope-OrgID: rdma}, token_file: ",
                     dir.Write("token", "0123456789abcdef0123456789abcdef\n")));
  fleet_.WorkAt(100);
  auto headers = receiver_.posts().back().headers;
  EXPECT_EQ(headers["X-Scope-OrgID"], "rdma");
  EXPECT_EQ(headers["Authorization"],
            "Bearer 0123456789abcdef0123456789abcdef");
  EXPECT_THAT(headers["User-Agent"], testing::StartsWith("rdmascope/"));
}

class DeliveringWithShortRetention : public Delivering {
 protected:
  DeliveringWithShortRetention() : Delivering({.retention = absl::Hours(1)}) {}
};

TEST_F(DeliveringWithShortRetention, SaysWhenRetentionOvertookTheCursor) {
  Report(0, 100);
  fleet_.WorkAt(100);
  Report(100, 3000);
  fleet_.Commit();
  Report(7000, 7500);
  fleet_.Maintain();
  fleet_.WorkAt(7500);
  EXPECT_EQ(fleet_.tally().skipped, absl::Seconds(3540));
  Start();
  fleet_.WorkAt(7500);
  EXPECT_THAT(
      fleet_.tally().Warnings(fleet_.now()),
      ElementsAre(
          "remote write far: history from 2027-01-15T08:01:00Z to "
          "2027-01-15T09:00:00Z was not sent: retention dropped it first"));
  EXPECT_THAT(fleet_.tally().Warnings(fleet_.now() + absl::Hours(25)),
              IsEmpty());
}

TEST(RemoteTargets, AMistakeIsNamedWithoutItsSecret) {
  const std::string entry = "[{name: a, url: 'http://127.0.0.1:1/secret', ";
  const std::pair<std::string, std::string> mistakes[] = {
      {"[{name: a}]", "needs either url or url_file"},
      {"[{name: a, url: 'ftp://secret'}]", "http:// or https://"},
      {"[{name: a, url: ['http://localhost/secret', 'http://localhost']}]",
       "one URL"},
      {entry + "stpe: 1m}]", "did you mean \"step\""},
      {entry + "step: 5m}]", "step"},
      {entry + "labels: {host: x}}]", "\"host\" is rdmascope's own"},
      {entry + "labels: {a.b: x}}]", "\"a.b\" must match"},
      {entry + "labels: {a: ''}}]", "short line of text"},
      {entry + "headers: {content-encoding: gzip}}]", "rdmascope's own"},
      {entry + "headers: {X: \"secret\\r\\nY: z\"}}]", "short line of text"},
      {entry + "metrics: []}]", "metrics is empty"},
      {entry + "metrics: ['(']}]", "config.yaml:1"},
      {entry + "cert_file: a}]", "both cert_file and key_file"},
      {entry + "cert_file: a, key_file: b}]", "cert_file"},
      {entry + "}, {name: a, url: 'http://localhost'}]",
       "another receiver is named"},
  };
  for (const auto& [yaml, advice] : mistakes) {
    const absl::Status status = ParseTargets(yaml).status();
    EXPECT_THAT(status, IsError(absl::StatusCode::kInvalidArgument, advice))
        << yaml;
    EXPECT_THAT(std::string(status.message()), Not(HasSubstr("secret")));
  }
  EXPECT_THAT(
      Config::Load({.remote_write = "http://localhost/a,http://localhost/b"})
          .status(),
      IsError(absl::StatusCode::kInvalidArgument,
              "--remote_write: takes one URL"));
  const RemoteTarget flag =
      Must(Config::Load({.remote_write = "http://me:secret@localhost/w"}))
          .remote_targets.at(0);
  EXPECT_THAT(
      Describe(flag),
      testing::StartsWith("remote write remote_write: to http://localhost:80/w "
                          "every 1m, with cell=default, replica="));
}

}  // namespace
}  // namespace rdmascope
