#include "aggregator/store/admission.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/protocol.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

absl::Status CheckSize(absl::string_view field, size_t size,
                       absl::string_view unit, size_t limit) {
  if (size <= limit) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(field, " has ", size, " ", unit, "; the limit is ", limit));
}

bool IsHardware(const Track& track) {
  const std::string& name = track.layout->scope();
  return track.set.tenant().empty() &&
         (name == scope::kPort || name == scope::kDevice ||
          name == scope::kCounters || name == scope::kCountersExt ||
          name == scope::kStatus || name == scope::kDeviceResources);
}

// Sets of a lower rank are kept first.
constexpr int kRanks = 3;
int Rank(const Track& track) {
  return IsHardware(track) ? 0 : track.set.tenant().empty() ? 1 : 2;
}

template <typename Keeps>
void KeepSets(const HostSchema& schema, const Keeps& keeps, v1::Batch& batch) {
  auto& values = *batch.mutable_values();
  int sets_kept = 0;
  int values_kept = 0;
  int values_read = 0;
  for (int i = 0; i < batch.sets_size(); ++i) {
    const int width = schema.tracks[batch.sets(i)]->layout->names_size();
    if (keeps(batch.sets(i))) {
      batch.set_sets(sets_kept, batch.sets(i));
      batch.set_offsets_us(sets_kept++, batch.offsets_us(i));
      for (int j = 0; j < width; ++j) {
        values[values_kept++] = values[values_read + j];
      }
    }
    values_read += width;
  }
  batch.mutable_sets()->Truncate(sets_kept);
  batch.mutable_offsets_us()->Truncate(sets_kept);
  values.Truncate(values_kept);
}

}  // namespace

absl::Status CheckLimits(const v1::Schema& schema, const StoreLimits& limits) {
  RETURN_IF_ERROR(CheckSize("schema.host.labels", schema.host().labels_size(),
                            "entries", limits.labels));
  RETURN_IF_ERROR(CheckSize("schema.devices", schema.devices_size(), "entries",
                            limits.devices));
  RETURN_IF_ERROR(
      CheckSize("schema.sets", schema.sets_size(), "entries", limits.sets));
  RETURN_IF_ERROR(CheckSize("schema.layouts", schema.layouts_size(), "entries",
                            limits.sets));
  size_t bytes = schema.host().ByteSizeLong();
  // An empty one takes memory too.
  for (const auto& source : schema.sources()) bytes += source.SpaceUsedLong();
  for (const auto& device : schema.devices()) bytes += device.ByteSizeLong();
  return CheckSize("schema", bytes, "bytes of host, devices and sources",
                   limits.inventory_bytes);
}

void ChooseSets(const StoreLimits& limits, HostSchema& schema) {
  std::vector<bool> left_out(schema.tracks.size());
  std::set<absl::string_view> tenants;
  size_t series = 0;
  for (int rank = 0; rank < kRanks; ++rank) {
    for (size_t i = 0; i < schema.tracks.size(); ++i) {
      const Track& track = *schema.tracks[i];
      if (Rank(track) != rank) continue;
      const std::string& tenant = track.set.tenant();
      if (series + track.layout->names_size() > limits.series) {
        schema.excess = absl::StrCat(limits.series, " series");
        left_out[i] = true;
      } else if (!tenant.empty() && tenants.size() == limits.tenants &&
                 !tenants.contains(tenant)) {
        schema.excess = absl::StrCat(limits.tenants, " tenants");
        left_out[i] = true;
      } else {
        series += track.layout->names_size();
        if (!tenant.empty()) tenants.insert(tenant);
      }
    }
  }
  if (!schema.excess.empty()) schema.left_out = std::move(left_out);
}

void DropLeftOut(const HostSchema& schema, v1::Batch& batch) {
  KeepSets(schema, [&](uint32_t set) { return !schema.left_out[set]; }, batch);
}

void KeepOnlyHardware(const HostSchema& schema, v1::Batch& batch) {
  KeepSets(
      schema, [&](uint32_t set) { return IsHardware(*schema.tracks[set]); },
      batch);
}

}  // namespace rdmascope
