#include "agent/sim/model/packer.h"

#include <string>
#include <utility>

namespace rdmascope::sim {

void Packer::Begin(std::shared_ptr<v1::Schema> schema) {
  schema_ = std::move(schema);
  if (schema_ != nullptr) {
    parcel_.schema = schema_;
    layouts_.clear();
  }
  parcel_.batch.Clear();
  devices_ = 0;
  sets_ = 0;
}

void Packer::AddDevice(const v1::Device& device) {
  if (schema_ != nullptr) *schema_->add_devices() = device;
  ++devices_;
}

std::span<uint64_t> Packer::Read(const SetShape& shape) {
  v1::Batch& batch = parcel_.batch;
  batch.add_sets(sets_);
  batch.add_offsets_us(0);
  List(shape);
  const int count = static_cast<int>(shape.layout.names.size());
  batch.mutable_values()->Reserve(batch.values_size() + count);
  return {batch.mutable_values()->AddNAlreadyReserved(count),
          shape.layout.names.size()};
}

void Packer::Describe(const SetShape& shape) {
  const auto [known, is_new] =
      layouts_.try_emplace(&shape.layout, layouts_.size());
  if (is_new) {
    v1::Layout& layout = *schema_->add_layouts();
    layout.set_scope(shape.layout.scope);
    for (const std::string& name : shape.layout.names) layout.add_names(name);
  }
  v1::CounterSet& set = *schema_->add_sets();
  set.set_device(device());
  set.set_port(shape.port);
  set.set_layout(known->second);
  set.set_tenant(std::string(shape.tenant));
  set.set_job(std::string(shape.job));
  set.set_instance(std::string(shape.instance));
  set.set_interval_ms(shape.interval_ms);
  set.set_start_us(shape.start_us);
}

}  // namespace rdmascope::sim
