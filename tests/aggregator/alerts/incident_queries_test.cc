#include "aggregator/server/incident_queries.h"

#include "absl/strings/str_cat.h"
#include "aggregator/alerts/silences.h"
#include "aggregator/incidents/incident.h"
#include "aggregator/incidents/incident_log.h"
#include "aggregator/server/turnstile.h"
#include "aggregator/store/store.h"
#include "tests/aggregator/alerts/test_incidents.h"
#include "tests/support/temp_dir.h"

namespace rdmascope {
namespace {

using testing::ElementsAre;
using Texts = std::vector<std::string>;

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

class IncidentQueriesTest : public testing::Test {
 protected:
  IncidentContext Context() {
    return {{*store_, now_, [this] { return cancelled_; }},
            *log_,
            silences_,
            {"port_down", "cnp_storm"},
            trouble_};
  }

  absl::StatusOr<v1::ListIncidentsResponse> List(const std::string& request) {
    return ListIncidents(Context(),
                         ParseProto<v1::ListIncidentsRequest>(request));
  }

  // From all pages.
  Texts Ids(const std::string& request) {
    Texts ids;
    std::string token;
    do {
      const auto page = Must(List(
          absl::StrCat(request, " page_size: 2 page_token: '", token, "'")));
      for (const auto& incident : page.incidents())
        ids.push_back(incident.id());
      token = page.next_page_token();
    } while (!token.empty());
    return ids;
  }

  // Takes `count` messages from token_ on. `then` runs after each.
  Texts Watch(
      size_t count, const std::string& request = "",
      const std::function<void(size_t)>& then = [](size_t) {}) {
    Texts seen;
    watch_status_ = WatchIncidents(
        Context(),
        ParseProto<v1::WatchIncidentsRequest>(
            absl::StrCat(request, " resume_token: '", token_, "'")),
        [this] { return now_; },
        [&](const v1::WatchIncidentsResponse& response) {
          const v1::Incident& incident = response.incident();
          seen.push_back(!response.has_incident() ? "caught up"
                         : IsOpen(incident)       ? incident.id()
                                                  : incident.id() + " cleared");
          token_ = response.resume_token();
          then(seen.size());
          return seen.size() < count;
        });
    return seen;
  }

  TempDir dir_;
  const absl::Time now_ = absl::FromUnixSeconds(100'000);
  std::unique_ptr<Store> store_ = Must(Store::Open({.dir = dir_.path()}));
  std::unique_ptr<IncidentLog> log_ = Must(IncidentLog::Open(dir_.path()));
  std::unique_ptr<Database> database_ = Must(Database::Open(dir_.Path("s")));
  Silences silences_{*database_, *log_};
  std::string trouble_;
  bool cancelled_ = false;
  std::string token_;
  absl::Status watch_status_;
};

TEST_F(IncidentQueriesTest, ListsOpenThenWorstThenNewest) {
  ASSERT_OK(log_->Record(
      {Opened("old", "hosts: 'n1'"), Opened("new", "", 99'000),
       Opened("worst", "severity: SEVERITY_CRITICAL kind: 'removed_rule'"),
       Cleared(Opened("over", "severity: SEVERITY_CRITICAL"), 90'000),
       Cleared(Opened("days ago"), 200)}));
  EXPECT_THAT(Ids(""), ElementsAre("worst", "new", "old", "over"));
  EXPECT_THAT(Ids("state: 'cleared'"), ElementsAre("over"));
  EXPECT_THAT(Ids("state: 'open' min_severity: 'critical'"),
              ElementsAre("worst"));
  EXPECT_THAT(Ids("kinds: ['removed_rule', 'cnp_storm']"),
              ElementsAre("worst"));
  EXPECT_THAT(Ids("filter {hosts: 'n1'}"), ElementsAre("old"));
  EXPECT_THAT(Ids("end_time {seconds: 300} kinds: 'port_down'"),
              ElementsAre("old", "over", "days ago"));

  EXPECT_THAT(List("kinds: 'port_dwn'").status(),
              IsError(kInvalid, "did you mean \"port_down\""));
  EXPECT_THAT(List("state: 'closed'").status(), IsError(kInvalid, "state: "));
  EXPECT_THAT(List("min_severity: 'high'").status(),
              IsError(kInvalid, "valid: info, warning, critical"));
}

TEST_F(IncidentQueriesTest, SaysWhatIsSilencedAndWhenTheDetectorsAreBehind) {
  v1::Incident wide = Opened("wide");
  for (int i = 0; i < 20; ++i) wide.add_hosts(absl::StrCat("n", i));
  wide.add_hosts("other");
  ASSERT_OK(log_->Record({wide}));
  for (const char* silence :
       {"request_id: 'all' matchers {name: 'host' value: '.*' regex: true}",
        "request_id: 'most' matchers {name: 'host' value: 'n.*' regex: "
        "true}"}) {
    Must(silences_.Create(
        ParseProto<v1::CreateSilenceRequest>(absl::StrCat(
            silence, "duration {seconds: 1} author: 'a' comment: 'c'")),
        {}, now_));
  }
  trouble_ = "behind";
  const auto list = Must(List(""));
  EXPECT_THAT(list.incidents().at(0).silenced_by(), ElementsAre("all"));
  EXPECT_EQ(list.incidents(0).hosts_size(), 20);
  EXPECT_THAT(list.coverage().warnings(), ElementsAre("behind"));

  const auto got = Must(
      GetIncident(Context(), ParseProto<v1::GetIncidentRequest>("id: 'wide'")));
  EXPECT_THAT(got.incident().silenced_by(), ElementsAre("all"));
  EXPECT_EQ(got.incident().hosts_size(), 21);
}

TEST_F(IncidentQueriesTest, AWatcherCutOffAnywhereMissesNoChange) {
  ASSERT_OK(log_->Record(
      {Opened("a"), Cleared(Opened("past")), Opened("b"), Opened("c")}));
  EXPECT_THAT(Watch(1), ElementsAre("a"));
  ASSERT_OK(log_->Record({Cleared(Opened("b")), Opened("d")}));
  ASSERT_OK(log_->Record({Cleared(Opened("d"))}));
  EXPECT_THAT(Watch(4),
              ElementsAre("c", "b cleared", "d cleared", "caught up"));
  EXPECT_THAT(
      Watch(2, "", [&](size_t) { ASSERT_OK(log_->Record({Opened("e")})); }),
      ElementsAre("caught up", "e"));
  EXPECT_THAT(Watch(9, "", [&](size_t seen) { cancelled_ = seen == 2; }),
              ElementsAre("e", "caught up"));
  EXPECT_EQ(watch_status_.code(), absl::StatusCode::kCancelled);
}

TEST_F(IncidentQueriesTest, AWatchedIncidentIsFollowedBeyondTheFilter) {
  ASSERT_OK(log_->Record(
      {Opened("a", "shared_labels {key: 'rack' value: 'r1'}"), Opened("b")}));
  EXPECT_THAT(Watch(3, "filter {labels {key: 'rack' value: 'r1'}}",
                    [&](size_t seen) {
                      if (seen != 2) return;
                      ASSERT_OK(log_->Record(
                          {Cleared(Opened("b")), Cleared(Opened("a"))}));
                    }),
              ElementsAre("a", "caught up", "a cleared"));
}

TEST_F(IncidentQueriesTest, AnotherAggregatorsTokenIsRefused) {
  Watch(1);
  const TempDir other;
  log_ = Must(IncidentLog::Open(other.path()));
  for (const std::string& token : {token_, std::string("junk!")}) {
    token_ = token;
    Watch(1);
    EXPECT_THAT(watch_status_, IsError(kInvalid, "resume_token: "));
  }
}

TEST(TurnstileTest, ASecondCallWaitsUntilItIsCancelled) {
  Turnstile turnstile;
  const auto work = [] { return absl::OkStatus(); };
  int polls = 0;
  const absl::Status second = turnstile.Run(nullptr, [&] {
    return turnstile.Run([&] { return ++polls == 2; }, work);
  });
  EXPECT_TRUE(absl::IsCancelled(second));
  EXPECT_EQ(polls, 2);
  ASSERT_OK(turnstile.Run(nullptr, work));
}

}  // namespace
}  // namespace rdmascope
