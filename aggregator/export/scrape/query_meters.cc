#include "aggregator/export/scrape/query_meters.h"

#include <chrono>

namespace rdmascope {

absl::Status QueryMeters::Run(const std::string& method,
                              const std::function<absl::Status()>& call) {
  std::unique_lock lock(mutex_);
  ++running_;
  lock.unlock();
  const auto start = std::chrono::steady_clock::now();
  absl::Status status = call();
  const std::chrono::duration<double> took =
      std::chrono::steady_clock::now() - start;
  lock.lock();
  --running_;
  Tally& tally = by_method_[method];
  ++tally.calls[status.code()];
  tally.seconds += took.count();
  return status;
}

void QueryMeters::AddTo(MetricSink& out) const {
  const std::lock_guard lock(mutex_);
  out.Add({"rdmascope_queries_running", "Queries under way."}, {}, running_);
  for (const auto& [method, tally] : by_method_) {
    out.Add({"rdmascope_query_seconds_total", "The time that queries took."},
            {{"method", method}}, tally.seconds);
    for (const auto& [code, calls] : tally.calls) {
      out.Add({"rdmascope_queries_total",
               "Queries of callers who had the role for them."},
              {{"method", method}, {"code", absl::StatusCodeToString(code)}},
              static_cast<double>(calls));
    }
  }
}

}  // namespace rdmascope
