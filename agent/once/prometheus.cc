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

void AddCounters(const v1::DeviceReport& report, Exposition& out) {
  const v1::Device& device = report.device();
  for (const v1::SignalReport& signal : report.signals()) {
    if (!signal.has_value()) continue;
    const SignalInfo& info = *FindSignal(signal.name());
    out.Add(MetricName(info), info.description,
            {{"device", device.name()}, {"port", PortLabel(signal.port())}},
            FormatNumber(signal.value()));
  }
  for (const v1::CounterReport& counter : report.counters()) {
    const Labels labels = {{"device", device.name()},
                           {"port", PortLabel(counter.port())},
                           {"scope", counter.scope()},
                           {"counter", counter.name()}};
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

void AddDevice(const v1::DeviceReport& report, Exposition& out) {
  const v1::Device& device = report.device();
  out.Add("rdma_device_info", "An RDMA device.",
          {{"device", device.name()},
           {"driver", device.driver()},
           {"firmware", device.firmware_version()},
           {"pci_address", device.pci_address()}},
          1);
  AddCounters(report, out);
  for (const auto& [type, limit] : std::map<std::string, uint64_t>(
           device.limits().begin(), device.limits().end())) {
    out.Add("rdma_device_resource_limit",
            "The most verbs objects that the device allows.",
            {{"device", device.name()}, {"type", type}}, limit);
  }
  AddResources("rdma_device_resources", "Live verbs objects of all owners.",
               {{"device", device.name()}}, report.resources(), out);
  for (const v1::JobReport& job : report.jobs()) {
    // Not "job", which Prometheus sets itself.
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
  for (const v1::SourceStatus& source : report.sources()) {
    out.Add("rdma_source_state", "How well a source of readings works.",
            {{"source", source.source()}, {"state", StateName(source.state())}},
            1);
  }
  return out.Text();
}

}  // namespace rdmascope
