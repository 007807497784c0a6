// The limits on what one host sends, and on hosts.

#include "absl/strings/str_cat.h"
#include "tests/aggregator/storage/ingest_fixture.h"

namespace rdmascope {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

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

TEST_F(IngestTest, TenTimesAsManyHostsMayHaveHistory) {
  Start({.hosts = 1});
  const auto report = [&](int number, int turn) {
    const int now = turn * 26 * kHour;
    fleet_->SetNow(now);
    fleet_->Maintain();
    TestHost host(absl::StrCat("h", number));
    host.schema().set_run_id(turn + 1);
    return Send(host.host().id(), Live(Reading(host, now, 1)), now).status();
  };
  for (int i = 0; i < 10; ++i) ASSERT_OK(report(i, i));
  EXPECT_THAT(report(10, 10),
              IsError(Code::kUnavailable, "limit of 10 hosts with history"));
  EXPECT_OK(report(0, 10));
}

TEST_F(IngestTest, TooManyProcessesOrALongNameInOneCostOnlyTheirBatch) {
  const auto outcome = [&](int processes, size_t name_bytes) {
    TestTick tick = a_.Tick(0, {}, {{"red", {{"qp", 1}}}});
    tick.batch.mutable_processes(0)->mutable_process()->set_job(
        std::string(name_bytes, 'j'));
    for (int i = 1; i < processes; ++i) {
      v1::ProcessUsage row = tick.batch.processes(0);
      row.mutable_process()->set_pid(1000 + i);
      *tick.batch.add_processes() = row;
    }
    return Must(Send("a", Live(tick), 0)).ShortDebugString();
  };
  EXPECT_THAT(outcome(513, 1), HasSubstr("513 rows; the limit is 512"));
  EXPECT_THAT(outcome(1, 513), HasSubstr("513 bytes; the limit is 512"));
  EXPECT_THAT(outcome(512, 512), Not(HasSubstr("refused")));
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

TEST_F(IngestTest, FewBytesOfBatchesCannotTakeMuchMemory) {
  Start({.hour_bytes = 5000});
  const auto send = [&](int t, uint64_t value) {
    Counters counters;
    for (int i = 0; i < 20; ++i) counters[absl::StrCat("c", i)] = value;
    return Must(Send("a", Live(a_.Tick(t, {{counters}})), t));
  };
  EXPECT_THAT(send(0, 0).refused(), IsEmpty());
  // Each counter's one change takes a page of the widest rows.
  EXPECT_THAT(send(1, uint64_t{1} << 62).refused(), IsEmpty());
  const v1::ReportResponse over = send(2, 0);
  ASSERT_THAT(over.refused(), SizeIs(1));
  EXPECT_THAT(over.refused(0).reason(), HasSubstr("5000 bytes of memory"));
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

}  // namespace
}  // namespace rdmascope
