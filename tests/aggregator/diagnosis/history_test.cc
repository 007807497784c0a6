// The detectors on stored history: restarts, back-tests, and the rules' text.

#include <atomic>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "aggregator/diagnosis/backtest.h"
#include "aggregator/diagnosis/findings.h"
#include "aggregator/diagnosis/sentinel.h"
#include "common/small_file.h"
#include "gmock/gmock.h"
#include "tests/aggregator/diagnosis/watched_fleet.h"
#include "tests/support/environment.h"

namespace rdmascope {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

constexpr char kSent[] = "port/np_cnp_sent";

class StoredFleet : public testing::Test {
 protected:
  absl::StatusOr<v1::BacktestRulesResponse> Try(const std::string& config) {
    v1::BacktestRulesRequest request;
    request.set_config(config);
    fleet_.store().Commit();
    return BacktestRules({fleet_.store().store(), fleet_.store().now()},
                         request, {"hooks"});
  }

  WatchedFleet fleet_{"", /*stored=*/true};
};

TEST_F(StoredFleet, IncidentsGoOnAcrossARestartAndThenClear) {
  Node& stormy = fleet_.Add("stormy", "a");
  Node& down = fleet_.Add("down", "b");
  Node& leaky = fleet_.Add("leaky", "c");
  Node& busy = fleet_.Add("busy", "d");
  busy.rates[kSent] = 60'000;
  (*leaky.host.device().mutable_limits())["mr"] = 600;
  const auto faults = [&](double) {
    stormy.rates[kSent] = fleet_.now() > 7200 ? 100'000 : 0;
    down.values["status/state"] = fleet_.now() > 3000 ? 1 : 4;
    leaky.objects()["mr"] = static_cast<uint64_t>(fleet_.now() / 100);
  };
  fleet_.Run(4 * 3600, faults);
  const std::vector<std::string> before = fleet_.Seen();
  EXPECT_THAT(before,
              ElementsAre("port_down open critical", "cnp_storm open warning",
                          "leak open warning"));

  fleet_.Restart(/*down_seconds=*/0);
  fleet_.Run(3600, faults);
  EXPECT_EQ(fleet_.Seen(), before);

  stormy.rates[kSent] = 0;
  down.values["status/state"] = 4;
  leaky.objects()["mr"] = 0;
  // An outage of the aggregator is no silence of the hosts.
  fleet_.Restart(/*down_seconds=*/1200);
  fleet_.Run(2000);
  EXPECT_THAT(fleet_.Seen(),
              ElementsAre("port_down cleared critical",
                          "cnp_storm cleared warning", "leak cleared warning"));
}

TEST_F(StoredFleet, ARestartRemembersWhichSilentHostWasReplaced) {
  const std::vector<Node*> job = fleet_.AddJob("train", 4);
  fleet_.Run(600);
  job[0]->silent = true;
  fleet_.Run(180);
  fleet_.Add("replacement");
  fleet_.Run(600);
  job[1]->silent = true;
  fleet_.Run(3000);
  fleet_.Restart(/*down_seconds=*/0);
  fleet_.Run(1500);
  EXPECT_THAT(fleet_.Seen(), ElementsAre("agent_silent open warning"));
  EXPECT_THAT(fleet_.Only().hosts(), ElementsAre("train1"));
}

TEST_F(StoredFleet, ABacktestGivesWhatWasFoundLiveAndWhatOtherRulesWouldFind) {
  const std::vector<Node*> job = fleet_.AddJob("train", 5);
  fleet_.Run(3000, [&](double t) {
    job[0]->rates[kSent] = t > 900 && t <= 1100 ? 100'000 : 0;
    job[1]->rates[kSent] = t > 1800 && t <= 2000 ? 8'000 : 0;
    job[2]->silent = t > 2200;
  });
  ASSERT_THAT(fleet_.Seen(), ElementsAre("cnp_storm cleared warning",
                                         "agent_silent open warning"));

  fleet_.store().Commit();
  const std::vector<v1::Incident> again =
      Must(Backtest({fleet_.store().store(), fleet_.store().now()},
                    fleet_.rules(), {MsAt(0), MsAt(3000)}));
  ASSERT_EQ(again.size(), 2);
  for (size_t i = 0; i < again.size(); ++i) {
    EXPECT_EQ(again[i].id(), fleet_.incidents()[i].id());
    EXPECT_EQ(again[i].summary(), fleet_.incidents()[i].summary());
  }

  const auto other =
      Must(Try("hooks: []\ndetectors:\n  agent_silent: {enabled: false}\n"
               "  cnp_storm: {min_rate: 5000, severity: critical}"));
  EXPECT_THAT(other.incident_counts(), ElementsAre(Pair("cnp_storm", 2)));
  EXPECT_EQ(other.critical_count(), 2);
  EXPECT_THAT(Try("detector: {}").status(),
              IsError(absl::StatusCode::kInvalidArgument,
                      R"(config:1: unknown key "detector")"));
}

TEST_F(StoredFleet, FindCnpStormsJudgesAsTheDetectorDoes) {
  const std::vector<Node*> job = fleet_.AddJob("train", 12);
  Node& starter = fleet_.Add("starter", "other");
  starter.Label("instance_type", "other");
  fleet_.Run(1800, [&](double t) {
    for (Node* node : job) node->rates[kSent] = 30'000;
    if (t > 1500) job[0]->rates[kSent] = 200'000;
    starter.Load(t > 1200 ? 1 : 0.01);
    starter.rates[kSent] = t > 1200 ? 40'000 : 0;
  });
  EXPECT_THAT(fleet_.Only().hosts(), ElementsAre("train0"));
  const auto storms = fleet_.store().Ask(FindCnpStorms).storms();
  ASSERT_EQ(storms.size(), 1);
  EXPECT_EQ(storms[0].host(), "train0");
  EXPECT_EQ(SecondsOf(storms[0].onset_time()),
            SecondsOf(fleet_.Only().onset_time()));
  EXPECT_EQ(storms[0].threshold_rate(), 90'000);
  EXPECT_EQ(fleet_.store().Ask(FindCnpStorms, "min_rate: 20000").storms_size(),
            13);
}

TEST(SentinelTest, PublishesWithPointsAndTriesAgainAfterAnError) {
  TestFleet store;
  Node node("a", "mlx5", "train");
  std::atomic<UnixMs> now = MsAt(700);
  for (int t = 10; t <= 700; t += 10) {
    node.rates[kSent] = t > 600 ? 100'000 : 0;
    store.Send(node.Tick(t));
  }
  store.Commit();

  std::mutex mutex;
  std::vector<v1::Incident> published;
  absl::Status disk = absl::UnavailableError("disk full");
  const auto clock = [&] { return absl::FromUnixMillis(now); };
  Sentinel sentinel(
      store.store(), MustParse("evaluation: {interval: 1s, delay: 0s}"), {},
      [&](std::vector<v1::Incident> incidents) {
        const std::lock_guard lock(mutex);
        if (disk.ok()) published = std::move(incidents);
        return disk;
      },
      clock);
  ASSERT_TRUE(Eventually([&] {
    now = std::min(now + 100, MsAt(709));
    return sentinel.Trouble(clock()) == "incidents cannot be stored: disk full";
  }));
  {
    const std::lock_guard lock(mutex);
    disk = absl::OkStatus();
  }
  now = MsAt(710);
  ASSERT_TRUE(Eventually([&] { return sentinel.judged_time() == clock(); }));
  EXPECT_EQ(sentinel.Trouble(clock()), "");
  EXPECT_EQ(sentinel.Trouble(clock() + absl::Minutes(5)),
            "the detectors are 5 minutes behind");

  // It goes on when the clock steps back.
  now = MsAt(100);
  ASSERT_TRUE(Eventually([&] {
    now += 100;
    return sentinel.judged_time().value_or(absl::InfiniteFuture()) <= clock();
  }));
  EXPECT_LT(now, MsAt(700));

  const std::lock_guard lock(mutex);
  ASSERT_EQ(published.size(), 1);
  const auto& points = published[0].findings(0).evidence(0).points();
  ASSERT_GT(points.size(), 50);
  EXPECT_EQ(points[0].value(), 0);
  EXPECT_EQ(points.rbegin()->value(), 100'000);
}

TEST(SentinelTest, WhatOpensAndClearsWhileTheDiskIsFullIsPublishedAsBoth) {
  TestFleet store;
  Node node("a", "mlx5", "train");
  const auto run = [&](int first, int last, double cnps) {
    node.rates[kSent] = cnps;
    for (int t = first; t <= last; t += 10) {
      store.Send(node.Tick(t));
      store.Commit();
    }
  };
  run(10, 600, 0);
  run(610, 700, 100'000);

  std::atomic<UnixMs> now = MsAt(700);
  std::atomic<int> attempts = 0;
  std::vector<v1::IncidentState> published;
  const auto clock = [&] { return absl::FromUnixMillis(now); };
  {
    const Sentinel sentinel(
        store.store(),
        MustParse("evaluation: {interval: 1s, delay: 0s}\n"
                  "detectors: {cnp_storm: {clear: 20s}}"),
        {},
        [&](const std::vector<v1::Incident>& incidents) {
          // It is asked once an evaluation: the disk is full for two minutes.
          if (++attempts < 120) return absl::UnavailableError("disk full");
          EXPECT_EQ(incidents.size(), 1);
          published.push_back(incidents[0].state());
          return absl::OkStatus();
        },
        clock);
    ASSERT_TRUE(Eventually([&] {
      now = std::min(now + 100, MsAt(709));
      return attempts > 0;
    }));
    run(710, 850, 0);
    now = MsAt(850);
    ASSERT_TRUE(Eventually([&] { return sentinel.judged_time() == clock(); }));
  }
  EXPECT_THAT(published,
              ElementsAre(v1::INCIDENT_STATE_OPEN, v1::INCIDENT_STATE_CLEARED));
}

TEST(RulesTest, TheOperatorMayHaveAHundred) {
  std::string text = "rules:\n";
  const auto add = [&](int i) {
    absl::StrAppend(&text, "- {name: r", i, ", signal: qp, above: 1}\n");
  };
  for (int i = 0; i < 100; ++i) add(i);
  EXPECT_EQ(MustParse(text).kinds().size(), Rules().kinds().size() + 100);
  add(100);
  EXPECT_THAT(Rules::Parse(Must(Setting::Parse(text, "f"))).status(),
              IsError(absl::StatusCode::kInvalidArgument,
                      "101 rules; the limit is 100"));
}

TEST(RulesTest, MistakesNameTheLineAndTheFix) {
  const std::string rule = "rules:\n- name: r\n";
  const std::pair<std::string, std::string> mistakes[] = {
      {"detectors:\n  leak:\n    min_growht: 5",
       R"(:3: unknown key "min_growht" (did you mean "min_growth"?))"},
      {"detectors:\n  pfc_storm: {paused_share: 20}",
       R"(:2: "paused_share" must be a number)"},
      {"detectors:\n  port_down: {hold: 30}", "with its unit"},
      {"detectors:\n  port_down: {severity: page}",
       R"(unknown severity "page")"},
      {"detectors:\n  port_down: false", ":2: port_down must hold"},
      {"detectors: [leak]", ":1: detectors must hold"},
      {"evaluation: {interval: 0s}",
       R"("interval" must be a length of time from 100ms)"},
      {rule + "  signal: tx_byte\n  above: 1",
       R"(:3: unknown signal "tx_byte" (did you mean "tx_bytes"?))"},
      {rule + "  counter: np_cnp_snet\n  above: 1",
       ":3: the catalogue does not know"},
      {rule + "  counter: np_cnp_sent\n  function: gauge\n  above: 1",
       "counts up"},
      {rule + "  signal: qp", R"(:2: a rule needs either "above" or "below")"},
      {rule + "  signal: qp\n  abvoe: 1", R"(:4: unknown key "abvoe")"},
      {rule + "  signal: qp\n  above: 1\n  match: {tenants: []}",
       R"(:5: "tenants" is empty)"},
      {"rules:\n- {name: leak, signal: qp, above: 1}",
       "is the name of a detector"},
      {"rules:\n- {name: heartbeat, signal: qp, above: 1}", "is kept for"},
      {"rules:\n- {name: test, signal: qp, above: 1}", "is kept for"},
      {"rules:\n- {signal: qp, above: 1}", R"(:2: "name" is missing)"}};
  for (const auto& [text, message] : mistakes) {
    EXPECT_THAT(Rules::Parse(Must(Setting::Parse(text, "f"))).status(),
                IsError(absl::StatusCode::kInvalidArgument, message));
  }
}

TEST(RulesTest, OnlyAChangeOfMeaningMakesOtherRules) {
  EXPECT_EQ(MustParse("# None.\ncell: a"), Rules());
  EXPECT_NE(MustParse("detectors: {leak: {clear: 1h}}"), Rules());
  EXPECT_THAT(
      MustParse("detectors: {leak: {enabled: off}}").unwatched_network_faults(),
      IsEmpty());
  EXPECT_THAT(MustParse("detectors: {port_down: {enabled: off}}")
                  .unwatched_network_faults(),
              ElementsAre("port_down"));
}

TEST(RulesTest, TheManualSaysWhatToDoAboutEveryKind) {
  const std::string page = Must(ReadSmallFile(SourcePath("docs/detectors.md")));
  const size_t start = page.find("## What to do");
  const std::string table =
      page.substr(start, page.find("\n## ", start) - start);
  const Rules rules;
  for (const std::string& kind : rules.kinds()) {
    EXPECT_NE(table.find(absl::StrCat("`", kind, "`")), std::string::npos)
        << kind;
  }
}

TEST(RulesTest, TheManualHasEveryDetectorsSettingsAndDefaults) {
  const std::string manual = Must(ReadSmallFile(SourcePath("docs/rules.md")));
  const Rules rules;
  for (const std::string& line : rules.settings()) {
    EXPECT_TRUE(manual.find(absl::StrCat("  ", line, "\n")) !=
                std::string::npos)
        << line;
  }
}

}  // namespace
}  // namespace rdmascope
