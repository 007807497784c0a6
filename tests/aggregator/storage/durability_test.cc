// The store on a disk that fails, and what it does with late data and churn.

#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "aggregator/query/queries.h"
#include "aggregator/store/host_registry.h"
#include "aggregator/store/interner.h"
#include "aggregator/store/losses.h"
#include "common/protocol.h"
#include "tests/aggregator/storage/faulty_disk.h"
#include "tests/aggregator/storage/readings.h"

namespace rdmascope {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

constexpr int kHour = 3600;
constexpr auto kUnavailable = absl::StatusCode::kUnavailable;

absl::Time At(int seconds) { return absl::FromUnixMillis(MsAt(seconds)); }

absl::Status Put(Store& store, const TestTick& tick, int now) {
  Delivery delivery{Must(store.Prepare(tick.schema))};
  *delivery.batches.Add() = tick.batch;
  return store.Commit({&delivery, 1}, At(now));
}

TestTick Reading(TestHost& host, int time) {
  return host.Tick(time, {{{{"x", time}}}});
}

// Two hosts report every 20 minutes, a third of the time late, to a store that
// seals, merges and keeps 4 hours. Each of the disk's lives ends anywhere.
TEST(PowerLossTest, NothingAcknowledgedIsMissingOrDoubled) {
  for (int seed = 1; seed <= 2; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const TempDir dir;
    FaultyDisk disk;
    const StoreOptions options{
        .dir = dir.path(), .retention = absl::Hours(4), .env = disk.env()};
    std::vector<TestHost> hosts = {TestHost("a"), TestHost("b")};
    std::vector<TestTick> unacknowledged;
    std::vector<TestTick> acknowledged;
    int now = 0;
    int cuts = 0;

    const auto check = [&](const Store& store) {
      const UnixMs horizon = store.Status(At(now)).horizon;
      std::map<std::string, Readings> stored;
      for (const char* id : {"a", "b"}) {
        const Readings& all = stored[id] = ReadingsOf(store, id, "x");
        EXPECT_EQ(std::ranges::adjacent_find(all), all.end()) << "doubled";
        for (const auto& [time, value] : all) EXPECT_EQ(time, value);
      }
      for (const auto& [schema, batch] : acknowledged) {
        if (batch.unix_ms() < horizon) continue;
        EXPECT_THAT(stored[schema.host().id()],
                    Contains(std::pair(batch.values(0), batch.values(0))));
      }
    };
    const auto step = [&](Store& store) {
      now += 1200;
      for (TestHost& host : hosts) unacknowledged.push_back(Reading(host, now));
      for (size_t i = unacknowledged.size(); i-- > 0;) {
        if (random() % 2 == 0) continue;
        if (!Put(store, unacknowledged[i], now).ok()) return false;
        acknowledged.push_back(unacknowledged[i]);
        // Or else the acknowledgement is lost, and it comes again.
        if (random() % 4 != 0) {
          unacknowledged.erase(unacknowledged.begin() + static_cast<int>(i));
        }
      }
      return store.Maintain(At(now + 400)).ok();
    };

    for (; now < 16 * kHour; ++cuts) {
      disk.CutPowerAfter(static_cast<int64_t>(random() % 300));
      if (const auto store = Store::Open(options); store.ok()) {
        check(**store);
        while (step(**store)) {
        }
      } else {
        ASSERT_THAT(store.status().ToString(), HasSubstr("the power is cut"));
      }
      disk.PowerOn(random);
    }
    const auto store = Must(Store::Open(options));
    check(*store);
    EXPECT_GT(cuts, 5);
    EXPECT_GT(store->Status(At(now)).oldest, MsAt(8 * kHour));
    EXPECT_GT(store->Status(At(now)).sealed_partitions, 0);
  }
}

TEST(DiskFaultTest, AFailedSyncOrAFullDiskStopsWritesButNotQueries) {
  for (const bool full : {false, true}) {
    FaultyDisk disk;
    const TempDir dir;
    const StoreOptions options{.dir = dir.path(), .env = disk.env()};
    auto store = Must(Store::Open(options));
    TestHost host("a");
    ASSERT_OK(Put(*store, Reading(host, 0), 0));

    full ? disk.SetFreeBytes(20) : disk.FailSyncs();
    const TestTick failed = Reading(host, 10);
    const char* why = full ? "No space left" : "the sync failed";
    EXPECT_THAT(Put(*store, failed, 10), IsError(kUnavailable, why));
    disk.SetFreeBytes(1 << 30);
    EXPECT_THAT(Put(*store, failed, 10), IsError(kUnavailable, "restarted"));
    EXPECT_THAT(store->Maintain(At(10)), IsError(kUnavailable, why));
    EXPECT_THAT(Must(GetStatus({*store, At(10)}, {})).warnings(),
                ElementsAre(HasSubstr(why)));
    EXPECT_EQ(store->Stored("a").at(0).last(), 1);
    EXPECT_EQ(ReadingsOf(*store, "a", "x"), (Readings{{0, 0}}));

    store.reset();
    store = Must(Store::Open({dir.path()}));
    ASSERT_OK(Put(*store, failed, 20));
    EXPECT_EQ(ReadingsOf(*store, "a", "x"), (Readings{{0, 0}, {10, 10}}));
  }
}

TEST(DiskFaultTest, StopsBeforeTheDiskIsFullAndResumesByItself) {
  FaultyDisk disk;
  const TempDir dir;
  const auto store = Must(Store::Open(
      {.dir = dir.path(), .min_free_bytes = 800'000, .env = disk.env()}));
  TestHost host("a");
  ASSERT_OK(Put(*store, Reading(host, 0), 0));
  const TestTick next = Reading(host, 10);
  for (const uint64_t free : {799'999, 850'000}) {
    disk.SetFreeBytes(free);
    EXPECT_THAT(Put(*store, next, 10),
                IsError(kUnavailable, "--min_free_space"));
    // Sealing, which makes room, goes on.
    EXPECT_THAT(store->Maintain(At(2 * kHour)),
                IsError(kUnavailable, "resumes"));
    EXPECT_EQ(store->Status(At(10)).sealed_partitions, 1);
    EXPECT_FALSE(store->Status(At(10)).failure.ok());
  }
  disk.SetFreeBytes(1'000'000);
  EXPECT_OK(store->Maintain(At(2 * kHour)));
  EXPECT_THAT(store->Status(At(10)).warnings, IsEmpty());
  EXPECT_OK(Put(*store, next, 2 * kHour));
  EXPECT_EQ(ReadingsOf(*store, "a", "x"), (Readings{{0, 0}, {10, 10}}));
}

TEST(MergeTest, ABacklogInManyPiecesEndsAsOnePartitionWithTheSameAnswers) {
  TestFleet fleet;
  TestFleet on_time;
  std::vector<std::vector<TestTick>> pieces(30);
  std::mt19937 random(1);
  for (const char* name : {"a", "b", "c"}) {
    TestHost host(name);
    for (uint64_t t = 0; t < kHour; t += 10) {
      if (t == 1800) (*host.host().mutable_labels())["rack"] = "r2";
      const TestTick tick = host.Tick(t, {{{{"tx_bytes", t * t}}}},
                                      {{"red", {{"qp", t / 1000 + 1}}}});
      on_time.Send(tick);
      pieces[(t / 120 + name[0]) % pieces.size()].push_back(tick);
    }
  }
  std::ranges::shuffle(pieces, random);
  int now = 2 * kHour;
  for (const auto& piece : pieces) {
    fleet.SetNow(now);
    fleet.Commit(piece);
    fleet.SetNow(now += 61);
    fleet.Maintain();
    EXPECT_LT(fleet.store().Status(fleet.now()).sealed_partitions, 12);
  }
  fleet.SetNow(now + 300);
  fleet.Maintain();
  fleet.Reopen();
  EXPECT_EQ(fleet.store().Status(fleet.now()).sealed_partitions, 1);

  on_time.SetNow(now + 300);
  on_time.Commit();
  const std::string window = Between(0, kHour - 10);
  for (const char* name : {"a", "b", "c"}) {
    EXPECT_EQ(ReadingsOf(fleet.store(), name, "tx_bytes"),
              ReadingsOf(on_time.store(), name, "tx_bytes"));
  }
  const std::string range =
      "counter: 'tx_bytes' group_by: 'label:rack'" + window;
  EXPECT_EQ(fleet.Ask(QueryRange, range).DebugString(),
            on_time.Ask(QueryRange, range).DebugString());
  const std::string usage = "group_by: 'process'" + window;
  EXPECT_EQ(fleet.Ask(ListResourceUsage, usage).DebugString(),
            on_time.Ask(ListResourceUsage, usage).DebugString());
  EXPECT_OK(fleet.store().Scan(Everything(), [](const HostHistory& host) {
    EXPECT_THAT(host.presence, SizeIs(2));
    EXPECT_THAT(host.chunks, SizeIs(2 * 3));
    return absl::OkStatus();
  }));
}

TEST(MergeTest, DamageToThePastWarnsAndDoesNotStopThePresent) {
  const TempDir dir;
  TestHost host("a");
  for (const int hour : {2, 3}) {
    const auto store = Must(Store::Open({dir.path()}));
    ASSERT_OK(Put(*store, Reading(host, hour), hour * kHour));
    ASSERT_OK(store->Maintain(At(hour * kHour + 100)));
  }
  {
    const auto database = Must(Database::Open(dir.Path("history")));
    Database::Changes changes(*database);
    changes.Put(keys::Chunks({kEpochMs, 1}, "port/x") + keys::Ordinal(0),
                "torn");
    ASSERT_OK(database->Write(changes, Database::Durability::kSynced));
  }
  const auto store = Must(Store::Open({dir.path()}));
  EXPECT_OK(store->Maintain(At(4 * kHour)));
  EXPECT_THAT(store->Status(At(4 * kHour)).warnings,
              Contains(HasSubstr("a chunk is damaged")));
  EXPECT_OK(Put(*store, Reading(host, 4 * kHour), 4 * kHour));
}

TEST(ChurnTest, ARetiredHostLeavesMemoryAndTheLimitButKeepsItsHistory) {
  TestFleet fleet({.limits = {.hosts = 1}});
  TestHost old("old");
  const TestTick first = Reading(old, 0);
  fleet.Commit({first});
  fleet.SetNow(26 * kHour);
  fleet.Maintain();

  const auto devices_in_memory = [&] {
    size_t devices = 0;
    EXPECT_OK(fleet.store().Scan(
        {.wants_host =
             [&](const HostLife& life) {
               devices += life.whole.inventory->devices.size();
               return false;
             }},
        nullptr));
    return devices;
  };
  EXPECT_EQ(devices_in_memory(), 0);
  EXPECT_EQ(fleet.Ask(GetHost, "host: 'old'").summary().devices_size(), 1);

  // Back from the shelf, it still knows its batches.
  EXPECT_EQ(fleet.Commit({first})[0].stored_size(), 1);
  EXPECT_EQ(devices_in_memory(), 1);
  EXPECT_THAT(ReadingsOf(fleet.store(), "old", "x"), SizeIs(1));

  fleet.SetNow(52 * kHour);
  fleet.Maintain();
  TestHost next("next");
  EXPECT_EQ(fleet.Commit({Reading(next, 52 * kHour)})[0].stored_size(), 1);
}

TEST(ChurnTest, RunsHolesNamesAndLossesTakeBoundedSpace) {
  StoredBatches stored;
  for (uint64_t run = 1; run <= 1000; ++run) stored.Add(run, {1, 1});
  EXPECT_THAT(stored.Ranges(), SizeIs(kRunsRemembered));
  for (uint64_t i = 1; i < 10'000; i += 2) stored.Add(1000, {i, i});
  EXPECT_LE(stored.Of(1000).ranges().size(), StoredBatches::kMaxRanges);
  EXPECT_TRUE(stored.Of(1000).Contains(9'999));
  EXPECT_FALSE(stored.Of(1000).Contains(9'998));

  Interner interner;
  v1::Layout layout;
  for (int i = 0; i < 1000; ++i) {
    layout.set_scope(absl::StrCat(i, std::string(10'000, 'n')));
    interner.Layout(CanonicalBytes(layout));
    ASSERT_LT(interner.size(), 100'000);
  }

  Losses losses;
  for (int round = 0; round < 2; ++round) {
    for (int run = 1; run <= 1000; ++run) {
      AddLoss(ParseProto<store::v1::Loss>(absl::StrCat(
                  "batches { first: 1 last: 3 run_id: ", run,
                  " } first_unix_ms: ", run, " last_unix_ms: ", run)),
              {}, losses);
    }
  }
  EXPECT_THAT(losses, SizeIs(kMaxLosses));
  uint64_t count = 0;
  for (const auto& loss : losses) count += CountOf(loss);
  EXPECT_EQ(count, 3000);
}

}  // namespace
}  // namespace rdmascope
