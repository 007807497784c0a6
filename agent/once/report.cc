#include "agent/once/report.h"

#include <algorithm>
#include <climits>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "agent/job_totals.h"
#include "common/catalog/catalog.h"
#include "common/catalog/trace_scopes.h"
#include "common/proto_time.h"
#include "common/text.h"

namespace rdmascope {
namespace {

// The counters of the lowest tier seen so far.
struct SignalSum {
  int tier = INT_MAX;
  double value = 0;
  bool saturated = false;

  void Add(const CounterInfo& counter, uint64_t raw) {
    if (counter.tier > tier) return;
    if (counter.tier < tier) *this = {.tier = counter.tier};
    value += static_cast<double>(raw) * counter.scale;
    saturated |= counter.IsSaturated(raw);
  }
};

template <typename Row>
void SetOwner(const std::string& tenant, const std::string& job,
              const std::string& instance, Row& row) {
  row.set_tenant(tenant);
  row.set_job(job);
  row.set_instance(instance);
}

// `report` is the device's, or the host's with an empty `device`.
template <typename Report>
void AddReadings(const v1::Device& device, std::vector<Reading> readings,
                 Report& report) {
  std::ranges::sort(readings, {}, [](const Reading& reading) {
    return std::tie(reading.port, reading.scope, reading.tenant, reading.job,
                    reading.instance);
  });

  // The signals are one array, so their addresses keep the catalogue's order.
  std::map<std::tuple<uint32_t, const SignalInfo*, std::string, std::string,
                      std::string>,
           SignalSum>
      sums;
  for (const Reading& reading : readings) {
    // What a device with one port counts, that port counts.
    const uint32_t signal_port =
        device.ports_size() == 1 && FindTraceScope(reading.scope) == nullptr
            ? device.ports(0).number()
            : reading.port;
    for (size_t i = 0; i < reading.values.size(); ++i) {
      const std::string& name = (*reading.names)[i];
      const CounterInfo info =
          LookUpCounter(device.driver(), reading.scope, name);
      v1::CounterReport& counter = *report.add_counters();
      counter.set_port(reading.port);
      counter.set_scope(reading.scope);
      counter.set_name(CleanName(name));
      counter.set_value(reading.values[i]);
      counter.set_unit(std::string(info.unit));
      counter.set_saturated(info.IsSaturated(reading.values[i]));
      SetOwner(reading.tenant, reading.job, reading.instance, counter);
      if (info.signal == nullptr) continue;
      sums[{signal_port, info.signal, reading.tenant, reading.job,
            reading.instance}]
          .Add(info, reading.values[i]);
    }
  }
  for (const auto& [key, sum] : sums) {
    const auto& [port, info, tenant, job, instance] = key;
    v1::SignalReport& signal = *report.add_signals();
    signal.set_port(port);
    signal.set_name(std::string(info->name));
    signal.set_unit(std::string(info->unit));
    SetOwner(tenant, job, instance, signal);
    signal.set_saturated(sum.saturated);
    if (!sum.saturated) signal.set_value(sum.value);
  }
}

void AddCensus(const ResourceCensus& census, v1::DeviceReport& report) {
  *report.mutable_resources() = census.total;
  for (const auto& [key, counts] : JobTotals(census)) {
    v1::JobReport& job = *report.add_jobs();
    job.set_tenant(key.tenant);
    job.set_job(key.job);
    *job.mutable_counts() = counts;
  }
  for (const Owner& owner : census.owners) {
    v1::OwnerReport& row = *report.add_owners();
    *row.mutable_process() = owner.process;
    row.mutable_process()->set_tenant(TenantOf(owner));
    *row.mutable_counts() = owner.counts;
    if (owner.ah_detail) *row.mutable_ah_detail() = *owner.ah_detail;
  }
}

}  // namespace

v1::HostReport MakeReport(const v1::Host& host, const Snapshot& snapshot) {
  v1::HostReport report;
  *report.mutable_host() = host;
  *report.mutable_time() = ToProto(snapshot.time);
  report.mutable_sources()->Add(snapshot.sources.begin(),
                                snapshot.sources.end());
  for (const DeviceSnapshot& device : snapshot.devices) {
    v1::DeviceReport& entry = *report.add_devices();
    *entry.mutable_device() = device.device;
    AddReadings(device.device, device.readings, entry);
    if (device.resources != nullptr) AddCensus(*device.resources, entry);
  }
  AddReadings(v1::Device(), snapshot.host_readings, report);
  return report;
}

}  // namespace rdmascope
