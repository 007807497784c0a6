#include "agent/once/report.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "agent/job_totals.h"
#include "common/catalog/catalog.h"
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

void AddReadings(const DeviceSnapshot& snapshot, v1::DeviceReport& report) {
  const v1::Device& device = snapshot.device;
  std::vector<Reading> readings = snapshot.readings;
  std::ranges::sort(readings, {}, [](const Reading& reading) {
    return std::tie(reading.port, reading.scope);
  });

  // The signals are one array, so their addresses keep the catalogue's order.
  std::map<std::pair<uint32_t, const SignalInfo*>, SignalSum> sums;
  for (const Reading& reading : readings) {
    // What a device with one port counts, that port counts.
    const uint32_t signal_port =
        device.ports_size() == 1 ? device.ports(0).number() : reading.port;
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
      if (info.signal != nullptr)
        sums[{signal_port, info.signal}].Add(info, reading.values[i]);
    }
  }
  for (const auto& [key, sum] : sums) {
    v1::SignalReport& signal = *report.add_signals();
    signal.set_port(key.first);
    signal.set_name(std::string(key.second->name));
    signal.set_unit(std::string(key.second->unit));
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
    AddReadings(device, entry);
    if (device.resources != nullptr) AddCensus(*device.resources, entry);
  }
  return report;
}

std::string FormatNumber(double value) {
  return absl::StrFormat("%.*f", value == std::floor(value) ? 0 : 6, value);
}

std::string StateName(v1::SourceState state) {
  return absl::AsciiStrToLower(
      absl::StripPrefix(v1::SourceState_Name(state), "SOURCE_STATE_"));
}

}  // namespace rdmascope
