// The Prometheus text format, for node_exporter's textfile collector.

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "agent/once/render.h"
#include "agent/once/report.h"
#include "common/catalog/catalog.h"
#include "common/resource_types.h"

namespace rdmascope {
namespace {

// One with an empty value is left out, which means the same to Prometheus.
using Labels = std::vector<std::pair<absl::string_view, std::string>>;

// Gathers samples by metric, as the format wants each metric's together.
class Exposition {
 public:
  void Add(const std::string& metric, absl::string_view help,
           const Labels& labels, const absl::AlphaNum& value) {
    std::string& text = metrics_[metric];
    if (text.empty()) {
      absl::StrAppend(
          &text, "# HELP ", metric, " ", help, "\n# TYPE ", metric,
          absl::EndsWith(metric, "_total") ? " counter\n" : " gauge\n");
    }
    std::string pairs;
    for (const auto& [key, raw] : labels) {
      if (raw.empty()) continue;
      absl::StrAppend(&pairs, pairs.empty() ? "" : ",", key, "=\"",
                      absl::StrReplaceAll(
                          raw, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}),
                      "\"");
    }
    absl::StrAppend(&text, metric, pairs.empty() ? "" : "{" + pairs + "}", " ",
                    value, "\n");
  }

  std::string Text() const {
    std::string all;
    for (const auto& [metric, text] : metrics_) all += text;
    return all;
  }

 private:
  std::map<std::string, std::string> metrics_;
};

std::string PortLabel(uint32_t port) {
  return port == 0 ? "" : absl::StrCat(port);
}

std::string MetricName(const SignalInfo& signal) {
  return absl::StrCat("rdma_", signal.name,
                      signal.unit == "bytes/s" ? "_bytes_per_second" : "",
                      signal.kind == CounterKind::kGauge ? "" : "_total");
}

// Not "job" and "instance", which Prometheus sets itself.
template <typename Row>
Labels PlaceOf(const v1::Device& device, const Row& row) {
  return {{"device", device.name()},
          {"port", PortLabel(row.port())},
          {"tenant", row.tenant()},
          {"tenant_job", row.job()},
          {"counter_instance", row.instance()}};
}

// `report` is the device's, or the host's with an empty `device`.
template <typename Report>
void AddCounters(const v1::Device& device, const Report& report,
                 Exposition& out) {
  for (const v1::SignalReport& signal : report.signals()) {
    if (!signal.has_value()) continue;
    const SignalInfo& info = *FindSignal(signal.name());
    out.Add(MetricName(info), info.description, PlaceOf(device, signal),
            FormatNumber(signal.value()));
  }
  for (const v1::CounterReport& counter : report.counters()) {
    Labels labels = PlaceOf(device, counter);
    labels.emplace_back("scope", counter.scope());
    labels.emplace_back("counter", counter.name());
    const CounterKind kind =
        LookUpCounter(device.driver(), counter.scope(), counter.name()).kind;
    if (counter.saturated()) {
      out.Add("rdma_raw_saturated",
              "A driver's count that is stuck at its maximum.", labels, 1);
    } else if (kind == CounterKind::kCumulative ||
               kind == CounterKind::kSaturating) {
      out.Add("rdma_raw_total", "A driver's count, in its own unit.", labels,
              counter.value());
    } else {
      out.Add("rdma_raw_value", "A driver's level, or a value of unknown kind.",
              labels, counter.value());
    }
  }
}

void AddResources(const std::string& metric, absl::string_view help,
                  const Labels& owner, const v1::ResourceCounts& counts,
                  Exposition& out) {
  for (const ResourceType& type : ResourceTypes()) {
    const std::optional<uint64_t> count = type.In(counts);
    if (!count) continue;
    Labels labels = owner;
    labels.emplace_back("type", type.name);
    if (type.name == "ah") {
      labels.emplace_back("method", counts.ah_method() == v1::AH_METHOD_EXACT
                                        ? "exact"
                                        : "estimated");
    }
    out.Add(metric, help, labels, *count);
  }
}

void AddAhDetail(const v1::Device& device, const v1::OwnerReport& owner,
                 Exposition& out) {
  const v1::Process& process = owner.process();
  const v1::AhDetail& detail = owner.ah_detail();
  const Labels labels = {
      {"device", device.name()},
      {"tenant", process.tenant()},
      {"tenant_job", process.job()},
      {"pid", process.pid() == 0 ? "" : absl::StrCat(process.pid())},
      {"command", process.command()}};
  if (detail.has_oldest_age()) {
    out.Add("rdma_process_ah_oldest_age_seconds",
            "The age of a process's oldest AH: a lower bound if that is older "
            "than the tracing.",
            labels, detail.oldest_age().seconds());
  }
  if (detail.has_distinct_destinations()) {
    out.Add("rdma_process_ah_destinations",
            "Distinct known destinations of a process's live AHs.", labels,
            detail.distinct_destinations());
  }
}

void AddDevice(const v1::DeviceReport& report, Exposition& out) {
  const v1::Device& device = report.device();
  out.Add("rdma_device_info", "An RDMA device.",
          {{"device", device.name()},
           {"driver", device.driver()},
           {"firmware", device.firmware_version()},
           {"pci_address", device.pci_address()}},
          1);
  AddCounters(device, report, out);
  for (const auto& [type, limit] : std::map<std::string, uint64_t>(
           device.limits().begin(), device.limits().end())) {
    out.Add("rdma_device_resource_limit",
            "The most verbs objects that the device allows.",
            {{"device", device.name()}, {"type", type}}, limit);
  }
  AddResources("rdma_device_resources", "Live verbs objects of all owners.",
               {{"device", device.name()}}, report.resources(), out);
  if (report.resources().has_ah_slots()) {
    out.Add("rdma_device_address_handles",
            "Distinct AH numbers in use on an EFA device: what runs out at its "
            "limit for AHs.",
            {{"device", device.name()}}, report.resources().ah_slots());
  }
  for (const v1::OwnerReport& owner : report.owners()) {
    AddAhDetail(device, owner, out);
  }
  for (const v1::JobReport& job : report.jobs()) {
    AddResources("rdma_resources", "Live verbs objects of one tenant's job.",
                 {{"device", device.name()},
                  {"tenant", job.tenant()},
                  {"tenant_job", job.job()}},
                 job.counts(), out);
  }
}

}  // namespace

std::string RenderPrometheus(const v1::Host& host, const Snapshot& snapshot) {
  const v1::HostReport report = MakeReport(host, snapshot);
  Exposition out;
  out.Add("rdma_devices", "RDMA devices found.", {}, report.devices_size());
  for (const v1::DeviceReport& device : report.devices())
    AddDevice(device, out);
  AddCounters(v1::Device(), report, out);
  for (const v1::SourceStatus& source : report.sources()) {
    out.Add("rdma_source_state", "How well a source of readings works.",
            {{"source", source.source()}, {"state", StateName(source.state())}},
            1);
  }
  return out.Text();
}

}  // namespace rdmascope
