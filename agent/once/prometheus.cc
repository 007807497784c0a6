// The Prometheus text format, for /metrics and node_exporter's textfile
// collector.

#include <string>

#include "absl/strings/str_cat.h"
#include "agent/once/render.h"
#include "agent/once/report.h"
#include "common/catalog/catalog.h"
#include "common/metrics/exposition.h"
#include "common/metrics/vocabulary.h"

namespace rdmascope {
namespace {

template <typename Row>
MetricLabels PlaceOf(const v1::Device& device, const Row& row) {
  return PlaceLabels(device.name(), row.port(), row.tenant(), row.job(),
                     row.instance());
}

// `report` is the device's, or the host's with an empty `device`.
template <typename Report>
void AddCounters(const v1::Device& device, const Report& report,
                 Exposition& out) {
  for (const v1::SignalReport& signal : report.signals()) {
    if (!signal.has_value()) continue;
    out.Add(SignalMetric(*FindSignal(signal.name())), PlaceOf(device, signal),
            signal.value());
  }
  for (const v1::CounterReport& counter : report.counters()) {
    MetricLabels labels = PlaceOf(device, counter);
    labels.emplace_back("scope", counter.scope());
    labels.emplace_back("counter", counter.name());
    const CounterKind kind =
        LookUpCounter(device.driver(), counter.scope(), counter.name()).kind;
    if (counter.saturated()) {
      out.Add({"rdma_raw_saturated",
               "A driver's count that is stuck at its maximum."},
              labels, 1);
    } else if (kind == CounterKind::kCumulative ||
               kind == CounterKind::kSaturating) {
      out.AddExact({"rdma_raw_total", "A driver's count, in its own unit."},
                   labels, counter.value());
    } else {
      out.AddExact(
          {"rdma_raw_value", "A driver's level, or a value of unknown kind."},
          labels, counter.value());
    }
  }
}

void AddAhDetail(const v1::Device& device, const v1::OwnerReport& owner,
                 Exposition& out) {
  const v1::Process& process = owner.process();
  const v1::AhDetail& detail = owner.ah_detail();
  MetricLabels labels =
      PlaceLabels(device.name(), 0, process.tenant(), process.job(), "");
  if (process.pid() != 0) {
    labels.emplace_back("pid", absl::StrCat(process.pid()));
  }
  labels.emplace_back("command", process.command());
  if (detail.has_oldest_age()) {
    out.Add({"rdma_process_ah_oldest_age_seconds",
             "The age of a process's oldest AH: a lower bound if that is older "
             "than the tracing."},
            labels, static_cast<double>(detail.oldest_age().seconds()));
  }
  if (detail.has_distinct_destinations()) {
    out.AddExact({"rdma_process_ah_destinations",
                  "Distinct known destinations of a process's live AHs."},
                 labels, detail.distinct_destinations());
  }
}

void AddReport(const v1::DeviceReport& report, Exposition& out) {
  const v1::Device& device = report.device();
  AddDevice(device.name(), device, out);
  AddCounters(device, report, out);
  AddDeviceObjects(device.name(), report.resources(), out);
  for (const v1::OwnerReport& owner : report.owners()) {
    AddAhDetail(device, owner, out);
  }
  for (const v1::JobReport& job : report.jobs()) {
    AddJobObjects(device.name(), job.tenant(), job.job(), job.counts(), out);
  }
}

}  // namespace

std::string RenderPrometheus(const v1::Host& host, const Snapshot& snapshot) {
  const v1::HostReport report = MakeReport(host, snapshot);
  Exposition out;
  out.Add(kDevicesMetric, {}, report.devices_size());
  for (const v1::DeviceReport& device : report.devices())
    AddReport(device, out);
  AddCounters(v1::Device(), report, out);
  for (const v1::SourceStatus& source : report.sources()) {
    AddSourceState(source, out);
  }
  return out.Text();
}

}  // namespace rdmascope
