#include "aggregator/export/scrape/health.h"

#include <vector>

#include "aggregator/store/ingest_meters.h"
#include "common/metrics/process.h"
#include "common/proto_time.h"

namespace rdmascope {
namespace {

void AddHook(const v1::HookStatus& hook, MetricSink& out) {
  const MetricLabels labels = {{"hook", hook.name()}};
  out.Add({"rdmascope_hook_failing", "1 if the last delivery failed."}, labels,
          hook.error().empty() ? 0 : 1);
  if (hook.has_pending()) {
    out.Add({"rdmascope_hook_pending_notifications",
             "Notifications that the receiver has yet to accept."},
            labels, static_cast<double>(hook.pending()));
  }
  if (hook.has_last_success_time()) {
    out.Add({"rdmascope_hook_last_success_timestamp_seconds",
             "When the receiver last accepted anything."},
            labels, static_cast<double>(hook.last_success_time().seconds()));
  }
}

void AddStore(const v1::GetStatusResponse& status, MetricSink& out) {
  out.Add({"rdmascope_storing", "1 while new batches are being stored."}, {},
          status.storing() ? 1 : 0);
  if (status.has_stored_bytes()) {
    out.Add({"rdmascope_store_size_bytes", "The disk that history takes."}, {},
            static_cast<double>(status.stored_bytes()));
  }
  if (status.has_max_bytes()) {
    out.Add({"rdmascope_store_limit_bytes", "--retention_size."}, {},
            static_cast<double>(status.max_bytes()));
  }
  if (status.has_history_start_time()) {
    out.Add({"rdmascope_store_oldest_timestamp_seconds",
             "The start of the oldest block of history."},
            {}, static_cast<double>(status.history_start_time().seconds()));
  }
}

}  // namespace

void AddStatus(const v1::GetStatusResponse& status, absl::Time now,
               MetricSink& out) {
  AddBuildInfo("aggregator", out);
  AddStore(status, out);
  out.Add({"rdmascope_warnings",
           "What needs an operator's attention: rdmascope status lists it."},
          {}, status.warnings_size());
  if (status.has_judged_time()) {
    out.Add({"rdmascope_detectors_lag_seconds",
             "How far the detectors are behind the clock."},
            {}, absl::ToDoubleSeconds(now - FromProto(status.judged_time())));
  }
  for (const v1::HookStatus& hook : status.hooks()) AddHook(hook, out);
}

void AddIngest(const IngestMeters& meters, Exposition& out) {
  out.AddExact({"rdmascope_ingest_batches_total", "Batches stored."}, {},
               meters.batches);
  out.AddExact({"rdmascope_ingest_samples_total", "Counters' values stored."},
               {}, meters.samples);
  out.AddExact({"rdmascope_ingest_late_batches_total",
                "Stored batches that came in a backlog, or out of order."},
               {}, meters.late_batches);
  out.AddExact(
      {"rdmascope_ingest_refused_batches_total", "Batches refused for good."},
      {}, meters.refused_batches);
  out.AddExact(
      {"rdmascope_ingest_failed_requests_total",
       "Agents' requests that ended their stream, with nothing stored."},
      {}, meters.failed_requests);
  out.AddExact({"rdmascope_ingest_streams", "Connected agents."}, {},
               meters.streams);

  std::vector<double> bounds;
  bounds.reserve(IngestMeters::kCommitBoundsUs.size());
  for (const int64_t bound_us : IngestMeters::kCommitBoundsUs) {
    bounds.push_back(static_cast<double>(bound_us) / 1e6);
  }
  out.AddHistogram(
      {"rdmascope_ingest_commit_seconds",
       "The time that a group commit takes, with its sync."},
      bounds,
      std::vector<uint64_t>(meters.commits.begin(), meters.commits.end()),
      static_cast<double>(meters.commit_us) / 1e6);
}

void AddCertificateExpiry(absl::Time expiry, MetricSink& out) {
  out.Add({"rdmascope_certificate_expiry_timestamp_seconds",
           "When the aggregator's own certificate expires."},
          {}, static_cast<double>(absl::ToUnixSeconds(expiry)));
}

}  // namespace rdmascope
