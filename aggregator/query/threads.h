// The threads that work on a query.

#ifndef RDMASCOPE_AGGREGATOR_QUERY_THREADS_H_
#define RDMASCOPE_AGGREGATOR_QUERY_THREADS_H_

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <ctime>

#include "absl/functional/function_ref.h"

namespace rdmascope {

// Lowers a thread's priority if its CPU clock shows that its query is heavy,
// and returns whether it did. Without privilege it never gets it back, so no
// such thread is one of a pool.
bool GiveWayIfHeavy(pid_t thread, clockid_t cpu_clock);

// Does that for the thread that polls it, at little cost.
class SelfRestraint {
 public:
  void Poll();

 private:
  std::chrono::steady_clock::time_point next_look_;
};

// Calls `work` for each part, side by side as far as threads can be had, and
// within this thread's Budget. Part 0 runs on this thread.
void RunSideBySide(size_t parts, absl::FunctionRef<void(size_t part)> work);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_THREADS_H_
