// Who may report, in what order, and in which versions of the protocol.

#include "absl/strings/str_cat.h"
#include "tests/aggregator/storage/ingest_fixture.h"

namespace rdmascope {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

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
