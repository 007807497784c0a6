#include "aggregator/store/store.h"

#include <atomic>
#include <filesystem>
#include <random>
#include <thread>

#include "aggregator/query/queries.h"
#include "aggregator/query/series.h"
#include "aggregator/store/coding.h"
#include "aggregator/store/process_log.h"
#include "aggregator/store/selector.h"
#include "common/config/quantities.h"
#include "common/protocol.h"
#include "tests/aggregator/test_fleet.h"

namespace rdmascope {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr int kHour = 3600;

uint64_t StoredSamples(const Store& store) {
  uint64_t samples = 0;
  EXPECT_OK(store.Scan({.time = {0, MsAt(1000 * kHour)},
                        .wants_counter = [](auto...) { return true; }},
                       [&](const HostHistory& host) {
                         for (const Chunk& chunk : host.chunks) {
                           samples += chunk.values.count();
                         }
                         return absl::OkStatus();
                       }));
  return samples;
}

uint64_t TableFileBytes(const std::string& dir) {
  uint64_t bytes = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(dir)) {
    if (file.path().extension() == ".sst") bytes += file.file_size();
  }
  return bytes;
}

// About 100 kB an hour that no compression can shrink.
void SendNoise(TestFleet& fleet, TestHost& host, int hour) {
  std::mt19937_64 random(hour);
  for (int t = hour * kHour; t < (hour + 1) * kHour; t += 30) {
    Counters counters;
    for (int i = 0; i < 100; ++i) counters[std::to_string(i)] = random();
    fleet.Send(host.Tick(t, {{counters}}));
  }
  fleet.Commit();
  fleet.SetNow((hour + 1) * kHour + 300);
  fleet.Maintain();
}

TEST(StoreTest, ABatchSentAgainIsAcknowledgedAndHasNoSecondEffect) {
  TestFleet fleet;
  const TestTick tick = TestHost("a").Tick(0, {{{{"x", 1}}}});
  const auto expect_stored_once = [&] {
    for (const auto& outcome : fleet.Commit({tick, tick})) {
      EXPECT_EQ(outcome.ShortDebugString(),
                "stored { run_id: 1 first: 1 last: 1 }");
    }
    EXPECT_EQ(StoredSamples(fleet.store()), 1);
  };
  expect_stored_once();
  fleet.Reopen();
  expect_stored_once();
  fleet.SetNow(2 * kHour);
  fleet.Maintain();
  fleet.Reopen();
  EXPECT_EQ(fleet.store().Status(fleet.now()).open_partitions, 0);
  expect_stored_once();
}

TEST(StoreTest, StatesTheRangesThatItHas) {
  TestFleet fleet;
  TestHost host("a");
  for (int i = 1; i <= 5; ++i) {
    const TestTick tick = host.Tick(i, {});
    if (i != 3) fleet.Send(tick);
  }
  fleet.Reopen();
  const auto ranges = fleet.store().Stored("a");
  ASSERT_EQ(ranges.size(), 2);
  EXPECT_EQ(ranges[0].ShortDebugString(), "run_id: 1 first: 1 last: 2");
  EXPECT_EQ(ranges[1].ShortDebugString(), "run_id: 1 first: 4 last: 5");
  EXPECT_THAT(fleet.store().Stored("b"), IsEmpty());
}

TEST(StoreTest, RefusesABadBatchAloneAndSaysWhy) {
  using Edit = void (*)(v1::Batch&);
  const std::pair<Edit, const char*> cases[] = {
      {[](auto& b) { b.add_values(1); }, "batch.values has 2 entries"},
      {[](auto& b) { b.set_sets(0, 7); }, "batch.sets is 7"},
      {[](auto& b) { b.clear_offsets_us(); }, "batch.offsets_us has 0"},
      {[](auto& b) { b.set_offsets_us(0, INT64_MAX); }, "out of range"},
      {[](auto& b) { b.set_monotonic_us(-1); }, "batch.monotonic_us"},
      {[](auto& b) { b.set_sequence(0); }, "batch.sequence"},
      {[](auto& b) { b.add_processes()->set_device(1); }, "processes.device"},
      {[](auto& b) { b.set_unix_ms(MsAt(kHour)); }, "clock is more than 10m"},
      {[](auto& b) { b.set_unix_ms(MsAt(-800 * kHour)); }, "older than"},
  };
  TestFleet fleet;
  TestHost host("a");
  int good = 0;
  for (const auto& [edit, reason] : cases) {
    TestTick bad = host.Tick(0, {{{{"x", 1}}}});
    edit(bad.batch);
    const auto outcomes =
        fleet.Commit({bad, host.Tick(++good, {{{{"x", 1}}}})});
    ASSERT_EQ(outcomes[0].refused_size(), 1) << reason;
    EXPECT_THAT(outcomes[0].refused(0).reason(), HasSubstr(reason));
    EXPECT_THAT(outcomes[0].stored(), IsEmpty());
    EXPECT_EQ(StoredSamples(fleet.store()), good);
  }
}

TEST(StoreTest, RefusesABadSchemaAndNamesTheField) {
  using Edit = void (*)(v1::Schema&);
  const std::pair<Edit, const char*> cases[] = {
      {[](auto& s) { s.set_run_id(0); }, "schema.run_id"},
      {[](auto& s) { s.mutable_host()->clear_id(); }, "schema.host.id"},
      {[](auto& s) { s.mutable_host()->clear_boot_id(); }, "host.boot_id"},
      {[](auto& s) { s.mutable_host()->clear_interval(); }, "100ms to 5m"},
      {[](auto& s) { s.mutable_host()->set_name(std::string(513, 'n')); },
       "the limit is 512"},
      {[](auto& s) { *s.add_devices() = s.devices(0); }, "\"pci0\" twice"},
      {[](auto& s) { s.mutable_layouts(0)->add_names("x"); }, "\"x\" twice"},
      {[](auto& s) { s.mutable_layouts(0)->set_scope("a/b"); }, "has '/'"},
      {[](auto& s) { s.mutable_sets(0)->set_layout(1); }, "sets.layout is 1"},
      {[](auto& s) { *s.add_sets() = s.sets(0); }, "schema.sets has {port: 1}"},
  };
  TestFleet fleet;
  for (const auto& [edit, reason] : cases) {
    v1::Schema schema = TestHost("a").Tick(0, {{{{"x", 1}}}}).schema;
    edit(schema);
    EXPECT_THAT(fleet.store().Prepare(schema).status(),
                IsError(absl::StatusCode::kInvalidArgument, reason));
  }
}

TEST(StoreTest, LateDataReopensASealedBlock) {
  TestFleet fleet;
  TestHost host("a");
  fleet.Send(host.Tick(0, {{{{"tx_bytes", 0}}}}));
  const TestTick late = host.Tick(10, {{{{"tx_bytes", 5}}}});
  fleet.Send(host.Tick(20, {{{{"tx_bytes", 30}}}}));
  for (const int hour : {2, 3}) {
    fleet.Commit();
    fleet.SetNow(hour * kHour);
    fleet.Maintain();
    fleet.Commit({late});
  }
  EXPECT_EQ(fleet.store().Status(fleet.now()).sealed_partitions, 2);
  const auto rank = fleet.Ask(
      Rank, "counter: 'tx_bytes' function: 'increase'" + Between(10, 20));
  EXPECT_EQ(rank.entries().at(0).value(), 25);
}

TEST(StoreTest, ALargePartitionIsSealedBeforeItsHourEnds) {
  TestFleet fleet({.limits = {.open_bytes = 1000}});
  TestHost host("a");
  for (uint64_t t = 0; t <= 1800; t += 10) {
    fleet.Send(host.Tick(t, {{{{"tx_bytes", 7 * t}}}}));
    fleet.Commit();
    fleet.Maintain();
  }
  const auto check = [&] {
    EXPECT_EQ(StoredSamples(fleet.store()), 181);
    const auto rank = fleet.Ask(
        Rank, "counter: 'tx_bytes' function: 'increase'" + Between(0, 1800));
    EXPECT_EQ(rank.entries().at(0).value(), 7 * 1800);
    EXPECT_TRUE(rank.coverage().complete());
  };
  EXPECT_GT(fleet.store().Status(fleet.now()).sealed_partitions, 2);
  fleet.Reopen();
  check();
  for (const int hour : {2, 3}) {
    fleet.SetNow(hour * kHour);
    fleet.Maintain();
  }
  EXPECT_EQ(fleet.store().Status(fleet.now()).sealed_partitions, 1);
  check();
}

// More names than a reader has cursors, and than a selector remembers.
TEST(StoreTest, HostsWithManyNamesOfTheirOwnAreMergedWhole) {
  TestFleet fleet;
  std::vector<TestHost> hosts = {TestHost("a"), TestHost("b"), TestHost("c")};
  constexpr uint64_t kNames = 11'000;
  for (const int t : {0, 10}) {
    for (TestHost& host : hosts) {
      Counters counters;
      for (uint64_t i = 0; i < kNames; ++i) {
        counters[absl::StrCat(host.host().id(), i)] = i * t;
      }
      fleet.Commit({host.Tick(t, {{counters}})});
    }
    fleet.SetNow(2 * kHour + 30 * t);
    fleet.Maintain();
  }
  fleet.SetNow(3 * kHour);
  fleet.Maintain();
  EXPECT_EQ(fleet.store().Status(fleet.now()).sealed_partitions, 1);
  EXPECT_EQ(StoredSamples(fleet.store()), 6 * kNames);
  const auto rank = fleet.Ask(
      Rank, "counter: 'c10999' function: 'increase'" + Between(0, 10));
  EXPECT_EQ(rank.entries().at(0).value(), 109'990);
}

TEST(StoreTest, AClockAtOddsWithItsSummaryIsAnErrorOfTheQuery) {
  TestFleet fleet;
  TestHost host("a");
  for (const uint64_t t : {0, 10, 20}) fleet.Send(host.Tick(t, {{{{"x", t}}}}));
  fleet.Commit();
  ASSERT_OK(fleet.store().Scan(Everything(), [](HostHistory history) {
    // From its first time to 20 s later, in two steps of 25 s.
    std::string bytes = "\x06";
    for (const uint64_t number :
         {uint64_t{kEpochMs}, ZigZag(20'000), uint64_t{25'000}, uint64_t{0}}) {
      PutVarint(number, bytes);
    }
    history.chunks[0].unix_ms = Must(Column::Parse(bytes, 3));
    EXPECT_THAT(Series::Of(history)[0].Read({0, MsAt(20)}).status(),
                IsError(absl::StatusCode::kDataLoss, "times is damaged"));
    return absl::OkStatus();
  }));
}

TEST(StoreTest, WhatAnInterruptedSealWroteIsNeverRead) {
  const TempDir dir;
  const absl::Time later = absl::FromUnixMillis(MsAt(2 * kHour));
  const TestTick tick = TestHost("b").Tick(0, {{{{"x", 1}, {"y", 2}}}});
  {
    const auto store = Must(Store::Open({dir.path()}));
    Delivery delivery{Must(store->Prepare(tick.schema))};
    *delivery.batches.Add() = tick.batch;
    ASSERT_OK(store->Commit({&delivery, 1}, later));
  }
  {
    const auto database = Must(Database::Open(dir.Path("history")));
    Database::Changes changes(*database);
    changes.Put(keys::Indexes({kEpochMs, 0}) + "b", "torn");
    changes.Put(keys::Chunks({kEpochMs, 0}, "port/x") + keys::Ordinal(0),
                "torn");
    ASSERT_OK(database->Write(changes, Database::Durability::kSynced));
  }
  const auto store = Must(Store::Open({dir.path()}));
  EXPECT_EQ(StoredSamples(*store), 2);
  ASSERT_OK(store->Maintain(later));
  EXPECT_EQ(store->Status(later).sealed_partitions, 1);
  EXPECT_EQ(StoredSamples(*store), 2);
}

TEST(StoreTest, AgeDropsWholeBlocksAndTheHostsThatHadNoOthers) {
  TestFleet fleet({.retention = absl::Hours(2)});
  fleet.Send(TestHost("old").Tick(0, {{{{"x", 1}}}}));
  TestHost host("new");
  for (int hour = 0; hour < 5; ++hour) SendNoise(fleet, host, hour);
  fleet.Reopen();

  const StoreStatus status = fleet.store().Status(fleet.now());
  EXPECT_EQ(status.oldest, MsAt(3 * kHour));
  EXPECT_THAT(status.warnings, IsEmpty());
  EXPECT_EQ(StoredSamples(fleet.store()), 2 * 120 * 100);
  EXPECT_LT(TableFileBytes(fleet.dir()), 250'000);
  const auto hosts = fleet.Ask(ListHosts, Between(0, 5 * kHour));
  EXPECT_EQ(hosts.hosts_size(), 1);
  EXPECT_THAT(hosts.coverage().warnings(),
              Contains(HasSubstr("past --retention")));

  // A longer retention brings nothing back, and answers still say so.
  fleet.Reopen(absl::Hours(100));
  EXPECT_THAT(fleet.Ask(ListHosts, Between(0, kHour)).coverage().warnings(),
              Contains(HasSubstr("past --retention")));
}

TEST(StoreTest, SizeDropsTheOldestBlocksAndWarns) {
  TestFleet fleet({.max_bytes = 350'000});
  TestHost host("a");
  for (int hour = 0; hour < 2; ++hour) SendNoise(fleet, host, hour);
  EXPECT_THAT(fleet.Ask(GetStatus).warnings(), IsEmpty());
  for (int hour = 2; hour < 8; ++hour) SendNoise(fleet, host, hour);
  fleet.Reopen();

  EXPECT_EQ(StoredSamples(fleet.store()), 3 * 120 * 100);
  EXPECT_LT(TableFileBytes(fleet.dir()), 350'000);
  const auto warning = Contains(HasSubstr("to keep within --retention_size"));
  EXPECT_THAT(fleet.Ask(GetStatus).warnings(), warning);
  EXPECT_THAT(fleet.Ask(ListHosts, Between(0, 8 * kHour)).coverage().warnings(),
              warning);
  EXPECT_THAT(fleet.Ask(ListHosts).coverage().warnings(), IsEmpty());
  EXPECT_EQ(fleet.Commit({host.Tick(0, {})})[0].refused_size(), 1);
}

TEST(StoreTest, AScanDuringSealingMergingAndCommitsMissesNothing) {
  TestFleet fleet;
  std::atomic<uint64_t> committed = 0;
  std::atomic<bool> done = false;
  std::thread reader([&] {
    while (!done) {
      const uint64_t before = committed;
      const uint64_t seen = StoredSamples(fleet.store());
      EXPECT_GE(seen, before);
      EXPECT_LE(seen, committed + 1);
    }
  });
  TestHost host("a");
  for (int i = 0; i < 40; ++i) {
    fleet.Commit({host.Tick(i, {{{{"x", 1}}}})});
    ++committed;
    fleet.SetNow((i + 2) * kHour);
    fleet.Maintain();
  }
  done = true;
  reader.join();
  EXPECT_EQ(fleet.store().Status(fleet.now()).open_partitions, 0);
  EXPECT_LT(fleet.store().Status(fleet.now()).sealed_partitions, 12);
}

TEST(StoreTest, RefusesAFolderInUseOrOfAnotherFormat) {
  const TestFleet fleet;
  EXPECT_THAT(
      Store::Open({fleet.dir()}).status(),
      IsError(absl::StatusCode::kFailedPrecondition, "another aggregator"));

  const TempDir dir;
  {
    const auto database = Must(Database::Open(dir.Path("history")));
    Database::Changes changes(*database);
    changes.Put(keys::kFormatVersion, "2");
    ASSERT_OK(database->Write(changes, Database::Durability::kSynced));
  }
  EXPECT_THAT(Store::Open({dir.path()}).status(),
              IsError(absl::StatusCode::kFailedPrecondition, "version \"2\""));
}

TEST(ProcessLogTest, ChurnKeepsItBoundedAndKeepsTheLiveProcesses) {
  TestFleet fleet;
  TestHost host("a");
  ProcessLog log;
  for (uint32_t i = 0; i < 2 * kMaxProcessRows; ++i) {
    const TestTick tick = host.Tick(
        i, {}, {{"t", {{"qp", i}}, 1}, {"t", {{"qp", 5000}}, 1000 + i}});
    log.Add(*Must(fleet.store().Prepare(tick.schema))->inventory, tick.batch);
  }
  EXPECT_EQ(log.table().rows_size(), kMaxProcessRows);
  EXPECT_TRUE(log.table().truncated());
  const auto& steady = log.table().rows(0);
  EXPECT_EQ(steady.process().pid(), 1);
  ASSERT_EQ(steady.observations_size(), ProcessLog::kMaxObservations);
  EXPECT_EQ(steady.observations(0).counts().qp(), 0);
  EXPECT_EQ(steady.observations().rbegin()->counts().qp(),
            2 * kMaxProcessRows - 1);
}

TEST(QuantitiesTest, TakesTheUsualSpellingsAndNoOthers) {
  EXPECT_EQ(Must(ParseLength("30d")), absl::Hours(720));
  EXPECT_EQ(Must(ParseLength("1h30m")), absl::Minutes(90));
  for (const char* bad : {"", "30", "0", "-1d", "inf", "nand", "1w"}) {
    EXPECT_FALSE(ParseLength(bad).ok()) << bad;
  }
  EXPECT_EQ(Must(ParseBytes("0")), 0);
  EXPECT_EQ(Must(ParseBytes("50GB")), 50'000'000'000);
  EXPECT_EQ(Must(ParseBytes("1.5 MiB")), 1'572'864);
  EXPECT_EQ(Must(ParseBytes("2Gi")), uint64_t{2} << 30);
  for (const char* bad : {"", "GB", "-1", "0.5", "5iB", "1e30", "nan", "5XB"}) {
    EXPECT_FALSE(ParseBytes(bad).ok()) << bad;
  }
}

}  // namespace
}  // namespace rdmascope
