#include "agent/uplink/batcher.h"

#include <algorithm>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "agent/job_totals.h"
#include "agent/uplink/census_sets.h"
#include "agent/uplink/clean_names.h"
#include "common/proto_time.h"
#include "common/protocol.h"
#include "common/resource_types.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"

namespace rdmascope {
namespace {

// All that the schema says about one counter set.
struct SetShape {
  std::optional<uint32_t> device;  // Unset for the whole host.
  uint32_t port = 0;
  std::string scope;
  std::shared_ptr<const std::vector<std::string>> names;
  std::string tenant;
  std::string job;
  uint32_t interval_ms = 0;
  std::string instance;
  absl::Duration start;

  bool operator==(const SetShape& other) const {
    return device == other.device && port == other.port &&
           scope == other.scope && tenant == other.tenant && job == other.job &&
           instance == other.instance && start == other.start &&
           (names == other.names || *names == *other.names);
  }
};

SetShape ShapeOf(std::optional<uint32_t> device, const Reading& reading) {
  return {.device = device,
          .port = reading.port,
          .scope = reading.scope,
          .names = reading.names,
          .tenant = reading.tenant,
          .job = reading.job,
          .instance = reading.instance,
          .start = reading.start};
}

// Equal for snapshots with equal devices and sources. Far cheaper than
// comparing the messages by reflection.
std::string Fingerprint(const Snapshot& snapshot) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream out(&stream);
    out.SetSerializationDeterministic(true);
    const auto write = [&](const google::protobuf::MessageLite& message) {
      out.WriteVarint64(message.ByteSizeLong());
      message.SerializeWithCachedSizes(&out);
    };
    out.WriteVarint64(snapshot.devices.size());
    for (const DeviceSnapshot& device : snapshot.devices) write(device.device);
    for (const v1::SourceStatus& source : snapshot.sources) write(source);
  }
  return bytes;
}

void AddSets(const std::vector<SetShape>& shapes, v1::Schema& schema) {
  std::map<std::pair<std::string, std::vector<std::string>>, uint32_t> layouts;
  for (const SetShape& shape : shapes) {
    const auto [known, is_new] =
        layouts.try_emplace({shape.scope, *shape.names}, layouts.size());
    if (is_new) {
      v1::Layout& layout = *schema.add_layouts();
      layout.set_scope(shape.scope);
      AddDistinctNames(*shape.names, layout);
    }
    v1::CounterSet& set = *schema.add_sets();
    set.set_device(shape.device.value_or(0));
    set.set_whole_host(!shape.device);
    set.set_port(shape.port);
    set.set_layout(known->second);
    set.set_tenant(shape.tenant);
    set.set_job(shape.job);
    set.set_interval_ms(shape.interval_ms);
    set.set_instance(shape.instance);
    set.set_start_us(absl::ToInt64Microseconds(shape.start));
  }
}

void AddValues(size_t set, const std::vector<uint64_t>& values,
               absl::Duration read_time, v1::Batch& batch) {
  batch.add_sets(set);
  batch.add_offsets_us(absl::ToInt64Microseconds(read_time) -
                       batch.monotonic_us());
  batch.mutable_values()->Add(values.begin(), values.end());
}

uint64_t ObjectCount(const v1::ResourceCounts& counts) {
  uint64_t objects = 0;
  for (const ResourceType& type : ResourceTypes()) {
    if (type.name == "mr_bytes" || type.name == "ah_slots") continue;
    objects += type.In(counts).value_or(0);
  }
  return objects;
}

// Lists the owners on all devices or, if there are too many, the largest.
void AddProcesses(const Snapshot& snapshot, v1::Batch& batch) {
  struct Row {
    uint32_t device;
    const Owner* owner;
    uint64_t objects;
  };
  std::vector<Row> rows;
  for (uint32_t device = 0; device < snapshot.devices.size(); ++device) {
    const ResourceCensus* census = snapshot.devices[device].resources.get();
    if (census == nullptr) continue;
    for (const Owner& owner : census->owners) {
      rows.push_back({device, &owner, ObjectCount(owner.counts)});
    }
  }
  if (rows.size() > kMaxProcessRows) {
    std::ranges::sort(rows, std::greater(), &Row::objects);
    rows.resize(kMaxProcessRows);
  }
  for (const Row& row : rows) {
    v1::ProcessUsage& usage = *batch.add_processes();
    *usage.mutable_process() = row.owner->process;
    usage.mutable_process()->set_tenant(TenantOf(*row.owner));
    CleanNames(*usage.mutable_process());
    usage.set_device(row.device);
    *usage.mutable_counts() = row.owner->counts;
    if (row.owner->ah_detail) {
      *usage.mutable_ah_detail() = *row.owner->ah_detail;
      *usage.mutable_ah_detail()->mutable_read_time() = ToProto(snapshot.time);
    }
  }
}

}  // namespace

uint64_t NewRunId() {
  std::random_device entropy;
  return std::uniform_int_distribution<uint64_t>(1)(entropy);
}

class Batcher::Impl {
 public:
  Impl(v1::Host host, uint64_t run_id, absl::Duration census_interval)
      : host_(std::move(host)),
        run_id_(run_id),
        census_interval_ms_(absl::ToInt64Milliseconds(
            std::min(std::max(census_interval, FromProto(host_.interval())),
                     kMaxInterval))) {
    UpdateSchema({}, {});
  }

  void set_state_id(uint64_t state_id) { state_id_ = state_id; }

  Parcel Pack(const Snapshot& snapshot) {
    v1::Batch batch = NextBatch(snapshot.time, snapshot.monotonic_time);
    std::vector<SetShape> shapes;
    shapes.reserve(shapes_.size());
    std::map<std::string, CensusSets> censuses;
    for (uint32_t index = 0; index < snapshot.devices.size(); ++index) {
      const DeviceSnapshot& device = snapshot.devices[index];
      for (const Reading& reading : device.readings) {
        AddValues(shapes.size(), reading.values, reading.monotonic_time, batch);
        shapes.push_back(ShapeOf(index, reading));
      }

      CensusSets& census = censuses[device.device.id()];
      census = std::move(censuses_[device.device.id()]);
      if (device.resources != nullptr) census.Update(*device.resources);
      for (const CensusSets::Set& set : census.sets()) {
        if (device.resources != nullptr) {
          AddValues(shapes.size(), set.values, device.resources->monotonic_time,
                    batch);
        }
        shapes.push_back({index, 0, set.scope, set.names, set.tenant, set.job,
                          census_interval_ms_});
      }
    }
    for (const Reading& reading : snapshot.host_readings) {
      AddValues(shapes.size(), reading.values, reading.monotonic_time, batch);
      shapes.push_back(ShapeOf(std::nullopt, reading));
    }
    censuses_ = std::move(censuses);
    AddProcesses(snapshot, batch);
    UpdateSchema(snapshot, std::move(shapes));
    return {schema_, std::move(batch)};
  }

  Parcel PackFarewell(v1::Farewell farewell, absl::Time time,
                      absl::Duration monotonic_time) {
    Parcel parcel = {schema_, NextBatch(time, monotonic_time)};
    parcel.batch.set_farewell(farewell);
    return parcel;
  }

 private:
  v1::Batch NextBatch(absl::Time time, absl::Duration monotonic_time) {
    v1::Batch batch;
    batch.set_sequence(++sequence_);
    batch.set_unix_ms(absl::ToUnixMillis(time));
    batch.set_monotonic_us(absl::ToInt64Microseconds(monotonic_time));
    return batch;
  }

  void UpdateSchema(const Snapshot& snapshot, std::vector<SetShape> shapes) {
    std::string fingerprint = Fingerprint(snapshot);
    if (fingerprint == fingerprint_ && shapes == shapes_ &&
        schema_->state_id() == state_id_) {
      return;
    }
    auto schema = std::make_shared<v1::Schema>();
    *schema->mutable_host() = host_;
    schema->set_run_id(run_id_);
    for (const DeviceSnapshot& device : snapshot.devices)
      *schema->add_devices() = device.device;
    schema->mutable_sources()->Add(snapshot.sources.begin(),
                                   snapshot.sources.end());
    schema->set_state_id(state_id_);
    AddSets(shapes, *schema);
    CleanNames(*schema);
    schema_ = std::move(schema);
    fingerprint_ = std::move(fingerprint);
    shapes_ = std::move(shapes);
  }

  const v1::Host host_;
  const uint64_t run_id_;
  const uint32_t census_interval_ms_;
  uint64_t state_id_ = 0;
  uint64_t sequence_ = 0;
  std::map<std::string, CensusSets> censuses_;  // By device id.
  // The last schema, and what it was made from.
  std::shared_ptr<const v1::Schema> schema_;
  std::string fingerprint_;
  std::vector<SetShape> shapes_;
};

Batcher::Batcher(v1::Host host, uint64_t run_id, absl::Duration census_interval)
    : impl_(std::make_unique<Impl>(std::move(host), run_id, census_interval)) {}

Batcher::~Batcher() = default;

void Batcher::set_state_id(uint64_t state_id) { impl_->set_state_id(state_id); }

Parcel Batcher::Pack(const Snapshot& snapshot) { return impl_->Pack(snapshot); }

Parcel Batcher::PackFarewell(v1::Farewell farewell, absl::Time time,
                             absl::Duration monotonic_time) {
  return impl_->PackFarewell(farewell, time, monotonic_time);
}

}  // namespace rdmascope
