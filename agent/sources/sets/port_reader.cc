#include "agent/sources/sets/port_reader.h"

#include <map>
#include <utility>

#include "common/protocol.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

using Values = std::map<std::string, uint64_t>;

absl::StatusOr<Values> ReadPort(PortSettings& settings) {
  Values values;
  RETURN_IF_ERROR(settings.nldev().PortCounters(
      settings.port(), [&](absl::string_view name, uint64_t value) {
        values.emplace(name, value);
      }));
  return values;
}

}  // namespace

PortReader::PortReader(DeviceAddress address, uint32_t port,
                       ProcessLookup look_up)
    : address_(std::move(address)),
      port_(port),
      qps_(port, std::move(look_up)) {}

void PortReader::Add(const SamplingPoint& point) {
  for (const SamplingPoint* earlier : accepted_) {
    if (!Contradict(*earlier, point)) continue;
    refused_.emplace_back(&point, earlier);
    return;
  }
  accepted_.push_back(&point);
  const auto share = [](std::vector<std::string> names) {
    return std::make_shared<const std::vector<std::string>>(std::move(names));
  };
  if (!point.flows.empty()) {
    flows_.push_back({&point, share({"packets", "bytes"})});
  } else if (!point.optional.empty()) {
    optional_.push_back(
        {&point, share({point.optional.begin(), point.optional.end()})});
    wanted_.optional.insert(point.optional.begin(), point.optional.end());
  } else {
    qps_.Add(point, wanted_);
  }
}

void PortReader::Read(const Tick& tick, absl::StatusOr<PortSettings>& settings,
                      DeviceReport& report) {
  for (const auto& [point, earlier] : refused_) {
    PointReport{*point, port_, report}.AddProblem(
        absl::StrCat("it contradicts ", earlier->scope, ": ", kContradiction));
  }
  for (size_t i = 0; i < flows_.size(); ++i) {
    const PointReport out{*flows_[i].config, port_, report};
    const absl::Status read = ReadFlows(tick, i, out);
    if (!read.ok()) out.AddProblem(read.message());
  }
  if (settings.ok()) {
    const absl::Status& released = releasing_.Try(
        tick.monotonic_time, [&] { return settings->ReleaseAllBut(wanted_); });
    if (!released.ok()) {
      report.AddProblem(port_, scope::kSetPrefix, "",
                        absl::StrCat("what an earlier run set is not undone: ",
                                     released.message()));
    }
  }
  ReadOptional(tick, settings, report);
  qps_.Read(tick, settings, report);
}

absl::Status PortReader::ReadFlows(const Tick& tick, size_t index,
                                   const PointReport& out) {
  FlowPoint& point = flows_[index];
  if (point.counter == nullptr) {
    RETURN_IF_ERROR(point.creating.Try(tick.monotonic_time, [&] {
      // With a priority each, sets that match the same packet all count it.
      ASSIGN_OR_RETURN(
          point.counter,
          FlowCounter::Create(address_, port_, index, out.point.flows));
      return absl::OkStatus();
    }));
    point.start = tick.monotonic_time;
  }
  ASSIGN_OR_RETURN(const FlowCounter::Counts counts, point.counter->Read());
  out.Add({.names = point.names,
           .values = {counts.packets, counts.bytes},
           .monotonic_time = out.device.Now(),
           .start = point.start});
  return absl::OkStatus();
}

void PortReader::ReadOptional(const Tick& tick,
                              absl::StatusOr<PortSettings>& settings,
                              DeviceReport& report) {
  std::vector<const OptionalPoint*> enabled;
  for (OptionalPoint& point : optional_) {
    const absl::Status& status = point.enabling.Try(tick.monotonic_time, [&] {
      RETURN_IF_ERROR(settings.status());
      ASSIGN_OR_RETURN(const bool from_zero,
                       settings->EnsureOptional(point.config->optional));
      if (from_zero) point.start = tick.monotonic_time;
      return absl::OkStatus();
    });
    if (status.ok()) {
      enabled.push_back(&point);
    } else {
      PointReport{*point.config, port_, report}.AddProblem(status.message());
    }
  }
  if (enabled.empty()) return;

  const absl::StatusOr<Values> values = ReadPort(*settings);
  const absl::Duration now = report.Now();
  for (const OptionalPoint* point : enabled) {
    const PointReport out{*point->config, port_, report};
    if (!values.ok()) {
      out.AddProblem(
          absl::StrCat("STAT_GET failed: ", values.status().message()));
      continue;
    }
    Reading reading{
        .names = point->names, .monotonic_time = now, .start = point->start};
    for (const std::string& name : *point->names) {
      if (values->contains(name)) reading.values.push_back(values->at(name));
    }
    if (reading.values.size() == point->names->size()) {
      out.Add(std::move(reading));
    } else {
      out.AddProblem("another program switched a counter off");
    }
  }
}

}  // namespace rdmascope
