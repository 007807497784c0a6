#include "aggregator/ingest/committer.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace rdmascope {
namespace {

// The least pause for a backlog that was sent back.
constexpr absl::Duration kRetryPause = absl::Seconds(1);

// How often to look whether sealing has made room.
constexpr std::chrono::milliseconds kRoomPoll(100);

// A sync costs as much CPU as some ten batches. So a large fleet's commits are
// this far apart, unless a full one is waiting.
constexpr std::chrono::microseconds kGatherAStream(20);
constexpr std::chrono::microseconds kLongestGather(50'000);
constexpr size_t kFullCommitBytes = size_t{256} << 10;

}  // namespace

Committer::Committer(Store& store, std::function<absl::Time()> clock,
                     QueueLimits limits)
    : store_(store),
      clock_(std::move(clock)),
      limits_(limits),
      thread_([this] { Run(); }) {}

Committer::~Committer() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Committer::Submit(Job job) {
  Delivery& delivery = job.delivery;
  decltype(delivery.batches) sent_back;  // To be freed without the lock.
  std::unique_lock lock(mutex_);
  if (delivery.backlog && !delivery.batches.empty() &&
      (backlog_.bytes >= limits_.backlog ||
       !store_.HasRoomForBacklog(clock_()))) {
    // Its losses still count.
    sent_back.Swap(&delivery.batches);
    job.bytes = 0;
    for (const v1::Loss& loss : delivery.losses)
      job.bytes += loss.ByteSizeLong();
    job.gives_way = job.wants_turn = false;
    delivery.outcome.set_backlog_pause_ms(
        absl::ToInt64Milliseconds(pacer_.TakeTurn(clock_(), kRetryPause)));
  }
  Queue& queue = job.gives_way ? backlog_ : live_;
  if (queue.bytes >= limits_.queued) {
    lock.unlock();
    return job.done(absl::UnavailableError(absl::StrCat(
                        "the aggregator is at its limit of ", limits_.queued,
                        " bytes of requests waiting to be stored")),
                    {});
  }
  queue.bytes += job.bytes;
  queue.jobs.push_back(std::move(job));
  if (queue.jobs.size() == 1 || HasFullCommit()) wake_.notify_one();
}

bool Committer::HasFullCommit() const {
  return !backlog_.jobs.empty() || live_.bytes >= kFullCommitBytes ||
         std::cmp_greater_equal(live_.jobs.size(),
                                store_.meters().streams.load());
}

// Those that can be sent back were let in while there was room, and do not wait
// for it: their hosts' live batches are behind them.
std::deque<Committer::Job> Committer::TakeSlice() {
  std::deque<Job> slice;
  if (backlog_.jobs.empty()) return slice;
  const absl::Time now = clock_();
  // If the store has failed, no room will come, and all must be told.
  const bool room = stopping_ || store_.HasRoomForBacklog(now) ||
                    !store_.Status(now).failure.ok();
  size_t bytes = 0;
  for (auto job = backlog_.jobs.begin();
       job != backlog_.jobs.end() && bytes < limits_.slice;) {
    if (room || job->delivery.backlog) {
      bytes += job->bytes;
      slice.push_back(std::move(*job));
      job = backlog_.jobs.erase(job);
    } else {
      ++job;
    }
  }
  return slice;
}

void Committer::Run() {
  std::chrono::steady_clock::time_point last_commit;
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [this] {
      return stopping_ || !live_.jobs.empty() || !backlog_.jobs.empty();
    });
    if (live_.jobs.empty() && backlog_.jobs.empty()) return;
    const auto gather = std::min<std::chrono::microseconds>(
        kLongestGather, kGatherAStream * store_.meters().streams.load());
    wake_.wait_until(lock, last_commit + gather,
                     [this] { return stopping_ || HasFullCommit(); });
    last_commit = std::chrono::steady_clock::now();
    std::deque<Job> live = std::exchange(live_.jobs, {});
    std::deque<Job> slice = TakeSlice();
    if (live.empty() && slice.empty()) {
      wake_.wait_for(lock, kRoomPoll);
      continue;
    }
    lock.unlock();
    Commit(std::move(live), live_);
    Commit(std::move(slice), backlog_);
    lock.lock();
  }
}

void Committer::Commit(std::deque<Job> jobs, Queue& from) {
  if (jobs.empty()) return;
  std::vector<Delivery> deliveries;
  deliveries.reserve(jobs.size());
  for (Job& job : jobs) deliveries.push_back(std::move(job.delivery));
  const absl::Time start = clock_();
  const absl::Status status = store_.Commit(deliveries, start);
  const absl::Time now = clock_();
  store_.meters().NoteCommit(absl::ToInt64Microseconds(now - start));
  {
    const std::lock_guard lock(mutex_);
    if (&from == &backlog_) pacer_.NoteCommit(jobs.size(), now - start);
    for (size_t i = 0; i < jobs.size(); ++i) {
      from.bytes -= jobs[i].bytes;
      if (!jobs[i].wants_turn || !status.ok()) continue;
      deliveries[i].outcome.set_backlog_pause_ms(
          absl::ToInt64Milliseconds(pacer_.TakeTurn(now)));
    }
  }
  for (size_t i = 0; i < jobs.size(); ++i) {
    jobs[i].done(status.ok() ? deliveries[i].status : status,
                 std::move(deliveries[i].outcome));
  }
}

}  // namespace rdmascope
