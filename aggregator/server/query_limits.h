// What keeps one caller from hurting the others. docs/limits.md states it.

#ifndef RDMASCOPE_AGGREGATOR_SERVER_QUERY_LIMITS_H_
#define RDMASCOPE_AGGREGATOR_SERVER_QUERY_LIMITS_H_

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "aggregator/access/caller.h"

namespace google::protobuf {
class Message;
}

namespace rdmascope {

inline constexpr size_t kMaxQueryBytes = size_t{1} << 20;

// How many calls may be under way at once.
struct Seats {
  int in_all;
  // So that tenants, however many, leave room for the operator.
  int for_tenants;
  int for_one_caller;
};

struct QueryLimits {
  Seats queries{64, 32, 16};
  Seats watchers{256, 192, 32};
  size_t groups = 500'000;
  // For one ranking or range. A larger machine has room for several at once.
  size_t threads = std::clamp(std::thread::hardware_concurrency(), 1U, 4U);
  absl::Duration deadline = absl::Minutes(2);
  // For the methods that run the detectors over history.
  absl::Duration backtest_deadline = absl::Minutes(10);
};

// For a request that has yet to be parsed.
absl::Status CheckRequestBytes(size_t bytes);

// Its size, and the length of each of its lists and texts. An error is an
// InvalidArgument that names the field and the limit.
absl::Status CheckRequestSize(const google::protobuf::Message& request);

// Counts the calls under way. Thread-safe.
class Admission {
 public:
  // `what` is a plural, for a refusal.
  Admission(Seats seats, const char* what) : seats_(seats), what_(what) {}

  // Runs `work`, or at once gives a ResourceExhausted that names the limit.
  absl::Status Run(const Caller& caller,
                   const std::function<absl::Status()>& work);

 private:
  absl::Status Enter(const Caller& caller);
  void Leave(const Caller& caller);

  const Seats seats_;
  const char* const what_;
  std::mutex mutex_;
  int all_ = 0;
  int tenants_ = 0;
  std::map<std::pair<Role, std::string>, int> by_caller_;
};

// Runs `work` on a thread of its own, which gives way to other threads once it
// has proved heavy. `work` must poll what it is given, which is cheap and comes
// true when `gone` does or at the deadline.
absl::Status RunSupervised(
    absl::Duration deadline, const std::function<bool()>& gone,
    const std::function<absl::Status(const std::function<bool()>& cancelled)>&
        work);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_SERVER_QUERY_LIMITS_H_
