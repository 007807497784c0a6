#include "common/metrics/vocabulary.h"

#include <map>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/resource_types.h"

namespace rdmascope {

Metric SignalMetric(const SignalInfo& signal) {
  static const auto* const names = [] {
    auto* const all = new std::vector<std::string>;
    for (const SignalInfo& each : Signals()) {
      all->push_back(absl::StrCat(
          "rdma_", each.name, each.unit == "bytes/s" ? "_bytes_per_second" : "",
          each.kind == CounterKind::kGauge ? "" : "_total"));
    }
    return all;
  }();
  return {(*names)[&signal - Signals().data()], signal.description};
}

// Not "job" and "instance", which Prometheus sets itself.
MetricLabels PlaceLabels(const std::string& device, uint32_t port,
                         const std::string& tenant, const std::string& job,
                         const std::string& instance) {
  return {{"device", device},
          {"port", port == 0 ? "" : absl::StrCat(port)},
          {"tenant", tenant},
          {"tenant_job", job},
          {"counter_instance", instance}};
}

void AddDevice(const std::string& name, const v1::Device& device,
               MetricSink& out) {
  out.Add({"rdma_device_info", "An RDMA device."},
          {{"device", name},
           {"driver", device.driver()},
           {"firmware", device.firmware_version()},
           {"pci_address", device.pci_address()}},
          1);
  for (const auto& [type, limit] : std::map<std::string, uint64_t>(
           device.limits().begin(), device.limits().end())) {
    out.Add({"rdma_device_resource_limit",
             "The most verbs objects that the device allows."},
            {{"device", name}, {"type", type}}, static_cast<double>(limit));
  }
}

void AddObjects(const Metric& metric, MetricLabels labels,
                const v1::ResourceCounts& counts, MetricSink& out) {
  const char* const method =
      counts.ah_method() == v1::AH_METHOD_EXACT ? "exact" : "estimated";
  const size_t own = labels.size();
  for (const ResourceType& type : ResourceTypes()) {
    const std::optional<uint64_t> count = type.In(counts);
    if (!count) continue;
    labels.resize(own);
    labels.emplace_back("type", type.name);
    if (type.name == "ah") labels.emplace_back("method", method);
    out.Add(metric, labels, static_cast<double>(*count));
  }
}

void AddDeviceObjects(const std::string& device,
                      const v1::ResourceCounts& counts, MetricSink& out) {
  AddObjects({"rdma_device_resources", "Live verbs objects of all owners."},
             {{"device", device}}, counts, out);
  if (!counts.has_ah_slots()) return;
  out.Add({"rdma_device_address_handles",
           "Distinct AH numbers in use on an EFA device: what runs out at its "
           "limit for AHs."},
          {{"device", device}}, static_cast<double>(counts.ah_slots()));
}

void AddJobObjects(const std::string& device, const std::string& tenant,
                   const std::string& job, const v1::ResourceCounts& counts,
                   MetricSink& out) {
  AddObjects({"rdma_resources", "Live verbs objects of one tenant's job."},
             PlaceLabels(device, 0, tenant, job, ""), counts, out);
}

void AddSourceState(const v1::SourceStatus& source, MetricSink& out) {
  out.Add({"rdma_source_state", "How well a source of readings works."},
          {{"source", source.source()}, {"state", StateName(source.state())}},
          1);
}

std::string StateName(v1::SourceState state) {
  return absl::AsciiStrToLower(
      absl::StripPrefix(v1::SourceState_Name(state), "SOURCE_STATE_"));
}

}  // namespace rdmascope
