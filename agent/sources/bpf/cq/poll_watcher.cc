#include "agent/sources/bpf/cq/poll_watcher.h"

#include <ctime>
#include <utility>

#include "agent/sources/os/threads.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

absl::Duration ThreadCpuTime() {
  timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return absl::DurationFromTimespec(time);
}

}  // namespace

absl::StatusOr<std::unique_ptr<PollWatcher>> PollWatcher::Start(
    const BpfObject& object, const ProbeGroup& probes, double cpu_share,
    Clock clock) {
  std::unique_ptr<PollWatcher> watcher(
      new PollWatcher(probes, cpu_share, std::move(clock)));
  ASSIGN_OR_RETURN(watcher->activities_, object.Map("activities"));
  ASSIGN_OR_RETURN(watcher->watching_, object.Map(".bss"));
  RETURN_IF_ERROR(watcher->Begin());
  ASSIGN_OR_RETURN(
      watcher->thread_,
      StartThread("cq-budget", [self = watcher.get()] { self->Run(); }));
  return watcher;
}

PollWatcher::PollWatcher(const ProbeGroup& probes, double cpu_share,
                         Clock clock)
    : probes_(probes),
      clock_(std::move(clock)),
      budget_(cpu_share),
      timer_(probes) {}

PollWatcher::~PollWatcher() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  stop_.notify_all();
  if (thread_.joinable()) thread_.join();
}

absl::StatusOr<std::optional<PollWatcher::Watch>> PollWatcher::Read() {
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(std::exchange(failure_, {}));
  std::optional<Watch> watch = watch_;
  if (!watch) return watch;
  if (!watch->ended) watch->time = clock_();
  RETURN_IF_ERROR(CopyCounts(*watch));
  for (const auto& [name, activity] : watch->cqs) {
    if (activity.freed != 0) RETURN_IF_ERROR(activities_.Erase(name));
  }
  if (watch->ended) watch_.reset();
  return watch;
}

void PollWatcher::Run() {
  std::unique_lock lock(mutex_);
  while (!stop_.wait_for(
      lock, absl::ToChronoNanoseconds(budget_.NextCheck() - clock_()),
      [&] { return stopping_; })) {
    failure_.Update(Step());
    // Probes whose cost is not known must not stay.
    if (!links_.empty() && !(budget_.may_watch() && failure_.ok())) End();
  }
}

absl::Status PollWatcher::Step() {
  const absl::Duration now = clock_();
  const absl::StatusOr<probe_counts> counts = probes_.Counts();
  const uint64_t runs = counts.ok() ? counts->runs : charged_runs_;
  budget_.Charge(timer_.Step(runs - std::exchange(charged_runs_, runs), now),
                 now);
  RETURN_IF_ERROR(counts.status());
  if (budget_.may_watch() && !watch_ && failure_.ok()) return Begin();
  return absl::OkStatus();
}

absl::Status PollWatcher::Begin() {
  const absl::Duration cpu_before = ThreadCpuTime();
  Watch last;
  RETURN_IF_ERROR(CopyCounts(last));
  for (const auto& [name, activity] : last.cqs) {
    RETURN_IF_ERROR(activities_.Erase(name));
  }
  ASSIGN_OR_RETURN(std::vector<BpfLink> links, probes_.Attach());
  RETURN_IF_ERROR(watching_.Set(uint32_t{0}, uint32_t{1}));
  watch_ = Watch{.start = clock_()};
  budget_.BeginWatch(watch_->start);
  links_ = std::move(links);
  attach_cost_ = ThreadCpuTime() - cpu_before;
  return absl::OkStatus();
}

void PollWatcher::End() {
  const absl::Duration cpu_before = ThreadCpuTime();
  failure_.Update(watching_.Set(uint32_t{0}, uint32_t{0}));
  if (watch_) {
    watch_->time = clock_();
    watch_->ended = true;
  }
  links_.clear();
  timer_.Pause();
  // Patching the kernel's code is part of what sampling costs.
  budget_.Charge(attach_cost_ + ThreadCpuTime() - cpu_before, clock_());
}

absl::Status PollWatcher::CopyCounts(Watch& watch) const {
  return activities_.ForEach<cq_name, cq_activity>(
      [&](const cq_name& name, const cq_activity& activity) {
        watch.cqs.emplace_back(name, activity);
      });
}

}  // namespace rdmascope
