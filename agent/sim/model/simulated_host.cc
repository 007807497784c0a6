#include "agent/sim/model/simulated_host.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/sim/model/counters.h"
#include "agent/sim/model/tenants.h"
#include "agent/sim/model/traces.h"
#include "common/program.h"
#include "common/proto_time.h"
#include "common/protocol.h"

namespace rdmascope::sim {
namespace {

constexpr absl::Duration kCensusInterval = absl::Seconds(30);
// From the kernel's start to the agent's.
constexpr Seconds kBootTime = 25;

v1::Device DescribeDevice(const Plan& plan, const DeviceRef& ref) {
  const Machine& machine = plan.hosts[ref.host].machine;
  v1::Device device;
  device.set_id(absl::StrCat("sim-", ref.device));
  device.set_name(plan.DeviceName(ref));
  device.set_driver(machine.hardware->driver);
  v1::Port& port = *device.add_ports();
  port.set_number(1);
  port.set_link_layer(machine.hardware->link_layer);
  port.add_addresses(plan.Address(ref));
  for (int type = 0; type < kObjectCount; ++type) {
    (*device.mutable_limits())[kObjectNames[type]] =
        static_cast<uint64_t>(machine.limits[type]);
  }
  return device;
}

void AddSources(bool traced, v1::Schema& schema) {
  const auto add = [&](const char* name,
                       std::initializer_list<const char*> scopes) {
    v1::SourceStatus& source = *schema.add_sources();
    source.set_source(name);
    source.set_state(v1::SOURCE_STATE_WORKING);
    for (const char* scope : scopes) source.add_scopes(scope);
  };
  add("netlink", {scope::kPort});
  add("sysfs",
      {scope::kPort, scope::kDevice, scope::kCounters, scope::kStatus});
  add("verbs", {scope::kEvents});
  add("ethtool", {scope::kEthtool});
  add("resources", {scope::kResources, scope::kDeviceResources});
  if (!traced) return;
  add("ah", {scope::kAhCalls, scope::kAhErrors});
  add("cq", {scope::kCq, scope::kCqPolls, scope::kBusiestCqs});
  add("cm", {scope::kCm, scope::kCmRejects, scope::kCmPeers});
}

}  // namespace

struct SimulatedHost::Device {
  Device(const Plan& plan, const DeviceRef& ref, Random& random)
      : description(DescribeDevice(plan, ref)),
        counters(plan.hosts[ref.host], ref.device, random.Seed()),
        traces(plan.hosts[ref.host].traced
                   ? std::make_unique<Traces>(plan.hosts[ref.host], ref.device,
                                              random.Seed())
                   : nullptr),
        tenants(plan, ref, traces.get(), random.Seed()) {}

  v1::Device description;
  Counters counters;
  std::unique_ptr<Traces> traces;  // Null unless the host is traced.
  Tenants tenants;
};

SimulatedHost::SimulatedHost(const Plan& plan, size_t index)
    : plan_(plan),
      index_(index),
      host_(plan.hosts[index]),
      interval_(absl::ToDoubleSeconds(plan.interval)),
      start_ms_(absl::ToUnixMillis(plan.start)),
      ticks_per_census_(std::max<int64_t>(1, kCensusInterval / plan.interval)),
      random_(host_.seed),
      boot_(host_.life.from - kBootTime) {
  for (int number = 0; number < host_.machine.devices; ++number) {
    devices_.push_back(
        std::make_unique<Device>(plan, DeviceRef{index, number}, random_));
  }
  for (const Outage& outage : host_.outages) outages_.Add(outage);
  for (const SourceProblem& problem : host_.problems) problems_.Add(problem);
  for (const ClockError& error : host_.clock_errors) clock_errors_.Add(error);
}

SimulatedHost::~SimulatedHost() = default;

const Parcel* SimulatedHost::Tick() {
  const Seconds now = next_tick();
  ++ticks_;
  if (!host_.life.Contains(now)) {
    return StopAgent(host_.announces_departure ? v1::FAREWELL_HOST_DEPARTING
                                               : v1::FAREWELL_UNSPECIFIED,
                     now);
  }
  const bool outage_changed = outages_.MoveTo({now, now});
  if (outage_changed && outages_.current().empty()) ++connection_;
  const Outage* outage =
      outages_.current().empty() ? nullptr : outages_.current().front();

  if (outage != nullptr && outage->cause == Outage::kReboot) {
    if (!outage_changed) return nullptr;
    const Parcel* last =
        StopAgent(outage->announced ? v1::FAREWELL_HOST_REBOOTING
                                    : v1::FAREWELL_UNSPECIFIED,
                  now);
    boot_ = outage->period.until - kBootTime;
    ++boots_;
    firmware_ += outage->upgrades_firmware;
    for (const auto& device : devices_) device->counters.Clear();
    return last;
  }
  if (outage != nullptr && outage->cause == Outage::kAgentDown) {
    Advance({{now - interval_, now}, boot_, false});
    return StopAgent(outage->announced ? v1::FAREWELL_AGENT_STOPPING
                                       : v1::FAREWELL_UNSPECIFIED,
                     now);
  }

  if (run_id_ == 0) StartAgent();
  const Moment moment = {
      {now - interval_, now}, boot_, sequence_ % ticks_per_census_ == 0};
  Advance(moment);
  Pack(moment);
  if (outage == nullptr) return &packer_.parcel();
  if (outage->cause == Outage::kBatchesHeld)
    backlog_.push_back(packer_.parcel());
  return nullptr;
}

const Parcel* SimulatedHost::Depart() {
  return StopAgent(v1::FAREWELL_HOST_DEPARTING, next_tick() - interval_ + 1e-3);
}

void SimulatedHost::StartAgent() {
  run_id_ = random_.Seed() | 1;
  sequence_ = 0;
  schema_changed_ = true;
  for (const auto& device : devices_) {
    device->counters.Clear(scope::kEvents);
    if (device->traces != nullptr) device->traces->Restart();
  }
}

const Parcel* SimulatedHost::StopAgent(v1::Farewell farewell, Seconds now) {
  if (std::exchange(run_id_, 0) == 0 || farewell == v1::FAREWELL_UNSPECIFIED)
    return nullptr;
  packer_.Begin(nullptr);
  Stamp(now);
  packer_.parcel().batch.set_farewell(farewell);
  return &packer_.parcel();
}

void SimulatedHost::Advance(const Moment& moment) {
  schema_changed_ |= problems_.MoveTo({moment.now(), moment.now()});
  for (const auto& device : devices_) {
    schema_changed_ |= device->tenants.Advance(moment);
    if (device->traces != nullptr)
      schema_changed_ |= device->traces->Advance(moment);
    const bool was_present = device->counters.present();
    device->counters.Advance(moment, device->tenants.DemandIn(moment));
    if (ticks_ == 1) device->counters.Age(moment.now() - boot_, interval_);
    if (device->counters.present() != was_present) {
      schema_changed_ = true;
      device->description.set_incarnation(ticks_);
    }
  }
}

void SimulatedHost::Pack(const Moment& moment) {
  packer_.Begin(std::exchange(schema_changed_, false) ? NewSchema() : nullptr);
  Stamp(moment.now());
  const auto census_interval_ms = static_cast<uint32_t>(
      std::lround(static_cast<double>(ticks_per_census_) * interval_ * 1000));
  const std::vector<ReadingModel>& readings = host_.machine.hardware->readings;
  for (int number = 0; std::cmp_less(number, devices_.size()); ++number) {
    const Device& device = *devices_[number];
    if (!device.counters.present()) continue;
    const auto lost = [&](absl::string_view scope) {
      return std::ranges::any_of(
          problems_.current(), [&](const SourceProblem* problem) {
            return problem->scope == scope && problem->counter.empty() &&
                   !problem->recovered &&
                   (problem->device == number ||
                    problem->device == kEveryDevice);
          });
    };
    packer_.AddDevice(device.description);
    for (size_t reading = 0; reading < readings.size(); ++reading) {
      if (!lost(readings[reading].layout.scope))
        device.counters.Read(reading, packer_);
    }
    if (!lost(scope::kResources))
      device.tenants.Read(moment, census_interval_ms, packer_);
    if (device.traces != nullptr) device.traces->Read(packer_);
  }
}

void SimulatedHost::Stamp(Seconds now) {
  clock_errors_.MoveTo({now, now});
  Seconds wall = now;
  for (const ClockError* error : clock_errors_.current()) wall += error->ahead;
  v1::Batch& batch = packer_.parcel().batch;
  batch.set_sequence(++sequence_);
  batch.set_unix_ms(start_ms_ + std::llround(wall * 1e3));
  batch.set_monotonic_us(std::llround((now - boot_) * 1e6));
}

std::string SimulatedHost::id() const {
  // Each run is a new fleet, as two runs' histories of one host would overlap.
  return absl::StrFormat("%s-%x", host_.name,
                         Random(host_.seed + start_ms_).Seed() >> 16);
}

std::shared_ptr<v1::Schema> SimulatedHost::NewSchema() {
  auto schema = std::make_shared<v1::Schema>();
  schema->set_run_id(run_id_);
  v1::Host& host = *schema->mutable_host();
  host.set_name(host_.name);
  host.set_id(id());
  host.set_simulated(true);
  host.set_agent_version(std::string(Version()));
  host.set_kernel_release("simulated");
  host.set_boot_id(absl::StrCat(host.id(), "-boot", boots_));
  *host.mutable_interval() = ToProto(plan_.interval);
  auto& labels = *host.mutable_labels();
  labels["simulated"] = "true";
  labels["instance_type"] = host_.machine.name;
  labels["rack"] = host_.rack;
  labels["zone"] = host_.zone;
  for (const auto& device : devices_) {
    device->description.set_firmware_version(
        absl::StrCat("simulated-", firmware_ + 1));
  }

  AddSources(host_.traced, *schema);
  for (v1::SourceStatus& source : *schema->mutable_sources()) {
    for (const SourceProblem* planned : problems_.current()) {
      if (planned->source != source.source()) continue;
      const bool everywhere = planned->device == kEveryDevice;
      source.set_state(everywhere && planned->counter.empty()
                           ? v1::SOURCE_STATE_UNAVAILABLE
                           : v1::SOURCE_STATE_DEGRADED);
      v1::Problem& problem = *source.add_problems();
      if (!everywhere)
        problem.set_device(plan_.DeviceName({index_, planned->device}));
      problem.set_scope(planned->scope);
      problem.set_counter(planned->counter);
      problem.set_cause(planned->cause);
      problem.set_recovered(planned->recovered);
    }
  }
  return schema;
}

}  // namespace rdmascope::sim
