// The parts of counter sets that need no kernel. tests/vm has the rest.

#include <filesystem>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "agent/sources/registry.h"
#include "agent/sources/sets/config.h"
#include "agent/sources/sets/ledger.h"
#include "agent/sources/sets/qp_tally.h"
#include "common/status_macros.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"
#include "tests/support/temp_dir.h"

namespace rdmascope {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::Pair;
using ::testing::SizeIs;

absl::StatusOr<std::vector<CounterSetConfig>> Parse(const std::string& yaml) {
  ASSIGN_OR_RETURN(const Setting file, Setting::Parse(yaml, "agent.yaml"));
  return ParseCounterSets(file["counter_sets"]);
}

TEST(CounterSetConfig, TheDocsExamplesLoad) {
  const std::vector<std::string> blocks = absl::StrSplit(
      FileContent(SourcePath("docs/counter-sets.md")), "```yaml\n");
  ASSERT_GE(blocks.size(), 3);
  for (const std::string& block : std::span(blocks).subspan(1)) {
    EXPECT_THAT(Must(Parse(block.substr(0, block.find("```")))),
                Not(IsEmpty()));
  }
}

TEST(CounterSetConfig, MistakesNameTheLineAndTheLikelyMeaning) {
  const std::string set =
      "counter_sets:\n  a:\n    devices: mlx5_*\n    points:\n";
  const std::string qps = set + "    - qps: by_type\n";
  const std::pair<std::string, std::string> mistakes[] = {
      {"counter_sets:\n- name: a", ":1: counter_sets is not a list"},
      {"counter_sets:\n  a/b: {}", ":2: \"a/b\" cannot be a name"},
      {"counter_sets:\n  a:\n    device: x",
       ":3: unknown key \"device\" (did you mean"},
      {"counter_sets:\n  a:\n    port: 1", ":2: \"devices\" needs a value"},
      {"counter_sets:\n  a:\n    devices: a,b", ":3: \"a,b\" is not one name"},
      {set, ":4: a set needs \"points\""},
      {qps + "    port: 0", ":6: \"port\" must be a whole number from 1"},
      {set + "    - name: x", ":5: a point needs one of"},
      {set + "    - qps: by_proces", "(did you mean \"by_process\"?)"},
      {qps + "      optional: x", ":6: a point cannot have both"},
      {set + "    - qp_numbers: [7, 1]",
       ":5: \"qp_numbers\" must be a whole number from 2"},
      {set + "    - {optional: x, counters: y}",
       ":5: \"counters\" is only for"},
      {set + "    - flows:", ":5: \"flows\" needs a value"},
      {set + "    - flows: [~]", "write {} to count every packet"},
      {set + "    - flows: {source_port: 1}",
       ":5: \"source_port\" needs \"protocol"},
      {set + "    - flows: {source: 10.0.0.0/33}",
       ":5: \"source\" must be an address"},
      {set + "    - flows: {source: 10.0.0.0/}",
       ":5: \"source\" must be an address"},
      {set + "    - flows: {source: 1.2.3.4, destination: '::1'}",
       "both an IPv4 and"},
      {set + "    - flows: {}\n    - flows: {}",
       ":6: this point clashes with point \"flows\": the device adds up"},
      {qps + "    - qps: by_process", "write \"qps: by_process_and_type\""},
      {qps + "    - qp_numbers: 7", "either automatically"},
      {set + "    - qp_numbers: 7\n    - qp_numbers: [7, 8]",
       "would count twice"},
      {set + "    - qp_numbers: 7\n    - qp_numbers: 8",
       "a \"name\" of its own"},
      {qps + "  b:\n    devices: mlx5_1\n    points:\n    - qp_numbers: 7",
       ":9: this point contradicts set \"a\""},
  };
  for (const auto& [yaml, message] : mistakes) {
    EXPECT_THAT(Parse(yaml).status(),
                IsError(absl::StatusCode::kInvalidArgument, message))
        << yaml;
  }
  for (const char* apart : {"devices: ionic_0", "devices: mlx5_1, port: 2"}) {
    EXPECT_OK(Parse(absl::StrCat(qps, "  b: {", apart,
                                 ", points: [{qp_numbers: 7}]}"))
                  .status());
  }
}

TEST(SetsSource, IsThereOnlyWithSetsAndNeverForOneLook) {
  const auto has_sets = Contains(Field(&Source::name, "sets"));
  EXPECT_THAT(Must(MakeSources({.enabled = {"sets"}})), Not(has_sets));
  SourceOptions options{
      .counter_sets = Must(
          Parse("counter_sets: {a: {devices: x, points: [{flows: {}}]}}"))};
  EXPECT_THAT(Must(MakeSources(options)), has_sets);
  options.once = true;
  EXPECT_THAT(Must(MakeSources(options)), Not(has_sets));
}

TEST(Ledger, ClaimsOutliveTheProcessButNotTheBoot) {
  const TempDir dir;
  const Ledger::Key key = {.node_guid = "", .device_index = 3, .port = 1};
  const Claims claims = {.auto_mask = 2,
                         .bindings = {{100, 0}, {101, std::nullopt}},
                         .optional = {"cc_rx_ce_pkts"}};
  ASSERT_OK(Ledger(dir.path(), "boot").Put(key, claims));
  EXPECT_THAT(Ledger(dir.path(), "next boot").Keys(), IsEmpty());
  Ledger reopened(dir.path(), "boot");
  EXPECT_EQ(reopened.Get(key), claims);
  ASSERT_OK(reopened.Put(key, {}));
  EXPECT_TRUE(std::filesystem::is_empty(dir.path()));
}

TEST(Ledger, ASecondAgentChangesNothingUntilTheFirstHasGone) {
  const TempDir dir;
  const Ledger::Key key = {.port = 1};
  std::optional<Ledger> first(std::in_place, dir.path(), "boot");
  ASSERT_OK(first->Put(key, {.auto_mask = 1}));
  Ledger second(dir.path(), "boot");
  const auto refused = IsError(absl::StatusCode::kUnavailable, "another agent");
  EXPECT_THAT(second.Acquire(), refused);
  EXPECT_THAT(second.Put(key, {}), refused);

  ASSERT_OK(first->Put(key, {.auto_mask = 2}));
  first.reset();
  ASSERT_OK(second.Acquire());
  EXPECT_EQ(second.Get(key).auto_mask, 2);
}

TEST(Ledger, WhatCannotBeRecordedIsNotClaimed) {
  const TempDir dir;
  Ledger ledger(dir.Path("missing"), "boot");
  EXPECT_THAT(ledger.Put({}, {.auto_mask = 1}),
              IsError(absl::StatusCode::kNotFound, "cannot record"));
  EXPECT_THAT(ledger.Keys(), IsEmpty());
}

// Each thread is a tenant of its own.
class Tally : public testing::Test {
 protected:
  static QpCounter Counter(uint32_t id, uint32_t thread, uint32_t qp,
                           uint64_t value) {
    return {.id = id,
            .automatic = true,
            .thread = thread,
            .qps = {qp},
            .values = {{"n", value}}};
  }

  std::map<std::string, uint64_t> Update(
      const std::vector<QpCounter>& counters,
      absl::Duration step = absl::Seconds(10)) {
    tally_.Update(counters, now_, now_ + step, [&](const QpCounter& counter) {
      return QpTally::Origin{{.tenant = absl::StrCat(counter.thread)}, true};
    });
    now_ += step;
    std::map<std::string, uint64_t> totals;
    for (const Reading& reading : tally_.Readings())
      totals[reading.tenant] = reading.values[0];
    return totals;
  }

  QpTally tally_{{{.name = "n", .wraps_at_32_bits = true}}};
  absl::Duration now_ = absl::Seconds(1);
};

TEST_F(Tally, ACounterThatADumpSkippedIsNotCountedTwice) {
  Update({Counter(1, 7, 100, 50)});
  EXPECT_THAT(Update({}), ElementsAre(Pair("7", 50)));
  EXPECT_THAT(Update({Counter(1, 7, 100, 60)}), ElementsAre(Pair("7", 60)));
}

TEST_F(Tally, AnIdThatIsUsedAgainIsNoWrap) {
  Update({Counter(1, 7, 100, 4'000'000'000)});
  EXPECT_THAT(Update({Counter(1, 7, 101, 5)}),
              ElementsAre(Pair("7", 4'000'000'005)));
  EXPECT_THAT(Update({Counter(1, 8, 101, 6)}),
              ElementsAre(Pair("7", 4'000'000'005), Pair("8", 6)));
}

TEST_F(Tally, AnOwnerOutlivesItsThread) {
  Update({Counter(1, 7, 100, 1)});
  EXPECT_THAT(Update({Counter(1, 0, 100, 3)}), ElementsAre(Pair("7", 3)));
}

TEST_F(Tally, AnIdleSeriesEndsAndBeginsAnewWithALaterStart) {
  Update({Counter(1, 7, 100, 50)});
  EXPECT_EQ(tally_.Readings()[0].start, absl::Seconds(1));
  EXPECT_THAT(Update({}, absl::Minutes(6)), IsEmpty());
  const absl::Duration before = now_;
  EXPECT_THAT(Update({Counter(1, 7, 101, 2)}), ElementsAre(Pair("7", 2)));
  EXPECT_EQ(tally_.Readings()[0].start, before);
}

TEST_F(Tally, SeriesAreBoundedAndNothingIsLostBeyondTheBound) {
  std::vector<QpCounter> crowd;
  for (uint32_t i = 1; i <= 200; ++i) crowd.push_back(Counter(i, i, i, 1));
  EXPECT_THAT(Update(crowd),
              AllOf(SizeIs(QpTally::kMaxSeries + 1),
                    Contains(Pair("(other)", 200 - QpTally::kMaxSeries))));
  EXPECT_TRUE(tally_.overflows());
  // Those that have ended make room.
  for (uint32_t i = 1000; i < 1300; ++i) {
    const auto totals = Update({Counter(1, i, i, 1)}, absl::Milliseconds(100));
    ASSERT_EQ(totals.at(absl::StrCat(i)), 1);
    ASSERT_LE(totals.size(), QpTally::kMaxSeries + 1);
  }
  EXPECT_FALSE(tally_.overflows());
}

TEST_F(Tally, UnderChurnWrapsAndSkipsATotalNeverFallsOrExceedsTheTruth) {
  std::mt19937 random(1);
  std::vector<QpCounter> kernel(4);
  uint32_t next_qp = 100;
  for (uint32_t id = 0; id < kernel.size(); ++id) {
    kernel[id] = Counter(id, 7, next_qp++, 0);
  }
  uint64_t truth = 0;
  uint64_t last = 0;
  for (int tick = 0; tick < 2000; ++tick) {
    std::vector<QpCounter> dump;
    for (QpCounter& counter : kernel) {
      if (random() % 50 == 0) counter = Counter(counter.id, 7, next_qp++, 0);
      const uint32_t events = random() % 300'000'000;
      truth += events;
      counter.values[0].second =
          static_cast<uint32_t>(counter.values[0].second + events);
      if (random() % 20 != 0) dump.push_back(counter);
    }
    const uint64_t total = Update(dump).at("7");
    ASSERT_GE(total, last);
    ASSERT_LE(total, truth);
    last = total;
  }
  EXPECT_GE(last, truth / 100 * 99);
}

}  // namespace
}  // namespace rdmascope
