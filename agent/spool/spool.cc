#include "agent/spool/spool.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/sources/os/threads.h"
#include "agent/spool/disk.h"
#include "agent/spool/outbox.h"
#include "agent/spool/recovery.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {
namespace {

using Clock = Outbox::Clock;

constexpr char kSourceName[] = "spool";

constexpr uint64_t kBlockBytes = 4096;
constexpr uint64_t kMaxSegmentBytes = uint64_t{1} << 20;
// Bounds the index of an agent that keeps restarting.
constexpr size_t kMaxShortSegments = 4096;
constexpr size_t kPageBytes = size_t{512} << 10;
// For an aggregator that is added, or restored from a backup.
constexpr int64_t kKeepDeliveredMs = int64_t{24} * 3600 * 1000;

// What the spool leaves to the host.
uint64_t ReserveOf(const Disk::Space& space) {
  return std::min(space.total / 20, uint64_t{1} << 30);
}

uint64_t InBlocks(uint64_t bytes) {
  return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

}  // namespace

class Spool::Keeper {
 public:
  Keeper(SpoolOptions options, std::shared_ptr<Outbox> outbox)
      : options_(std::move(options)),
        folder_(options_.state_dir + "/spool"),
        segment_bytes_(
            std::clamp(options_.max_bytes / 16, kBlockBytes, kMaxSegmentBytes)),
        delay_(absl::ToChronoNanoseconds(options_.sync_delay)),
        patience_(absl::ToChronoNanoseconds(options_.patience)),
        disk_(options_.disk ? options_.disk : std::make_shared<Disk>()),
        outbox_(std::move(outbox)) {}

  void Run() {
    // Past a limit on the size of files, a write then fails like any other.
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);

    for (bool last = false; !last;) {
      last = stopping_;
      NoteProgress();
      if (last || Clock::now() >= write_at_) TryWriting(last);
      if (!last) SupplyPages();
      Publish(last);
      if (!last) outbox_->WaitForDiskWork(NextDeadline());
    }
  }

  // The outcome of the first try, or OK if that is taking long.
  absl::Status AwaitOpening() {
    std::unique_lock lock(mutex_);
    published_.wait_for(lock, patience_, [&] { return opened_; });
    return problem_;
  }

  // False if the disk keeps the thread.
  bool Stop() {
    stopping_ = true;
    outbox_->WakeSpool();
    std::unique_lock lock(mutex_);
    return published_.wait_for(lock, IsHung() ? Clock::duration() : patience_,
                               [&] { return stopped_; });
  }

  uint64_t state_id() const { return saved_state_id_; }

  absl::Status Problem() const {
    const std::lock_guard lock(mutex_);
    if (!IsHung()) return problem_;
    return absl::UnavailableError(
        absl::StrCat("the disk of ", folder_, " does not answer"));
  }

 private:
  struct Unsynced {
    BatchSpan batch;
    Clock::time_point written;
  };

  // Needs mutex_ held.
  bool IsHung() const {
    return busy_since_ && Clock::now() - *busy_since_ >= patience_;
  }

  void NoteProgress() {
    const std::lock_guard lock(mutex_);
    busy_since_ = Clock::now();
  }

  void Publish(bool stopped) {
    const std::lock_guard lock(mutex_);
    problem_ = write_status_;
    if (!unreadable_.empty()) problem_.Update(read_status_);
    busy_since_.reset();
    opened_ = true;
    stopped_ = stopped;
    published_.notify_all();
  }

  Clock::time_point NextDeadline() const {
    if (!write_status_.ok()) return write_at_;
    if (!unsynced_.empty()) return unsynced_.front().written + delay_;
    const bool pending = !unreadable_.empty() || outbox_->HasNews();
    return Clock::now() + (pending ? delay_ : std::chrono::hours(1));
  }

  void TryWriting(bool last) {
    // After a failure, the folder may be gone.
    write_status_ =
        recovered_ && write_status_.ok() ? absl::OkStatus() : Open();
    if (write_status_.ok()) {
      write_status_ = WriteBatches();
      if (!write_status_.ok()) writer_.reset();
      write_status_.Update(SyncIfDue(last));
      write_status_.Update(SaveIndexIfDue(last));
    }
    if (!write_status_.ok()) write_at_ = Clock::now() + delay_;
  }

  absl::Status Open() {
    RETURN_IF_ERROR(disk_->MakeFolder(folder_));
    RETURN_IF_ERROR(disk_->Lock(folder_ + ".lock"));
    if (recovered_) return absl::OkStatus();
    ASSIGN_OR_RETURN(
        const Recovered found,
        RecoverSpool(*disk_, folder_, {options_.host_id, options_.machine_id}));
    recovered_ = index_is_stale_ = true;
    saved_state_id_ = state_id_ = found.state_id;
    if (state_id_ == 0) {
      std::random_device entropy;
      state_id_ = std::uniform_int_distribution<uint64_t>(1)(entropy);
    }
    if (!found.segments.empty()) last_number_ = found.segments.back().number;
    outbox_->Adopt(found);
    return absl::OkStatus();
  }

  absl::Status WriteBatches() {
    while (const auto parcel = outbox_->NextToWrite()) {
      if (!writer_ || !writer_->Continues(*parcel) ||
          writer_->info().bytes >= segment_bytes_) {
        RETURN_IF_ERROR(Sync());
        writer_.emplace(++last_number_);
      }
      const uint64_t size = writer_->info().bytes;
      const std::string bytes = writer_->Add(*parcel);
      if (InBlocks(size + bytes.size()) > InBlocks(size)) {
        RETURN_IF_ERROR(MakeRoom(InBlocks(size + bytes.size()) - InBlocks(size),
                                 parcel->batch.unix_ms()));
      }
      const std::string path = SegmentPath(folder_, last_number_);
      RETURN_IF_ERROR(disk_->Append(path, size, bytes));
      index_is_stale_ |= size == 0;
      unsynced_path_ = path;
      unsynced_.push_back({BatchSpan::Of(*parcel), Clock::now()});
      outbox_->Written(*parcel, writer_->info());
      NoteProgress();
    }
    return absl::OkStatus();
  }

  // Drops the oldest segments to keep within the spool's size. A full disk gets
  // back only those that are delivered, as something else is filling it.
  absl::Status MakeRoom(uint64_t bytes, int64_t unix_ms) {
    const std::vector<SegmentInfo> segments = outbox_->segments();
    uint64_t used = bytes + InBlocks(index_bytes_);
    for (const SegmentInfo& segment : segments) used += InBlocks(segment.bytes);
    size_t count = segments.size();
    const size_t max_count =
        kMaxShortSegments + options_.max_bytes / segment_bytes_;

    ASSIGN_OR_RETURN(Disk::Space space, disk_->SpaceAt(folder_));
    const auto disk_is_full = [&] {
      return space.total > 0 && space.free < ReserveOf(space) + bytes;
    };
    for (const SegmentInfo& oldest : segments) {
      if (oldest.number == last_number_) break;
      const bool spare = !oldest.batches.empty() &&
                         outbox_->Delivered(oldest.batches) &&
                         (disk_is_full() || oldest.batches.last_unix_ms <
                                                unix_ms - kKeepDeliveredMs);
      if (!spare && used <= options_.max_bytes && count <= max_count) break;
      RETURN_IF_ERROR(disk_->Remove(SegmentPath(folder_, oldest.number)));
      outbox_->DropSegment();
      unreadable_.erase(oldest.number);
      index_is_stale_ = true;
      used -= InBlocks(oldest.bytes);
      space.free += InBlocks(oldest.bytes);
      --count;
      NoteProgress();
    }
    if (!disk_is_full()) return absl::OkStatus();
    return absl::ResourceExhaustedError(
        absl::StrCat("the disk of ", folder_, " is nearly full, and its last ",
                     ReserveOf(space) >> 20, " MiB are left to the host"));
  }

  // What the aggregators have in time needs no sync.
  absl::Status SyncIfDue(bool last) {
    while (!unsynced_.empty() && outbox_->Delivered(unsynced_.front().batch))
      unsynced_.pop_front();
    const bool due = !unsynced_.empty() &&
                     Clock::now() >= unsynced_.front().written + delay_;
    return due || last ? Sync() : absl::OkStatus();
  }

  // Another try after a failure would prove nothing. Checksums tell what was
  // lost. The folder is synced with the index, which follows each new segment.
  absl::Status Sync() {
    unsynced_.clear();
    if (unsynced_path_.empty()) return absl::OkStatus();
    return disk_->Sync(std::exchange(unsynced_path_, ""));
  }

  absl::Status SaveIndexIfDue(bool last) {
    if (Clock::now() >= news_at_ && outbox_->HasNews()) {
      news_at_ = Clock::now() + delay_;
      index_is_stale_ = true;
    }
    if (!index_is_stale_ && !last) return absl::OkStatus();
    spool::v1::Index index;
    index.set_state_id(state_id_);
    index.set_host_id(options_.host_id);
    index.set_machine_id(options_.machine_id);
    outbox_->Save(index);
    const std::string bytes = EncodeIndex(index);
    const std::string draft = IndexPath(folder_) + ".new";
    RETURN_IF_ERROR(disk_->Remove(draft));
    RETURN_IF_ERROR(disk_->Append(draft, 0, bytes));
    RETURN_IF_ERROR(disk_->Sync(draft));
    RETURN_IF_ERROR(disk_->Rename(draft, IndexPath(folder_)));
    RETURN_IF_ERROR(disk_->Sync(folder_));
    index_bytes_ = bytes.size();
    index_is_stale_ = false;
    saved_state_id_ = state_id_;
    return absl::OkStatus();
  }

  void SupplyPages() {
    for (const Outbox::Want& want : outbox_->Wants()) {
      const uint64_t number = want.segment.number;
      const auto failed = unreadable_.find(number);
      if (failed != unreadable_.end() && Clock::now() < failed->second)
        continue;
      const absl::StatusOr<std::string> bytes =
          disk_->Read(SegmentPath(folder_, number));
      if (bytes.ok()) {
        unreadable_.erase(number);
        outbox_->Supply(want,
                        ReadPage(*bytes, want.segment.batches, want.batches,
                                 options_.host_id, kPageBytes));
      } else {
        read_status_ = bytes.status();
        unreadable_[number] = Clock::now() + delay_;
        outbox_->Supply(want, std::nullopt);
      }
    }
  }

  const SpoolOptions options_;
  const std::string folder_;
  const uint64_t segment_bytes_;
  const Clock::duration delay_;
  const Clock::duration patience_;
  const std::shared_ptr<Disk> disk_;
  const std::shared_ptr<Outbox> outbox_;

  // The thread's own.
  bool recovered_ = false;
  uint64_t state_id_ = 0;
  uint64_t last_number_ = 0;
  std::optional<SegmentWriter> writer_;
  std::string unsynced_path_;
  std::deque<Unsynced> unsynced_;
  bool index_is_stale_ = false;
  uint64_t index_bytes_ = 0;
  absl::Status write_status_;
  absl::Status read_status_;
  // When to try again: to write, to save news, and to read each segment.
  Clock::time_point write_at_;
  Clock::time_point news_at_;
  std::map<uint64_t, Clock::time_point> unreadable_;

  std::atomic<bool> stopping_ = false;
  std::atomic<uint64_t> saved_state_id_ = 0;

  mutable std::mutex mutex_;  // Guards all below.
  std::condition_variable published_;
  absl::Status problem_;
  std::optional<Clock::time_point> busy_since_;
  bool opened_ = false;
  bool stopped_ = false;
};

absl::StatusOr<std::unique_ptr<Spool>> Spool::Open(
    SpoolOptions options, std::shared_ptr<Outbox> outbox) {
  auto keeper = std::make_shared<Keeper>(std::move(options), std::move(outbox));
  ASSIGN_OR_RETURN(std::thread thread,
                   StartThread(kSourceName, [keeper] { keeper->Run(); }));
  std::unique_ptr<Spool> spool(new Spool(keeper, std::move(thread)));
  if (absl::Status first = keeper->AwaitOpening(); absl::IsAborted(first))
    return first;
  return spool;
}

Spool::Spool(std::shared_ptr<Keeper> keeper, std::thread thread)
    : keeper_(std::move(keeper)), thread_(std::move(thread)) {}

Spool::~Spool() {
  if (keeper_->Stop()) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

uint64_t Spool::state_id() const { return keeper_->state_id(); }

v1::SourceStatus Spool::Status() const {
  v1::SourceStatus status;
  status.set_source(kSourceName);
  status.set_state(v1::SOURCE_STATE_WORKING);
  if (const absl::Status trouble = keeper_->Problem(); !trouble.ok()) {
    status.set_state(v1::SOURCE_STATE_DEGRADED);
    v1::Problem& problem = *status.add_problems();
    // No reading has this scope, and so none counts as lost.
    problem.set_scope(kSourceName);
    problem.set_cause(CleanName(absl::StrCat(
        trouble.message(), "; batches wait in memory until it recovers")));
  }
  return status;
}

}  // namespace rdmascope
