#include "aggregator/query/threads.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <system_error>
#include <thread>
#include <vector>

#include "absl/time/time.h"
#include "aggregator/query/budget.h"

namespace rdmascope {
namespace {

constexpr absl::Duration kHeavyCpuTime = absl::Seconds(2);
constexpr int kHeavyNiceness = 10;

// Linux may leave a new thread waiting behind its maker for longer than a query
// takes. This moves it to another processor, without binding it there.
void SendElsewhere(std::jthread& thread) {
  cpu_set_t allowed;
  const int here = sched_getcpu();
  if (here < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(here, &others);
  pthread_setaffinity_np(thread.native_handle(), sizeof others, &others);
  pthread_setaffinity_np(thread.native_handle(), sizeof allowed, &allowed);
}

}  // namespace

bool GiveWayIfHeavy(pid_t thread, clockid_t cpu_clock) {
  timespec used{};
  if (clock_gettime(cpu_clock, &used) != 0 ||
      absl::DurationFromTimespec(used) <= kHeavyCpuTime) {
    return false;
  }
  setpriority(PRIO_PROCESS, thread,
              getpriority(PRIO_PROCESS, getpid()) + kHeavyNiceness);
  return true;
}

void SelfRestraint::Poll() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_look_) return;
  next_look_ = GiveWayIfHeavy(gettid(), CLOCK_THREAD_CPUTIME_ID)
                   ? std::chrono::steady_clock::time_point::max()
                   : now + std::chrono::milliseconds(20);
}

void RunSideBySide(size_t parts, absl::FunctionRef<void(size_t part)> work) {
  const Budget* const budget = Budget::Current();
  std::vector<std::jthread> helpers;
  size_t next = 1;
  try {
    for (; next < parts; ++next) {
      SendElsewhere(helpers.emplace_back([budget, work, next] {
        Budget::Within(budget, [&] { work(next); });
      }));
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // This thread takes the rest.
  }
  work(0);
  for (; next < parts; ++next) work(next);
}

}  // namespace rdmascope
