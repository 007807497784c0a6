// Losses, wrong clocks, wiped state folders and clones.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/aggregator/storage/ingest_fixture.h"

namespace rdmascope {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

TEST_F(IngestTest, LossesCountOnceLessWhatIsStoredAndSurviveRestarts) {
  std::vector<TestTick> ticks;
  for (int t = 0; t <= 200; t += 10) ticks.push_back(Reading(a_, t, t));
  for (const int i : {0, 1, 2, 5, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20}) {
    Must(Send("a", Live(ticks[i]), 10 * i));
  }
  const auto state_loss = [&](int last) {
    v1::ReportRequest request;
    *request.mutable_schema() = ticks[0].schema;
    *request.add_losses() = ParseProto<v1::Loss>(absl::StrCat(
        "cause: CAUSE_SPOOL_FULL batches { run_id: 1 first: 2 last: ", last,
        " } first_unix_ms: ", MsAt(10),
        " last_unix_ms: ", MsAt(10 * last - 10)));
    Must(Send("a", request, 200));
  };
  for (const int last : {8, 8, 11}) state_loss(last);
  Restart();
  state_loss(11);
  v1::Coverage coverage = CoverageOf(0, 200);
  EXPECT_EQ(coverage.batches_lost(), 7);
  EXPECT_THAT(coverage.gaps(),
              ElementsAre("a: 7 batches were lost, as its spool was full"));
  EXPECT_THAT(coverage.summary(), HasSubstr("7 batches lost"));
  EXPECT_TRUE(CoverageOf(150, 200).complete());

  Must(Send("a", Backlog(ticks[8], 200), 200));
  for (const int now : {200, 2 * kHour}) {
    EXPECT_EQ(CoverageOf(0, 200).batches_lost(), 6);
    fleet_->SetNow(now);
    fleet_->Maintain();
    Restart();
    EXPECT_EQ(CoverageOf(0, 200).batches_lost(), 6);
  }
}

TEST_F(IngestTest, ALossOfUnknownNumbersOnlyExplainsAHoleThatIsThere) {
  for (const int t : {0, 10, 100, 110, 120})
    Must(Send("a", Live(Reading(a_, t, 1)), t));
  Must(Send(
      "a",
      ParseProto<v1::ReportRequest>("losses { cause: CAUSE_SPOOL_DAMAGED }"),
      120));
  EXPECT_THAT(CoverageOf(0, 120).gaps(),
              ElementsAre("a: batches were lost, as its spool was damaged"));
  EXPECT_TRUE(CoverageOf(100, 120).complete());
}

TEST_F(IngestTest, AWrongClocksReadingsAreKeptAtTheRightTimeAndOnce) {
  for (const int error : {5 * kHour, -5 * kHour, -400 * 24 * kHour}) {
    Start({});
    TestHost host("a");
    host.StepClock(error);
    const TestTick held = Reading(host, error, 0);
    const TestTick live = Reading(host, error + 10, 1);
    const v1::ReportResponse response = Must(Send("a", Live(live), 10));
    EXPECT_THAT(response.warnings(),
                ElementsAre(HasSubstr(error > 0 ? "5h ahead of" : "h behind")));
    EXPECT_THAT(
        Must(Send("a", Live(Reading(host, error + 20, 2)), 20)).warnings(),
        IsEmpty());
    Restart();
    // The clock is put right before the backlog is sent.
    host.StepClock(-error);
    Must(Send("a", Live(Reading(host, 30, 3)), 30));
    Must(Send("a", Backlog(held, 31), 31));
    Must(Send("a", Backlog(live, 32), 32));
    EXPECT_EQ(Stored("a"), (Readings{{0, 0}, {10, 1}, {20, 2}, {30, 3}}));
    EXPECT_THAT(FlagsOf("a"), ElementsAre(Flag::KIND_CLOCK_WRONG));
  }
}

TEST_F(IngestTest, ABootThatWasNeverSeenLiveMovesAsAWhole) {
  a_.StepClock(kHour);
  const TestTick early = Reading(a_, kHour + 100, 1);
  const TestTick late = Reading(a_, kHour + 6000, 2);
  a_.Reboot(kHour + 6100);
  Must(Send("a", Live(Reading(a_, 3 * kHour, 3)), 2 * kHour));
  for (const TestTick& tick : {early, late})
    Must(Send("a", Backlog(tick, 3 * kHour), 2 * kHour));
  EXPECT_EQ(Stored("a"), (Readings{{100, 1}, {6000, 2}, {2 * kHour, 3}}));
}

TEST_F(IngestTest, TimeRunsOnThroughAStepAndAHeldRequestIsNoWrongClock) {
  Must(Send("a", Live(Reading(a_, 0, 0)), 0));
  Must(Send("a", Live(Reading(a_, 10, 1)), 290));
  Must(Send("a", Live(Reading(a_, 300, 2)), 300));
  EXPECT_THAT(FlagsOf("a"), IsEmpty());
  a_.StepClock(-60);
  Must(Send("a", Live(Reading(a_, 250, 3)), 311));
  EXPECT_EQ(Stored("a"), (Readings{{0, 0}, {10, 1}, {300, 2}, {310, 3}}));
  Restart();
  EXPECT_THAT(FlagsOf("a"),
              ElementsAre(Flag::KIND_CLOCK_STEPPED, Flag::KIND_CLOCK_WRONG));
  const v1::Coverage coverage = CoverageOf(300, 311);
  EXPECT_EQ(coverage.hosts_flagged(), 1);
  EXPECT_THAT(coverage.flags(), Contains("a: its clock stepped back 1m"));
  EXPECT_EQ(CoverageOf(0, 300).hosts_flagged(), 0);
}

TEST_F(IngestTest, AClockALittleBehindIsCorrectedOnceThatHasLasted) {
  for (int t = 0; t <= 60; t += 10) {
    const auto response = Must(Send("a", Live(Reading(a_, t, t)), t + 40));
    EXPECT_EQ(response.warnings_size(), t == 60);
  }
  EXPECT_EQ(Stored("a").back(), Readings::value_type(100, 60));
}

TEST_F(IngestTest, ANewStateFolderIsFlaggedButABacklogOfTheOldIsNot) {
  a_.schema().set_state_id(5);
  const TestTick old = Reading(a_, 0, 0);
  a_.schema().set_state_id(6);
  Must(Send("a", Live(Reading(a_, 10, 1)), 10));
  Must(Send("a", Backlog(old, 10), 10));
  Restart();
  EXPECT_THAT(FlagsOf("a"), IsEmpty());
  a_.schema().set_state_id(7);
  a_.schema().set_run_id(2);
  EXPECT_THAT(Must(Send("a", Live(Reading(a_, 20, 2)), 20)).warnings(),
              ElementsAre(HasSubstr("state folder was replaced")));
  EXPECT_THAT(FlagsOf("a"), ElementsAre(Flag::KIND_STATE_WIPED));
}

TEST_F(IngestTest, AClonesReadingsNeverMixWithTheOriginals) {
  for (const bool same_boot : {true, false}) {
    Start({});
    TestHost original("a");
    TestHost clone("a");
    original.schema().set_state_id(5);
    clone.schema().set_state_id(6);
    clone.schema().set_run_id(2);
    if (!same_boot) clone.host().set_boot_id("other");
    for (int t = 0; t <= 100; t += 10) {
      if (t == 60) {
        Restart();
      } else {
        Must(Send("original", Live(Reading(original, t, 3 * t)), t));
      }
      const Reply reply =
          Send("clone", Live(Reading(clone, t + 5, 1'000'000 + 3 * t)), t + 5);
      if (same_boot && t == 0) {
        EXPECT_THAT(reply.status(), IsError(Code::kUnavailable, "or a clone"));
      } else {
        EXPECT_THAT(Must(reply).stored(), SizeIs(testing::Ge(1)));
      }
    }
    EXPECT_THAT(FlagsOf("a"), ElementsAre(Flag::KIND_ID_SHARED));
    const auto rank =
        fleet_->Ask(Rank, "counter: 'tx_bytes' function: 'increase'");
    EXPECT_EQ(rank.entries().at(0).value(), same_boot ? 300 + 270 : 300 + 300);
    EXPECT_THAT(rank.coverage().warnings(),
                Contains(HasSubstr("several machines")));
  }
}

TEST_F(IngestTest, AnAgentThatRestartsBehindADeadStreamIsNoClone) {
  Must(Send("dead", Live(Reading(a_, 0, 0)), 0));
  const TestTick last = Reading(a_, 10, 1);
  a_.schema().set_run_id(2);
  EXPECT_FALSE(Send("new", Live(Reading(a_, 12, 2)), 12).ok());
  Must(Send("dead", Live(last), 18));
  Must(Send("new", Live(Reading(a_, 52, 3)), 52));
  // Nor does one that reconnects have to wait.
  Must(Send("again", Live(Reading(a_, 62, 4)), 62));
  EXPECT_THAT(FlagsOf("a"), IsEmpty());
}

TEST_F(IngestTest, ANameIsSharedOnlyWhileBothHostsReport) {
  a_.host().set_name("node");
  b_.host().set_name("node");
  for (const int t : {0, 10}) Must(Send("a", Live(Reading(a_, t, 1)), t));
  for (const int t : {15, 25, 35}) Must(Send("b", Live(Reading(b_, t, 2)), t));
  EXPECT_EQ(CoverageOf(0, 35).hosts_flagged(), 0);
  for (const int t : {40, 50}) {
    Must(Send("a", Live(Reading(a_, t, 1)), t));
    Must(Send("b", Live(Reading(b_, t + 5, 2)), t + 5));
  }
  Restart();
  for (const char* host : {"a", "b"}) {
    EXPECT_THAT(FlagsOf(host), ElementsAre(Flag::KIND_NAME_SHARED));
  }
  EXPECT_THAT(Stored("a"), Each(testing::Pair(testing::_, 1)));
}

TEST_F(IngestTest, ATenantSeesTheFlagsAndLossesOfItsStayWithoutTheirWords) {
  for (int t = 0; t <= 400; t += 10) {
    a_.schema().set_state_id(t < 350 ? 5 : 6);
    if (t == 50) a_.StepClock(5);
    v1::ReportRequest request = Live(a_.Tick(
        t, {{{{"tx_bytes", 1}}}}, {{t <= 100 ? "red" : "blue", {{"qp", 1}}}}));
    if (t == 30 || t == 300 || t == 310) {
      *request.add_losses() = ParseProto<v1::Loss>(absl::StrFormat(
          "cause: CAUSE_SPOOL_%1$s batches { run_id: 1 first: %2$d last: %2$d }"
          "first_unix_ms: %3$d last_unix_ms: %3$d",
          t == 30 ? "FULL" : "DAMAGED", request.batches(0).sequence(),
          MsAt(t)));
      request.clear_batches();
    }
    Must(Send("a", request, t));
  }
  const auto seen_by = [&](const std::string& tenant) {
    return Must(ListHosts({fleet_->store(), fleet_->now(), nullptr, tenant},
                          ParseProto<v1::ListHostsRequest>(Between(0, 400))))
        .coverage();
  };
  EXPECT_EQ(CoverageOf(0, 400).batches_lost(), 3);
  EXPECT_THAT(CoverageOf(0, 400).flags(), SizeIs(2));
  EXPECT_EQ(seen_by("red").batches_lost(), 1);
  EXPECT_THAT(seen_by("red").flags(),
              ElementsAre("a: KIND_CLOCK_STEPPED (withheld)"));
  EXPECT_THAT(seen_by("blue").gaps(),
              ElementsAre("a: 2 batches were lost, as its spool was damaged"));
  EXPECT_THAT(seen_by("blue").flags(),
              ElementsAre("a: KIND_STATE_WIPED (withheld)"));
  EXPECT_EQ(seen_by("green").batches_lost(), 0);
  EXPECT_THAT(seen_by("green").flags(), IsEmpty());
}

}  // namespace
}  // namespace rdmascope
