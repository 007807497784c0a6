// Streams of requests, without their transport, into a real store.

#include <future>

#include "absl/strings/str_cat.h"
#include "aggregator/ingest/session.h"
#include "aggregator/query/queries.h"
#include "tests/aggregator/storage/readings.h"

namespace rdmascope {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using Code = absl::StatusCode;
using Flag = v1::HostFlag;
using Reply = absl::StatusOr<v1::ReportResponse>;

constexpr int kHour = 3600;

TestTick Reading(TestHost& host, int time, uint64_t value) {
  return host.Tick(time, {{{{"tx_bytes", value}}}});
}

// Sent as soon as it was read.
v1::ReportRequest Live(const TestTick& tick) {
  v1::ReportRequest request;
  *request.mutable_schema() = tick.schema;
  *request.add_batches() = tick.batch;
  request.set_sent_unix_ms(tick.batch.unix_ms());
  return request;
}

v1::ReportRequest Backlog(const TestTick& tick, int sent) {
  v1::ReportRequest request = Live(tick);
  request.set_backlog(true);
  request.set_sent_unix_ms(MsAt(sent));
  return request;
}

class IngestTest : public ::testing::Test {
 protected:
  IngestTest() { Start({}); }

  void Start(const StoreLimits& limits, QueueLimits queues = {}) {
    Stop();
    fleet_.emplace(StoreOptions{.limits = limits});
    committer_.emplace(
        fleet_->store(), [this] { return fleet_->now(); }, queues);
  }
  void Stop() {
    committer_.reset();
    streams_.clear();
  }
  void Restart() {
    Stop();
    fleet_->Reopen();
    committer_.emplace(fleet_->store(), [this] { return fleet_->now(); });
  }

  IngestSession NewSession() { return {fleet_->store(), *committer_, roster_}; }

  // The stream of this name, which is opened if need be.
  IngestSession& Stream(const std::string& name,
                        const Caller& caller = {Role::kAnyone}) {
    const auto [stream, is_new] =
        streams_.try_emplace(name, fleet_->store(), *committer_, roster_);
    if (is_new) {
      EXPECT_OK(stream->second.Begin(caller));
    }
    return stream->second;
  }

  std::future<Reply> Submit(const std::string& stream,
                            const std::string& bytes) {
    const auto reply = std::make_shared<std::promise<Reply>>();
    Stream(stream).Handle(
        bytes, fleet_->now(),
        [reply](const absl::Status& status,
                const v1::ReportResponse& response) {
          reply->set_value(status.ok() ? Reply(response) : Reply(status));
        });
    return reply->get_future();
  }

  // It arrives at `now`. An error ends the stream.
  Reply Send(const std::string& stream, const v1::ReportRequest& request,
             int now) {
    fleet_->SetNow(now);
    Reply reply = Submit(stream, request.SerializeAsString()).get();
    if (!reply.ok()) streams_.erase(stream);
    return reply;
  }

  // Those of the last 5 minutes.
  std::vector<Flag::Kind> FlagsOf(const std::string& host) {
    const auto answer = fleet_->Ask(GetHost, "host: '" + host + "'");
    std::vector<Flag::Kind> kinds;
    for (const Flag& flag : answer.summary().flags())
      kinds.push_back(flag.kind());
    return kinds;
  }

  Readings Stored(const std::string& host,
                  const std::string& name = "tx_bytes") {
    return ReadingsOf(fleet_->store(), host, name);
  }

  v1::Coverage CoverageOf(int start, int end) {
    return fleet_->Ask(ListHosts, Between(start, end)).coverage();
  }

  TestHost a_{"a"};
  TestHost b_{"b"};
  std::optional<TestFleet> fleet_;
  Roster roster_;
  std::map<std::string, IngestSession> streams_;
  std::optional<Committer> committer_;
};

TEST_F(IngestTest, OnlyAnAgentReportsAndOnlyAsItself) {
  for (const Role role : {Role::kTenant, Role::kReader, Role::kAdmin}) {
    EXPECT_THAT(NewSession().Begin({role, "a"}),
                IsError(Code::kPermissionDenied, "only an agent"));
  }
  for (const bool first : {true, false}) {
    Stream("a", {Role::kAgent, "a"});
    if (!first) Must(Send("a", Live(Reading(a_, 0, 1)), 0));
    EXPECT_THAT(Send("a", Live(Reading(b_, 0, 1)), 0).status(),
                IsError(Code::kPermissionDenied, "is that of \"a\""));
  }
  EXPECT_THAT(Stored("a"), SizeIs(1));
  EXPECT_THAT(Stored("b"), IsEmpty());
}

TEST_F(IngestTest, OneHostsRunAndLossesAreNothingToAnotherWithTheSameRunId) {
  v1::ReportRequest request = Live(Reading(a_, 0, 1));
  *request.add_losses() =
      ParseProto<v1::Loss>("batches { run_id: 1 first: 1 last: 9 }");
  Must(Send("a", request, 0));
  EXPECT_THAT(Must(Send("b", Live(Reading(b_, 0, 7)), 0)).stored(), SizeIs(1));
  EXPECT_EQ(Stored("b"), (Readings{{0, 7}}));
  EXPECT_TRUE(fleet_->Ask(GetHost, "host: 'b'").coverage().complete());
}

// Holds the committer within a commit, and notes the order of the batches.
class Gate {
 public:
  explicit Gate(Store& store) : store_(store) {
    store.SetObserver([this](const auto& schema, v1::Batch&, absl::Time) {
      if (order_.empty()) {
        entered_.set_value();
        opened_.get_future().wait();
      }
      order_.push_back(schema->host_id());
    });
  }
  ~Gate() { store_.SetObserver(nullptr); }

  void AwaitEntry() { entered_.get_future().wait(); }
  void Open() { opened_.set_value(); }
  const std::vector<std::string>& order() const { return order_; }

 private:
  Store& store_;
  std::promise<void> entered_;
  std::promise<void> opened_;
  std::vector<std::string> order_;
};

TEST_F(IngestTest, LiveBatchesGoFirstAndTheQueuesAreBounded) {
  const auto request = [](const std::string& name, bool old, bool marked) {
    TestHost host(name);
    v1::ReportRequest made =
        Backlog(Reading(host, old ? 1000 : kHour, 1), kHour);
    made.set_backlog(marked);
    return made.SerializeAsString();
  };
  const size_t bytes = request("x1", true, false).size();
  Start({}, {.queued = 3 * bytes, .backlog = 2 * bytes, .slice = 1});
  fleet_->SetNow(kHour);
  Gate gate(fleet_->store());
  std::map<std::string, std::future<Reply>> replies;
  const auto submit = [&](const std::string& name, bool old, bool marked) {
    replies[name] = Submit(name, request(name, old, marked));
  };
  submit("l0", false, false);
  gate.AwaitEntry();
  for (const char* name : {"b1", "b2", "b3"}) submit(name, true, true);
  // These are of an agent that knows nothing of backlogs.
  for (const char* name : {"o1", "o2"}) submit(name, true, false);
  submit("l1", false, false);
  gate.Open();

  const v1::ReportResponse sent_back = Must(replies["b3"].get());
  EXPECT_THAT(sent_back.stored(), IsEmpty());
  EXPECT_THAT(sent_back.refused(), IsEmpty());
  EXPECT_GE(sent_back.backlog_pause_ms(), 750);
  EXPECT_THAT(replies["o2"].get().status(),
              IsError(Code::kUnavailable, "bytes of requests waiting"));
  for (const char* name : {"l0", "l1", "b1", "b2", "o1"}) {
    EXPECT_THAT(Must(replies[name].get()).stored(), SizeIs(1));
  }
  EXPECT_THAT(gate.order(), ElementsAre("l0", "l1", "b1", "b2", "o1"));
}

TEST_F(IngestTest, BacklogsWaitWhileTooMuchLateDataIsUnsealed) {
  Start({.late_bytes = 10});
  const TestTick late[] = {Reading(a_, 0, 1), Reading(a_, 10, 2)};
  const int now = 5 * kHour;
  EXPECT_THAT(Must(Send("a", Backlog(late[0], now), now)).stored(), SizeIs(1));
  EXPECT_THAT(Must(Send("a", Backlog(late[1], now), now)).stored(), IsEmpty());
  EXPECT_THAT(Must(Send("a", Live(Reading(a_, now, 3)), now)).stored(),
              SizeIs(1));
  fleet_->Maintain();
  EXPECT_THAT(Must(Send("a", Backlog(late[1], now), now)).stored(), SizeIs(1));
}

TEST(PacerTest, SpreadsTenThousandBacklogsOverTwiceTheirCostWithJitter) {
  Pacer pacer;
  for (int i = 0; i < 200; ++i) pacer.NoteCommit(8, absl::Milliseconds(40));
  const absl::Time now = absl::UnixEpoch();
  EXPECT_EQ(pacer.TakeTurn(now), absl::ZeroDuration());
  std::map<int64_t, int> by_second;
  int out_of_order = 0;
  absl::Duration last;
  for (int i = 0; i < 10'000; ++i) {
    const absl::Duration pause = pacer.TakeTurn(now);
    ++by_second[absl::ToInt64Seconds(pause)];
    out_of_order += pause < std::exchange(last, pause);
  }
  EXPECT_GT(out_of_order, 4000);
  EXPECT_NEAR(by_second.rbegin()->first, 123, 3);
  for (const auto& [second, turns] : by_second) EXPECT_LT(turns, 150);

  for (int i = 0; i < 100'000; ++i) last = pacer.TakeTurn(now);
  EXPECT_LE(last, Pacer::kLongestPause * 1.25);
  EXPECT_EQ(pacer.TakeTurn(now + absl::Minutes(6)), absl::ZeroDuration());
}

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

TEST_F(IngestTest, ARequestOverALimitIsRefusedByName) {
  using Edit = void (*)(v1::ReportRequest&, int);
  const std::tuple<Edit, int, const char*> cases[] = {
      {[](auto& r, int i) {
         (*r.mutable_schema()->mutable_host()->mutable_labels())[absl::StrCat(
             i)];
       },
       129, "labels has 129 entries; the limit is 128"},
      {[](auto& r, int) { r.mutable_schema()->add_devices(); }, 1024,
       "devices has 1025 entries; the limit is 1024"},
      {[](auto& r, int) { r.mutable_schema()->add_sets(); }, 50'000,
       "sets has 50001 entries; the limit is 50000"},
      {[](auto& r, int) { r.mutable_schema()->add_sources(); }, 20'000,
       "devices and sources; the limit is 1048576"},
      {[](auto& r, int) { r.add_batches(); }, 20'000, "the limit is 20000"},
      {[](auto& r, int) { r.add_losses(); }, 1001, "the limit is 1000"},
  };
  for (const auto& [edit, times, reason] : cases) {
    v1::ReportRequest request = Live(Reading(a_, 0, 1));
    for (int i = 0; i < times; ++i) edit(request, i);
    EXPECT_THAT(Send("a", request, 0).status(),
                IsError(Code::kInvalidArgument, reason));
  }
  EXPECT_THAT(Submit("a", "\x0a\x7f").get().status(),
              IsError(Code::kInvalidArgument, "not a ReportRequest"));
}

TEST_F(IngestTest, HostsAndStreamsAreLimited) {
  Start({.hosts = 1});
  Must(Send("a", Live(Reading(a_, 0, 1)), 0));
  EXPECT_THAT(Send("b", Live(Reading(b_, 0, 1)), 0).status(),
              IsError(Code::kUnavailable, "limit of 1 hosts"));
  EXPECT_THAT(fleet_->Ask(GetStatus).warnings(), Contains(HasSubstr("\"b\"")));

  const Caller agent{Role::kAgent, "a"};
  for (size_t i = 1; i < Roster::kMaxStreams; ++i)
    Stream(absl::StrCat(i), agent);
  EXPECT_THAT(NewSession().Begin(agent),
              IsError(Code::kUnavailable, "limit of 8 streams"));
  streams_.erase("1");
  EXPECT_OK(NewSession().Begin(agent));
}

TEST_F(IngestTest, AHostWithTooManySeriesOrTenantsKeepsItsPortCounters) {
  const std::pair<StoreLimits, const char*> cases[] = {
      {{.series = 3}, "limit of 3 series"},
      {{.tenants = 2}, "limit of 2 tenants"}};
  for (const auto& [limits, reason] : cases) {
    Start(limits);
    std::vector<TestSet> sets(5, {{{"tx_bytes", 9}}});
    for (uint64_t i = 0; i < 4; ++i) {
      sets[i] = {{{"qp", i}}, "resources", 0, 0, absl::StrCat("t", i)};
    }
    EXPECT_THAT(Must(Send("a", Live(a_.Tick(0, sets)), 0)).warnings(),
                ElementsAre(HasSubstr(reason)));
    Restart();
    EXPECT_EQ(Stored("a"), (Readings{{0, 9}}));
    EXPECT_EQ(Stored("a", "qp"), (Readings{{0, 0}, {0, 1}}));
    EXPECT_THAT(CoverageOf(-10, 0).gaps(), ElementsAre(HasSubstr(reason)));
  }
}

TEST_F(IngestTest, PodChurnPastTheHoursLimitCostsOnlyThePodsSeries) {
  Start({.hour_series = 5});
  for (int t = 0; t < 100; t += 10) {
    Must(Send(
        "a",
        Live(a_.Tick(
            t, {{{{"tx_bytes", 1}}},
                {{{"qp", 1}}, "resources", 0, 0, "red", absl::StrCat(t)}})),
        t));
  }
  EXPECT_THAT(Stored("a"), SizeIs(10));
  EXPECT_THAT(Stored("a", "qp"), SizeIs(4));
  EXPECT_THAT(FlagsOf("a"), ElementsAre(Flag::KIND_OVER_LIMIT));
}

TEST_F(IngestTest, AFloodIsRefusedUntilTheNextHourAndHurtsNoOtherHost) {
  const std::pair<StoreLimits, const char*> cases[] = {
      {{.hour_batches = 5}, "limit of 5 batches"},
      {{.hour_bytes = 500}, "500 bytes of batches and schemas"},
      {{.hour_series = 3}, "limit of 6 series"},
      {{.hour_name_bytes = 100}, "100 bytes of distinct names"}};
  for (const auto& [limits, reason] : cases) {
    Start(limits);
    v1::ReportResponse last;
    for (int t = 0; t < 10; ++t) {
      if (t == 8) Restart();
      last = Must(
          Send("a", Live(a_.Tick(t, {{{{absl::StrCat("name", t), 1}}}})), t));
    }
    ASSERT_THAT(last.refused(), SizeIs(1)) << reason;
    EXPECT_THAT(last.refused(0).reason(), HasSubstr(reason));
    EXPECT_THAT(Must(Send("b", Live(Reading(b_, 9, 1)), 9)).refused(),
                IsEmpty());
    EXPECT_THAT(Must(Send("a", Live(Reading(a_, kHour, 1)), kHour)).stored(),
                SizeIs(1));
  }
}

TEST_F(IngestTest, AHostOf32DevicesAnd500PodsIsWithinTheLimits) {
  Counters counters;
  for (int i = 0; i < 40; ++i) counters[absl::StrCat("c", i)] = i;
  std::vector<TestSet> sets;
  for (uint32_t device = 0; device < 32; ++device) {
    if (device > 0) {
      v1::Device& added = *a_.schema().add_devices();
      added.set_id(absl::StrCat("pci", device));
      added.set_name(added.id());
    }
    sets.push_back({counters, "port", 1, device});
  }
  for (uint32_t i = 0; i < 4 * 500; ++i) {
    sets.push_back(
        {counters, "cq", 0, i % 32, absl::StrCat("tenant", i / 4), "pod"});
  }
  const v1::ReportResponse response =
      Must(Send("a", Live(a_.Tick(0, sets)), 0));
  EXPECT_EQ(response.stored_size(), 1);
  EXPECT_THAT(response.warnings(), IsEmpty());
}

TEST_F(IngestTest, NamesThatAreNotTextAreCleaned) {
  for (const std::string mark : {"\xff\xfe", "\x1b\n"}) {
    Start({});
    TestHost host("a");
    host.host().set_name("n\"@@");
    TestTick tick = host.Tick(0, {}, {{"t@@", {{"qp", 1}}}});
    tick.batch.mutable_processes(0)->mutable_process()->set_command(
        "c'@@\u00e9");
    std::string bytes = Live(tick).SerializeAsString();
    for (size_t at = 0; (at = bytes.find("@@")) != std::string::npos;) {
      bytes.replace(at, 2, mark);
    }
    EXPECT_THAT(Must(Submit("a", bytes).get()).stored(), SizeIs(1));
    fleet_->SetNow(2 * kHour);
    fleet_->Maintain();
    Restart();
    const std::string clean = mark[0] == '\xff' ? R"(\xff\xfe)" : R"(\x1b\x0a)";
    EXPECT_OK(
        fleet_->store().Scan(Everything(), [&](const HostHistory& history) {
          EXPECT_EQ(history.life.host().name(), "n\"" + clean);
          const v1::Process& process =
              history.processes.at(0).rows(0).process();
          EXPECT_EQ(process.command(), "c'" + clean + "\u00e9");
          EXPECT_EQ(process.tenant(), "t" + clean);
          return absl::OkStatus();
        }));
    EXPECT_THAT(Stored("a", "qp"), SizeIs(2));
  }
}

TEST_F(IngestTest, AgentsOfEarlierAndLaterVersionsWork) {
  v1::ReportRequest earlier = Live(Reading(a_, 0, 1));
  earlier.clear_sent_unix_ms();
  Must(Send("a", earlier, 0));

  v1::ReportRequest later =
      Live(b_.Tick(0, {{{{"tx_bytes", 2}}}, {{{"new", 3}}, "new_scope"}},
                   {{"red", {{"qp", 1}}}}));
  v1::Schema& schema = *later.mutable_schema();
  v1::Batch& batch = *later.mutable_batches(0);
  schema.add_sources()->set_state(static_cast<v1::SourceState>(99));
  batch.set_farewell(static_cast<v1::Farewell>(99));
  batch.mutable_processes(0)->mutable_counts()->set_ah_method(
      static_cast<v1::AhMethod>(99));
  *later.add_losses() = ParseProto<v1::Loss>(absl::StrCat(
      "cause: 99 batches { run_id: 9 first: 1 last: 1 } first_unix_ms: ",
      MsAt(-5)));
  for (google::protobuf::Message* part :
       std::vector<google::protobuf::Message*>{
           &later, &schema, schema.mutable_host(), schema.mutable_devices(0),
           schema.mutable_layouts(0), schema.mutable_sets(0), &batch,
           batch.mutable_processes(0)->mutable_process()}) {
    part->GetReflection()->MutableUnknownFields(part)->AddLengthDelimited(
        999, "\xff");
  }
  Must(Send("b", later, 0));

  for (const int now : {0, 2 * kHour}) {
    fleet_->SetNow(now);
    fleet_->Maintain();
    Restart();
    EXPECT_EQ(Stored("a"), (Readings{{0, 1}}));
    EXPECT_EQ(Stored("b", "new"), (Readings{{0, 3}}));
    const v1::Coverage coverage = CoverageOf(-10, 0);
    EXPECT_EQ(coverage.hosts_reporting(), 2);
    EXPECT_EQ(coverage.hosts_flagged(), 0);
    EXPECT_THAT(coverage.gaps(),
                ElementsAre("b: 1 batch was lost, as its agent gave them up"));
    EXPECT_THAT(fleet_->Ask(GetHost, "host: 'b'" + Between(-10, 0)).counters(),
                SizeIs(4));
  }
}

}  // namespace
}  // namespace rdmascope
