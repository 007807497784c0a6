#include "agent/sim/model/flows.h"

#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/protocol.h"

namespace rdmascope::sim {
namespace {

// Its bounds are the powers of two from `first` to `last`.
struct Histogram {
  const char* name;
  uint64_t first;
  uint64_t last;

  std::string BucketOf(double value) const {
    const uint64_t bound =
        std::max(first, std::bit_ceil(static_cast<uint64_t>(value)));
    return absl::StrCat(name, kBucketMark,
                        bound > last ? "inf" : absl::StrCat(bound));
  }
  Layout AddTo(Layout layout) const {
    for (uint64_t bound = first; bound <= 2 * last; bound *= 2)
      layout.names.push_back(BucketOf(static_cast<double>(bound)));
    return layout;
  }
};

constexpr Histogram kLatency = {"latency_us", 8, 16'384};
constexpr Histogram kBatch = {"batch", 1, 16};
constexpr Histogram kConnectTime = {"connect_us", 512, 65'536};

// A spread of times around a usual one.
struct Part {
  double share;
  double times_usual;
};
constexpr Part kSpread[] = {{0.3, 0.5}, {0.62, 1}, {0.08, 4}};

// Completions in a poll, and in a budget, of the kernel's CQ polling.
constexpr double kFullBatch = 16;
constexpr double kBudget = 256;

void Add(Flow flow, HostPlan& host) {
  if (host.traced) host.flows.push_back(std::move(flow));
}

}  // namespace

const TraceLayouts& Traced() {
  static const auto& layouts = *new TraceLayouts{
      .ah_calls = {scope::kAhCalls, {"creates", "destroys"}},
      .ah_errors = {scope::kAhErrors, {"failures"}},
      .cq = {scope::kCq, {"allocated", "freed", "failed"}},
      .cq_polls = kBatch.AddTo(kLatency.AddTo(
          {scope::kCqPolls,
           {"schedules", "reschedules", "exhausted", "polls", "completions"}})),
      .busiest_cqs = {scope::kBusiestCqs,
                      {"polls", "completions", "reschedules"}},
      .cm = kConnectTime.AddTo(
          {scope::kCm,
           {"attempts", "successes", "rejects", "timeouts", "errors",
            "abandoned", "accepts", "duplicates", "stale"}}),
      .cm_rejects = {scope::kCmRejects, {"rejects"}},
      .cm_peers = {scope::kCmPeers, {"rejects", "timeouts", "errors"}}};
  return layouts;
}

void AddAhFailures(const JobPlan& job, const Period& period, double per_second,
                   const std::string& error, HostPlan& host) {
  host.effects.push_back(
      {period, 0, Change::kAdd, kAhRefusals, per_second, /*clump=*/1});
  Add({period,
       0,
       job.tenant,
       job.name,
       per_second,
       {{&Traced().ah_errors, error, "failures"}}},
      host);
}

void AddConnections(const JobPlan& job, const Period& period, double per_second,
                    HostPlan& host) {
  const Layout* cm = &Traced().cm;
  for (const Part& part : kSpread) {
    Add({period,
         0,
         job.tenant,
         job.name,
         per_second * part.share,
         {{cm, "", "attempts"},
          {cm, "", "successes"},
          {cm, "", "accepts"},
          {cm, "", kConnectTime.BucketOf(2000 * part.times_usual)}}},
        host);
  }
}

void AddCmFailures(const JobPlan& job, const Period& period, double per_second,
                   CmFailure failure, const std::string& peer, HostPlan& host) {
  const char* counter = failure == CmFailure::kRejected   ? "rejects"
                        : failure == CmFailure::kTimedOut ? "timeouts"
                                                          : "errors";
  std::vector<Increment> increments = {{&Traced().cm, "", "attempts"},
                                       {&Traced().cm, "", counter},
                                       {&Traced().cm_peers, peer, counter}};
  if (failure == CmFailure::kRejected)
    increments.push_back({&Traced().cm_rejects, "INVALID_SERVICE_ID", counter});
  Add({period, 0, job.tenant, job.name, per_second, std::move(increments)},
      host);
}

void AddCqWork(const Period& period, double per_second, double latency_us,
               double reschedules, HostPlan& host) {
  constexpr double kLastBatch = 3;
  const double full_polls = reschedules * kBudget / kFullBatch;
  const double completions = reschedules * kBudget + kLastBatch;
  const Layout* polls = &Traced().cq_polls;
  const Layout* busiest = &Traced().busiest_cqs;
  int cq = 40;
  for (const Part& part : kSpread) {
    const std::string number = absl::StrCat(++cq);
    Add({period,
         0,
         kKernelTenant,
         "nvme_rdma",
         per_second * part.share,
         {{polls, "", "schedules"},
          {polls, "", "reschedules", reschedules},
          {polls, "", "exhausted", reschedules},
          {polls, "", "polls", full_polls + 1},
          {polls, "", "completions", completions},
          {polls, "", kLatency.BucketOf(latency_us * part.times_usual)},
          {polls, "", kBatch.BucketOf(kFullBatch), full_polls},
          {polls, "", kBatch.BucketOf(kLastBatch)},
          {busiest, number, "polls", full_polls + 1},
          {busiest, number, "completions", completions},
          {busiest, number, "reschedules", reschedules}}},
        host);
  }
}

}  // namespace rdmascope::sim
