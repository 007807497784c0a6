// The spool on a real disk, and on one that fails.

#include "agent/spool/spool.h"

#include <sys/stat.h>

#include <atomic>
#include <filesystem>
#include <random>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/agent/spool/recipient.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"
#include "tests/support/temp_dir.h"

namespace rdmascope {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::IsEmpty;

class FaultyDisk : public Disk {
 public:
  absl::Status Append(const std::string& path, uint64_t size,
                      absl::string_view bytes) override {
    while (hangs) absl::SleepFor(absl::Milliseconds(1));
    if (write_error != 0) return absl::ErrnoToStatus(write_error, "write");
    return Disk::Append(path, size, bytes);
  }
  absl::StatusOr<std::string> Read(const std::string& path) override {
    if (unreadable && absl::EndsWith(path, "0001.segment"))
      return absl::ErrnoToStatus(EIO, "read");
    return Disk::Read(path);
  }
  absl::Status Sync(const std::string& path) override {
    segment_syncs += absl::EndsWith(path, ".segment");
    return absl::OkStatus();
  }
  absl::StatusOr<Space> SpaceAt(const std::string& /*path*/) override {
    return Space{uint64_t{100} << 30, free};
  }

  std::atomic<bool> hangs = false;
  std::atomic<bool> unreadable = false;
  std::atomic<int> write_error = 0;
  std::atomic<int> segment_syncs = 0;
  std::atomic<uint64_t> free = uint64_t{50} << 30;
};

// Some 1,000 bytes that do not compress.
std::vector<uint64_t> ValuesOf(BatchName name) {
  std::mt19937_64 random(name.first << 32 | name.second);
  std::vector<uint64_t> values(100);
  for (uint64_t& value : values) value = random();
  return values;
}

class Spools : public testing::Test {
 protected:
  ~Spools() override { Stop(); }

  // Starts the next run.
  void Start() {
    Stop();
    outbox_ = std::make_shared<Outbox>(addresses_, memory_bytes_, true);
    options_.disk = disk_ = next_disk_;
    spool_ = Must(Spool::Open(options_, outbox_));
    next_disk_ = std::make_shared<FaultyDisk>();
    schema_ = std::make_shared<v1::Schema>(ParseProto<v1::Schema>(absl::StrCat(
        "run_id: ", ++run_, " host {id: '", options_.host_id, "'}")));
    sequence_ = 0;
  }
  void Stop() {
    spool_.reset();
    options_.disk = disk_ = nullptr;
  }

  void Add(int count) {
    while (count-- > 0) {
      Parcel parcel = {schema_};
      parcel.batch.set_sequence(++sequence_);
      parcel.batch.set_unix_ms(now_ms_ += 10'000);
      const std::vector<uint64_t> values = ValuesOf({run_, sequence_});
      parcel.batch.mutable_values()->Add(values.begin(), values.end());
      made_[{run_, sequence_}] = now_ms_;
      outbox_->Add(std::move(parcel));
    }
  }
  void Write(int count) {
    while (count-- > 0) {
      Add(1);
      while (outbox_->NextToWrite() != nullptr) {
        ASSERT_EQ(Problem(), "");
        std::this_thread::yield();
      }
    }
  }

  // Each batch was stored with its values, or else told as lost with its time.
  void ExpectAccounted(const Recipient& recipient) const {
    for (const auto& [name, unix_ms] : made_) {
      const auto stored = recipient.stored.find(name);
      ASSERT_NE(stored != recipient.stored.end(), recipient.lost.contains(name))
          << name.first << " " << name.second;
      if (stored != recipient.stored.end()) {
        ASSERT_THAT(stored->second->batch.values(),
                    testing::ElementsAreArray(ValuesOf(name)));
      }
    }
    for (const v1::Loss& loss : recipient.losses) {
      const v1::SequenceRange& range = loss.batches();
      EXPECT_LE(loss.first_unix_ms(),
                made_.at({range.run_id(), range.first()}));
      EXPECT_GE(loss.last_unix_ms(), made_.at({range.run_id(), range.last()}));
    }
  }

  std::string Problem() const {
    const v1::SourceStatus status = spool_->Status();
    EXPECT_EQ(status.source(), "spool");
    EXPECT_EQ(status.state() == v1::SOURCE_STATE_WORKING,
              status.problems().empty());
    return status.problems().empty() ? "" : status.problems(0).cause();
  }
  bool Reports(const std::string& text) const {
    return Eventually([&] {
      return text.empty() ? Problem().empty()
                          : absl::StrContains(Problem(), text);
    });
  }

  // By name.
  std::map<std::string, std::string> Files(const std::string& folder) const {
    std::map<std::string, std::string> files;
    for (const auto& file : fs::directory_iterator(state_.Path(folder)))
      files[file.path().filename()] = FileContent(file.path());
    return files;
  }
  std::string Segment(int number) const {
    return SegmentPath(state_.Path("spool"), number);
  }

  TempDir state_;
  std::vector<std::string> addresses_ = {"a:1"};
  size_t memory_bytes_ = 20'000;
  SpoolOptions options_ = {.state_dir = state_.path(),
                           .host_id = "h",
                           .machine_id = "m",
                           .sync_delay = absl::Milliseconds(20),
                           .patience = absl::Minutes(2)};
  std::shared_ptr<FaultyDisk> next_disk_ = std::make_shared<FaultyDisk>();
  std::shared_ptr<FaultyDisk> disk_;
  std::shared_ptr<Outbox> outbox_;
  std::unique_ptr<Spool> spool_;
  std::shared_ptr<const v1::Schema> schema_;
  uint64_t run_ = 0;
  uint64_t sequence_ = 0;
  int64_t now_ms_ = 0;
  std::map<BatchName, int64_t> made_;
  Recipient a_;
  Recipient b_;
};

TEST_F(Spools, CarrySeveralRunsToAggregatorsThatComeAtTheirOwnTimes) {
  Start();
  const uint64_t state_id = spool_->state_id();
  EXPECT_NE(state_id, 0);
  Write(1200);
  Start();
  Write(40);
  a_.Drain(*outbox_);
  addresses_.emplace_back("added:1");
  Start();
  Write(40);
  EXPECT_EQ(outbox_->CountOwed(0), 40);
  b_.Drain(*outbox_, 1);
  a_.Drain(*outbox_, 0);
  for (const Recipient* recipient : {&a_, &b_}) {
    EXPECT_EQ(recipient->stored.size(), 1280);
    ExpectAccounted(*recipient);
  }
  EXPECT_EQ(spool_->state_id(), state_id);

  Recipient wiped;
  wiped.Drain(*outbox_, 0);
  EXPECT_EQ(wiped.stored.size(), 1280);
}

TEST_F(Spools, DropTheOldestAndTellOnlyWhoLackedThemEvenAfterARestart) {
  options_.max_bytes = 1 << 20;
  addresses_.emplace_back("b:1");
  Start();
  for (int i = 0; i < 5; ++i) {
    Write(100);
    a_.Drain(*outbox_, 0);
  }
  options_.max_bytes = 200 << 10;
  Start();
  Write(100);
  Start();
  Write(1);
  size_t bytes = 0;
  for (const auto& [name, content] : Files("spool")) bytes += content.size();
  EXPECT_LE(bytes, options_.max_bytes);

  a_.Drain(*outbox_, 0);
  b_.Drain(*outbox_, 1);
  ExpectAccounted(a_);
  ExpectAccounted(b_);
  EXPECT_THAT(a_.losses, IsEmpty());
  ASSERT_EQ(b_.losses.size(), 1);
  EXPECT_EQ(b_.losses[0].cause(), v1::Loss::CAUSE_SPOOL_FULL);
  EXPECT_EQ(b_.losses[0].batches().first(), 1);
  EXPECT_GT(b_.stored.size(), 110);

  Start();
  EXPECT_FALSE(outbox_->HasUntoldLosses(1));
}

TEST_F(Spools, CountWhatTheyDropWhileItIsStillInMemory) {
  options_.max_bytes = SpoolOptions::kLeastBytes;
  memory_bytes_ = 1 << 20;
  Start();
  Write(100);
  Start();
  a_.Drain(*outbox_);
  EXPECT_TRUE(a_.lost.contains({1, 1}));
  ExpectAccounted(a_);
}

TEST_F(Spools, KeepDeliveredBatchesForADay) {
  Start();
  Write(1);
  a_.Drain(*outbox_);
  Start();
  Write(1);
  EXPECT_TRUE(fs::exists(Segment(1)));
  now_ms_ += 25 * 3600 * 1000;
  Start();
  Write(1);
  EXPECT_FALSE(fs::exists(Segment(1)));
  EXPECT_TRUE(fs::exists(Segment(2)));
}

TEST_F(Spools, LoseOnlyWhatIsDamaged) {
  for (int run = 1; run <= 5; ++run) {
    Start();
    Write(10);
  }
  Stop();
  std::string middle = FileContent(Segment(1));
  middle[middle.size() / 2] ^= 1;
  state_.Write("spool/0000000001.segment", middle);
  fs::resize_file(Segment(2), fs::file_size(Segment(2)) - 1);
  fs::remove(Segment(3));
  fs::resize_file(Segment(4), size_t{1} << 30);
  state_.Write("spool/index",
               FileContent(state_.Path("spool/index")).substr(9));
  state_.Write("spool/notes.txt", "junk");
  state_.Write("spool/index.new", "junk");
  state_.Write("spool/0000000000.segment", "");
  state_.Write("spool/0000000006.segment/folder", "junk");
  state_.Write("spool/18446744073709551615.segment", "junk");
  mkfifo(Segment(7).c_str(), 0600);
  state_.Write("spool/0000000020.segment", "junk");

  Start();
  Write(10);
  a_.Drain(*outbox_);
  ExpectAccounted(a_);
  EXPECT_EQ(a_.lost.size(), 1 + 1 + 10);
  for (const v1::Loss& loss : a_.losses)
    EXPECT_EQ(loss.cause(), v1::Loss::CAUSE_SPOOL_DAMAGED);
  EXPECT_LT(fs::file_size(Segment(4)), 20'000);
  EXPECT_EQ(FileContent(state_.Path("spool/notes.txt")), "junk");
}

TEST_F(Spools, LoseNothingWithTheirIndex) {
  for (const char* junk : {"", "junk"}) {
    Start();
    Write(10);
    a_.Drain(*outbox_);
    Write(10);
    Stop();
    state_.Write("spool/index", junk);
  }
  Start();
  a_.Drain(*outbox_);
  EXPECT_EQ(a_.stored.size(), 40);
}

TEST_F(Spools, SyncOnlyWhatAnAggregatorLacks) {
  options_.sync_delay = absl::Hours(1);
  Start();
  Write(50);
  EXPECT_EQ(disk_->segment_syncs, 0);

  options_.sync_delay = absl::Milliseconds(20);
  Start();
  outbox_->Settle(0, ParseProto<v1::ReportResponse>(
                         "stored {run_id: 2 first: 1 last: 30}"));
  for (int i = 0; i < 30; ++i) {
    Write(1);
    absl::SleepFor(absl::Milliseconds(2));
  }
  EXPECT_EQ(disk_->segment_syncs, 0);
  Write(1);
  EXPECT_TRUE(Eventually([&] { return disk_->segment_syncs == 1; }));
}

TEST_F(Spools, SyncWhatAKilledAgentLeft) {
  Start();
  Write(5);
  Stop();
  fs::remove(state_.Path("spool/index"));
  Start();
  EXPECT_EQ(disk_->segment_syncs, 1);
}

TEST_F(Spools, ReportAFailingDiskAndRecover) {
  Start();
  Write(30);
  next_disk_->write_error = EROFS;
  Start();
  Add(5);
  ASSERT_TRUE(Reports("Read-only file system"));
  a_.Drain(*outbox_);
  EXPECT_EQ(a_.stored.size(), 35);

  disk_->write_error = ENOSPC;
  Add(50);
  ASSERT_TRUE(Reports("No space left"));
  disk_->write_error = 0;
  ASSERT_TRUE(Reports(""));
  Start();
  a_.Drain(*outbox_);
  ExpectAccounted(a_);
  EXPECT_GT(a_.stored.size(), 35 + 15);
  EXPECT_THAT(a_.lost, testing::Not(IsEmpty()));
}

TEST_F(Spools, LeaveTheLastOfADiskToTheHost) {
  Start();
  Write(10);
  a_.Drain(*outbox_);
  Start();
  Write(10);
  disk_->free = 500 << 20;
  Add(10);
  ASSERT_TRUE(Reports("its last 1024 MiB are left to the host"));
  EXPECT_FALSE(fs::exists(Segment(1)));
  EXPECT_LE(fs::file_size(Segment(2)), 12 << 10);
  disk_->free = uint64_t{2} << 30;
  ASSERT_TRUE(Reports(""));
  Start();
  a_.Drain(*outbox_);
  EXPECT_EQ(a_.stored.size(), 30);
}

TEST_F(Spools, AreNotHeldUpByAHungDisk) {
  options_.patience = absl::Milliseconds(50);
  Start();
  ASSERT_TRUE(Eventually([&] { return spool_->state_id() != 0; }));
  const std::shared_ptr<FaultyDisk> disk = disk_;
  const auto hang = [&] {
    disk->hangs = true;
    Add(3);
    ASSERT_TRUE(Reports("does not answer"));
  };
  hang();
  a_.Drain(*outbox_);
  EXPECT_EQ(a_.stored.size(), 3);
  disk->hangs = false;
  EXPECT_TRUE(Reports(""));
  hang();
  Stop();
  disk->hangs = false;
  EXPECT_TRUE(Eventually([&] { return disk.use_count() == 1; }));
}

TEST_F(Spools, WaitForASegmentThatCannotBeReadAndSendTheOthers) {
  for (int run = 1; run <= 2; ++run) {
    Start();
    Write(10);
  }
  next_disk_->unreadable = true;
  Start();
  std::thread link([&] { a_.Drain(*outbox_); });
  EXPECT_TRUE(Reports("Input/output error"));
  EXPECT_TRUE(Eventually([&] { return outbox_->CountOwed(0) == 10; }));
  disk_->unreadable = false;
  link.join();
  EXPECT_EQ(a_.stored.size(), 20);
  EXPECT_TRUE(Reports(""));
}

TEST_F(Spools, StartAgainInAFolderThatIsWipedUnderThem) {
  Start();
  Write(50);
  ASSERT_TRUE(Eventually([&] {
    std::error_code busy;
    fs::remove_all(state_.path(), busy);
    return !busy;
  }));
  Add(1);
  ASSERT_TRUE(Eventually([&] { return outbox_->NextToWrite() == nullptr; }));
  Start();
  a_.Drain(*outbox_);
  ExpectAccounted(a_);
  EXPECT_EQ(a_.lost.size(), 50);
}

TEST_F(Spools, RefuseASecondAgent) {
  Start();
  options_.disk = nullptr;
  EXPECT_THAT(
      Spool::Open(options_, std::make_shared<Outbox>(addresses_, 1, true))
          .status(),
      IsError(absl::StatusCode::kAborted,
              "another agent is using --state_dir=" + state_.path()));
}

TEST_F(Spools, OfALaterVersionAreSetAsideUntouched) {
  Start();
  Write(5);
  a_.Drain(*outbox_);
  Write(2);
  Stop();
  std::string later;
  AppendRecord({.version = 2, .type = RecordType::kIndex},
               *DecodeIndex(FileContent(state_.Path("spool/index"))), later);
  state_.Write("spool/index", later);
  state_.Write("spool/0000000009.segment", "of a kind that is yet to come");
  const auto before = Files("spool");

  Start();
  Write(3);
  a_.Drain(*outbox_);
  ExpectAccounted(a_);
  EXPECT_THAT(a_.lost, ElementsAre(BatchName(1, 6), BatchName(1, 7)));
  EXPECT_EQ(a_.losses.at(0).cause(), v1::Loss::CAUSE_SPOOL_SET_ASIDE);

  Stop();
  fs::remove_all(state_.Path("spool"));
  state_.Write("spool/index", later.substr(0, 44));
  Start();
  a_.Drain(*outbox_);
  EXPECT_GT(a_.losses.at(1).first_unix_ms(), 0);
  EXPECT_EQ(Files("spool.v2"), before);
  EXPECT_EQ(Files("spool.v2-2").size(), 1);
}

TEST_F(Spools, OfAParentAreNotSentByItsClone) {
  Start();
  for (std::string* id : {&options_.host_id, &options_.machine_id}) {
    Write(5);
    const uint64_t parents = spool_->state_id();
    *id += "-clone";
    Start();
    EXPECT_EQ(outbox_->CountOwed(0), 0);
    EXPECT_NE(spool_->state_id(), parents);
    EXPECT_EQ(Files("spool.foreign").size(), 2);
  }
  // An agent that may no longer read the machine's id is still the same.
  Write(5);
  options_.machine_id = "";
  Start();
  EXPECT_EQ(outbox_->CountOwed(0), 5);
}

}  // namespace
}  // namespace rdmascope
