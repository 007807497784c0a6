#include "aggregator/query/trace_counts.h"

#include "common/protocol.h"

namespace rdmascope {

void TraceCounts::Add(const v1::Layout& layout, const std::string& counter,
                      const std::string& instance, uint64_t increase) {
  if (counter.find(kBucketMark) == std::string::npos) {
    counts_[{layout.scope(), counter, instance}] += increase;
  } else if (increase > 0) {
    if (const std::optional<Bucket> bucket = Bucket::Of(counter, layout)) {
      histograms_[counter.substr(0, counter.find(kBucketMark))].Add(*bucket,
                                                                    increase);
    }
  }
}

void TraceCounts::Add(const TraceCounts& other) {
  for (const auto& [key, count] : other.counts_) counts_[key] += count;
  for (const auto& [name, sum] : other.histograms_) histograms_[name].Add(sum);
}

bool TraceCounts::Has(absl::string_view scope) const {
  const auto first = counts_.lower_bound({std::string(scope), "", ""});
  return first != counts_.end() && std::get<0>(first->first) == scope;
}

uint64_t TraceCounts::Of(const char* scope, const char* counter) const {
  const auto found = counts_.find({scope, counter, ""});
  return found == counts_.end() ? 0 : found->second;
}

uint64_t TraceCounts::Split(const char* scope, const char* counter,
                            ByInstance& out) const {
  uint64_t sum = 0;
  for (const auto& [key, count] : counts_) {
    if (count > 0 && std::get<0>(key) == scope && std::get<1>(key) == counter) {
      out[std::get<2>(key)] = count;
      sum += count;
    }
  }
  return sum;
}

v1::Distribution TraceCounts::Histogram(const char* name,
                                        bool with_histogram) const {
  const auto found = histograms_.find(name);
  return found == histograms_.end() ? v1::Distribution()
                                    : found->second.Describe(with_histogram);
}

v1::AhCalls TraceCounts::Ah() const {
  v1::AhCalls row;
  row.set_creates(Of(scope::kAhCalls, "creates"));
  row.set_destroys(Of(scope::kAhCalls, "destroys"));
  row.set_failures(
      Split(scope::kAhErrors, "failures", *row.mutable_failures_by_errno()));
  return row;
}

v1::CqActivity TraceCounts::Cq(bool with_histograms) const {
  v1::CqActivity row;
  row.set_allocated(Of(scope::kCq, "allocated"));
  row.set_freed(Of(scope::kCq, "freed"));
  // Only the whole host's sets have it, as with "stale".
  if (counts_.contains({scope::kCq, "failed", ""})) {
    row.set_failed(Of(scope::kCq, "failed"));
  }
  if (!Has(scope::kCqPolls)) return row;
  row.set_schedules(Of(scope::kCqPolls, "schedules"));
  row.set_reschedules(Of(scope::kCqPolls, "reschedules"));
  row.set_budget_exhausted(Of(scope::kCqPolls, "exhausted"));
  row.set_polls(Of(scope::kCqPolls, "polls"));
  row.set_completions(Of(scope::kCqPolls, "completions"));
  *row.mutable_latency_us() = Histogram("latency_us", with_histograms);
  *row.mutable_completions_per_poll() = Histogram("batch", with_histograms);
  return row;
}

v1::CmActivity TraceCounts::Cm(bool with_histograms) const {
  v1::CmActivity row;
  row.set_attempts(Of(scope::kCm, "attempts"));
  row.set_successes(Of(scope::kCm, "successes"));
  row.set_rejects(Of(scope::kCm, "rejects"));
  row.set_timeouts(Of(scope::kCm, "timeouts"));
  row.set_errors(Of(scope::kCm, "errors"));
  row.set_abandoned(Of(scope::kCm, "abandoned"));
  row.set_accepts(Of(scope::kCm, "accepts"));
  row.set_duplicates(Of(scope::kCm, "duplicates"));
  if (counts_.contains({scope::kCm, "stale", ""})) {
    row.set_stale_connections(Of(scope::kCm, "stale"));
  }
  Split(scope::kCmRejects, "rejects", *row.mutable_rejects_by_reason());
  Split(scope::kCmMadErrors, "errors",
        *row.mutable_mad_send_errors_by_status());
  *row.mutable_connect_latency_us() = Histogram("connect_us", with_histograms);
  return row;
}

}  // namespace rdmascope
