// What a query may spend, checked from the depths of its work.

#ifndef RDMASCOPE_AGGREGATOR_QUERY_BUDGET_H_
#define RDMASCOPE_AGGREGATOR_QUERY_BUDGET_H_

#include <cstddef>
#include <functional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace rdmascope {

// Binds the thread that makes it, for as long as it lives. A thread without one
// has no limit.
class Budget {
 public:
  Budget(std::function<bool()> cancelled, size_t max_groups)
      : cancelled_(std::move(cancelled)),
        max_groups_(max_groups),
        outer_(std::exchange(current_, this)) {}
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget() { current_ = outer_; }

  // Null if this thread has none.
  static const Budget* Current() { return current_; }

  // Runs `work` within another thread's budget, which may be null.
  static void Within(const Budget* budget, absl::FunctionRef<void()> work) {
    const Budget* const own = std::exchange(current_, budget);
    work();
    current_ = own;
  }

  static absl::Status CheckWanted() {
    return current_ != nullptr && current_->cancelled_()
               ? absl::CancelledError("the caller has gone")
               : absl::OkStatus();
  }

  // That the query may keep this many groups in memory.
  static absl::Status CheckGroups(size_t groups) {
    if (current_ == nullptr || groups <= current_->max_groups_) {
      return absl::OkStatus();
    }
    return absl::ResourceExhaustedError(absl::StrCat(
        "group_by: gives more groups than the limit of ", current_->max_groups_,
        "; group by less, or narrow the filter"));
  }

 private:
  static inline thread_local const Budget* current_ = nullptr;

  const std::function<bool()> cancelled_;
  const size_t max_groups_;
  const Budget* const outer_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_BUDGET_H_
