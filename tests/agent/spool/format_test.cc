// The spool's bytes, and the accounts of what aggregators are owed.

#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "agent/spool/spool.h"
#include "tests/agent/spool/recipient.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"
#include "tests/support/temp_dir.h"

namespace rdmascope {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Range = SequenceSet::Range;

std::shared_ptr<const v1::Schema> Schema(const std::string& text) {
  return std::make_shared<v1::Schema>(ParseProto<v1::Schema>(text));
}

// Batches 1 to 9, three to each schema.
class Segments : public testing::Test {
 protected:
  Segments() {
    Parcel parcel;
    for (uint64_t sequence = 1; sequence <= 9; ++sequence) {
      if (sequence % 3 == 1) {
        parcel.schema = Schema(absl::StrCat("run_id: 7 host {id: 'h' name: '",
                                            (sequence + 2) / 3, "'}"));
      }
      parcel.batch = ParseProto<v1::Batch>(
          absl::StrCat("sequence: ", sequence, " unix_ms: ", 1000 * sequence,
                       " values: ", sequence * sequence));
      bytes_ += writer_.Add(parcel);
    }
  }

  // The batches that are lost. All others must be right.
  std::set<uint64_t> Lost(const std::string& bytes) const {
    const Range all[] = {{1, 9}};
    const Page page =
        ReadPage(bytes, writer_.info().batches, all, "h", 1 << 20);
    std::set<uint64_t> lost;
    for (const BatchSpan& gap : page.damaged) {
      EXPECT_LE(gap.first_unix_ms, 1000 * gap.first);
      EXPECT_GE(gap.last_unix_ms, 1000 * gap.last);
      for (uint64_t i = gap.first; i <= gap.last; ++i) lost.insert(i);
    }
    for (const auto& parcel : page.parcels) {
      const uint64_t sequence = parcel->batch.sequence();
      EXPECT_FALSE(lost.contains(sequence));
      EXPECT_THAT(parcel->batch.values(), ElementsAre(sequence * sequence));
      EXPECT_EQ(parcel->schema->host().name(),
                absl::StrCat((sequence + 2) / 3));
    }
    EXPECT_EQ(page.parcels.size() + lost.size(), 9);
    return lost;
  }

  // The batches whose own records overlap these bytes.
  std::set<uint64_t> Within(size_t begin, size_t end) const {
    std::set<uint64_t> sequences;
    size_t start = 0;
    for (const SpoolRecord& record : FindRecords(bytes_)) {
      if (record.header.type == RecordType::kBatch && start < end &&
          begin < record.end) {
        sequences.insert(record.header.sequence);
      }
      start = record.end;
    }
    return sequences;
  }

  SegmentWriter writer_{1};
  std::string bytes_;
};

TEST_F(Segments, LoseOnlyTheRecordWithADamagedByte) {
  for (size_t at = 0; at < bytes_.size(); ++at) {
    std::string flipped = bytes_;
    flipped[at] = static_cast<char>(flipped[at] ^ (1 << at % 8));
    ASSERT_EQ(Lost(flipped), Within(at, at + 1)) << at;
    ASSERT_THAT(Lost(std::string(bytes_).erase(at, 1)),
                testing::IsSubsetOf(Within(at - (at > 4 ? 4 : at), at + 1)))
        << at;
  }
}

TEST_F(Segments, KeepAllBeforeATear) {
  for (size_t size = 0; size <= bytes_.size(); ++size)
    ASSERT_EQ(Lost(bytes_.substr(0, size)), Within(size, SIZE_MAX)) << size;
}

TEST_F(Segments, AreNeverReadAsAnotherHosts) {
  const Range all[] = {{1, 9}};
  EXPECT_THAT(
      ReadPage(bytes_, writer_.info().batches, all, "clone", 1 << 20).parcels,
      IsEmpty());
}

TEST(Records, HaveTheDocumentedHeader) {
  std::string bytes;
  AppendRecord({.type = RecordType::kBatch,
                .schema = 0x0102,
                .run_id = 0x1122334455667788,
                .sequence = 5,
                .unix_ms = 0x0a0b},
               v1::Batch(), bytes);
  const std::string hex = absl::BytesToHexString(bytes);
  EXPECT_EQ(hex.substr(0, 16), "ff52535001020201");
  EXPECT_EQ(bytes[8], bytes.size() - 44);
  EXPECT_EQ(hex.substr(32, 48),
            "8877665544332211"
            "0500000000000000"
            "0b0a000000000000");
}

// What tests/fixtures/spool-v1 holds.
std::vector<Parcel> FixtureParcels() {
  const auto schema = [](int run, const std::string& more) {
    return Schema(absl::StrCat("run_id: ", run, R"( state_id: 99
        host {id: "fixture" name: "node-1" boot_id: "b" simulated: true
              interval {seconds: 10} labels {key: "rack" value: "r1"}}
        devices {id: "0000:3b:00.0" name: "efa_0" ports {number: 1}}
        layouts {scope: "port" names: ["tx_bytes", "rx_bytes"]}
        sets {port: 1})",
                               more));
  };
  const auto first = schema(11, "");
  const auto second = schema(11, " sets {tenant: 'äcme' job: 'train'}");
  const auto third = schema(22, "");
  const auto batch = [](int sequence, int second_of_day, const char* more) {
    return ParseProto<v1::Batch>(absl::StrCat(
        "sequence: ", sequence,
        " unix_ms: ", int64_t{1'767'225'600'000} + 1000 * second_of_day,
        " monotonic_us: ", 1'000'000 * second_of_day,
        " sets: 0 offsets_us: -3 ", more));
  };
  return {{first, batch(1, 10, "values: [0, 1]")},
          {first, batch(2, 20, "values: [18446744073709551615, 4294967296]")},
          {second, batch(3, 30, R"(sets: 1 offsets_us: 8 values: [5, 6, 7, 8]
          processes {process {pid: 42 command: "python"} counts {ah: 9}})")},
          {second,
           batch(4, 40, "values: [9, 10] farewell: FAREWELL_AGENT_STOPPING")},
          {third, batch(1, 50, "values: [11, 12]")},
          {third, batch(2, 60, "values: [13, 14]")}};
}

TEST(Fixture, OfVersion1OpensWhole) {
  const TempDir state;
  std::filesystem::copy(SourcePath("tests/fixtures/spool-v1"),
                        state.Path("spool"));
  const auto outbox = std::make_shared<Outbox>(
      std::vector<std::string>{"known:7410", "added:7410"}, 1 << 20, true);
  const auto spool = Must(Spool::Open({.state_dir = state.path(),
                                       .host_id = "fixture",
                                       .patience = absl::Minutes(2)},
                                      outbox));
  EXPECT_EQ(spool->state_id(), 99);
  EXPECT_EQ(outbox->CountOwed(0), 4);

  Recipient known;
  Recipient added;
  known.Drain(*outbox, 0);
  added.Drain(*outbox, 1);
  ASSERT_EQ(known.losses.size(), 1);
  EXPECT_EQ(known.losses[0].ShortDebugString(),
            "cause: CAUSE_SPOOL_FULL batches { run_id: 5 first: 7 last: 9 } "
            "first_unix_ms: 1767225000000 last_unix_ms: 1767225020000");
  EXPECT_THAT(added.losses, IsEmpty());
  EXPECT_EQ(added.stored.size(), 6);
  for (const Parcel& parcel : FixtureParcels()) {
    const Parcel& read =
        *added.stored.at({parcel.schema->run_id(), parcel.batch.sequence()});
    EXPECT_EQ(read.schema->DebugString(), parcel.schema->DebugString());
    EXPECT_EQ(read.batch.DebugString(), parcel.batch.DebugString());
  }
}

v1::ReportResponse Stored(const std::string& ranges) {
  return ParseProto<v1::ReportResponse>(ranges);
}

TEST(Accounts, BelieveAGreetingButForRunsThatMayBeForgotten) {
  Account account;
  account.Settle(Stored(R"(stored {run_id: 1 first: 1 last: 9}
      stored {run_id: 2 first: 1 last: 9} stored {run_id: 3 first: 1 last: 8})"));
  account.Lose(v1::Loss::CAUSE_REFUSED, {3, 9, 9});
  const uint64_t runs[] = {1, 2, 3};
  auto restored = Stored("stored {run_id: 2 first: 1 last: 4}");
  // A backup from before run 1's backlog had come.
  Account other = account;
  other.Restate(restored, runs);
  EXPECT_THAT(other.Owed({1, 1, 9}), ElementsAre(Range{1, 9}));

  for (uint64_t run = 100; restored.stored_size() < 256; ++run) {
    *restored.add_stored() = restored.stored(0);
    restored.mutable_stored()->rbegin()->set_run_id(run);
  }
  EXPECT_TRUE(account.Restate(restored, runs));
  EXPECT_THAT(account.Owed({1, 1, 9}), IsEmpty());
  EXPECT_THAT(account.Owed({2, 1, 9}), ElementsAre(Range{5, 9}));
  EXPECT_THAT(account.Owed({3, 1, 9}), ElementsAre(Range{1, 8}));
  EXPECT_FALSE(account.Restate(restored, runs));
}

TEST(Accounts, WithdrawALossThatWasStoredAndKeepOneThatGrew) {
  Account account;
  EXPECT_EQ(account.Lose(v1::Loss::CAUSE_SPOOL_FULL, {1, 1, 9}), 9);
  account.Settle(Stored("stored {run_id: 1 first: 1 last: 3}"));
  const v1::Loss told = account.losses().at(0);
  EXPECT_EQ(told.batches().first(), 4);
  EXPECT_EQ(account.Lose(v1::Loss::CAUSE_SPOOL_FULL, {1, 8, 12}), 3);
  account.Acknowledge(told);
  ASSERT_EQ(account.losses().size(), 1);
  EXPECT_EQ(account.losses()[0].batches().ShortDebugString(),
            "run_id: 1 first: 10 last: 12");
}

TEST(Accounts, BoundTheirLossesAndStillCoverTheTimeOfAll) {
  Account account;
  for (int run = 1; run <= 1000; ++run)
    account.Lose(v1::Loss::CAUSE_SPOOL_FULL,
                 {static_cast<uint64_t>(run), 1, 1, run, run});
  ASSERT_EQ(account.losses().size(), Account::kMaxLosses);
  const v1::Loss joined = account.losses()[0];
  EXPECT_FALSE(joined.has_batches());
  EXPECT_EQ(joined.first_unix_ms(), 1);
  EXPECT_EQ(joined.last_unix_ms() + 1, account.losses()[1].first_unix_ms());
  account.Acknowledge(joined);
  EXPECT_EQ(account.losses().size(), Account::kMaxLosses - 1);
}

}  // namespace
}  // namespace rdmascope
