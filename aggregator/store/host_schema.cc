#include "aggregator/store/host_schema.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "aggregator/store/interner.h"
#include "common/proto_time.h"
#include "common/protocol.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {
namespace {

// A thousand years: far from any real clock, and from overflow.
constexpr int64_t kMaxMonotonicUs = int64_t{1} << 55;

// These keep a process's row small, whatever fields a later agent adds.
constexpr size_t kMaxProcessBytes = 4096;
constexpr size_t kMaxAhDetailBytes = 4096;

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

absl::Status CheckText(absl::string_view field, absl::string_view text) {
  if (text.size() <= kMaxNameBytes) return absl::OkStatus();
  return Invalid(field, " has ", text.size(), " bytes; the limit is ",
                 kMaxNameBytes);
}

absl::Status CheckName(absl::string_view field, absl::string_view name) {
  return name.empty() ? Invalid(field, " is empty") : CheckText(field, name);
}

absl::Status CheckInterval(absl::string_view field, absl::Duration interval) {
  if (interval >= kMinInterval && interval <= kMaxInterval) {
    return absl::OkStatus();
  }
  return Invalid(field, " is ", absl::FormatDuration(interval),
                 "; it must be from ", absl::FormatDuration(kMinInterval),
                 " to ", absl::FormatDuration(kMaxInterval));
}

absl::Status CheckIndex(absl::string_view field, uint32_t index, size_t size) {
  if (index < size) return absl::OkStatus();
  return Invalid(field, " is ", index, ", but the schema lists only ", size);
}

absl::Status CheckHost(const v1::Host& host) {
  RETURN_IF_ERROR(CheckName("schema.host.id", host.id()));
  RETURN_IF_ERROR(CheckName("schema.host.name", host.name()));
  RETURN_IF_ERROR(CheckName("schema.host.boot_id", host.boot_id()));
  RETURN_IF_ERROR(CheckText("schema.host.tenant", host.tenant()));
  for (const auto& label : host.labels()) {
    RETURN_IF_ERROR(CheckName("a key of schema.host.labels", label.first));
    RETURN_IF_ERROR(CheckText("a value of schema.host.labels", label.second));
  }
  return CheckInterval("schema.host.interval", FromProto(host.interval()));
}

absl::Status CheckDevices(const v1::Schema& schema) {
  std::set<absl::string_view> ids;
  for (const v1::Device& device : schema.devices()) {
    RETURN_IF_ERROR(CheckName("schema.devices.id", device.id()));
    RETURN_IF_ERROR(CheckName("schema.devices.name", device.name()));
    if (!ids.insert(device.id()).second) {
      return Invalid("schema.devices has ", Quoted(device.id()), " twice");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckLayout(const v1::Layout& layout) {
  RETURN_IF_ERROR(CheckName("schema.layouts.scope", layout.scope()));
  if (layout.scope().find('/') != std::string::npos) {
    return Invalid("schema.layouts.scope ", Quoted(layout.scope()), " has '/'");
  }
  if (layout.names().empty()) return Invalid("schema.layouts.names is empty");
  std::set<absl::string_view> names;
  for (const std::string& name : layout.names()) {
    RETURN_IF_ERROR(CheckName("one of schema.layouts.names", name));
    if (!names.insert(name).second) {
      return Invalid("schema.layouts.names has ", Quoted(name), " twice");
    }
  }
  return absl::OkStatus();
}

// Two sets may share a place if their layouts differ: a schema can then list a
// set both with and without a counter that comes and goes.
absl::Status CheckSets(const v1::Schema& schema) {
  std::set<std::string> seen;
  for (v1::CounterSet set : schema.sets()) {
    if (set.whole_host()) {
      if (set.port() != 0) return Invalid("schema.sets.whole_host has a port");
      set.clear_device();
    } else {
      RETURN_IF_ERROR(CheckIndex("schema.sets.device", set.device(),
                                 schema.devices_size()));
    }
    RETURN_IF_ERROR(
        CheckIndex("schema.sets.layout", set.layout(), schema.layouts_size()));
    RETURN_IF_ERROR(CheckText("schema.sets.tenant", set.tenant()));
    RETURN_IF_ERROR(CheckText("schema.sets.job", set.job()));
    RETURN_IF_ERROR(CheckText("schema.sets.instance", set.instance()));
    if (set.interval_ms() != 0) {
      RETURN_IF_ERROR(CheckInterval("schema.sets.interval_ms",
                                    absl::Milliseconds(set.interval_ms())));
    }
    if (set.start_us() < 0) return Invalid("schema.sets.start_us is negative");
    set.clear_interval_ms();
    set.clear_start_us();
    if (!seen.insert(set.SerializeAsString()).second) {
      return Invalid("schema.sets has {", set.ShortDebugString(), "} twice");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckReadings(const HostSchema& schema, const v1::Batch& batch) {
  if (batch.offsets_us_size() != batch.sets_size()) {
    return Invalid("batch.offsets_us has ", batch.offsets_us_size(),
                   " entries for ", batch.sets_size(), " sets");
  }
  std::vector<bool> seen(schema.tracks.size());
  int64_t values = 0;
  for (int i = 0; i < batch.sets_size(); ++i) {
    const uint32_t set = batch.sets(i);
    RETURN_IF_ERROR(CheckIndex("one of batch.sets", set, seen.size()));
    if (seen[set]) return Invalid("batch.sets has ", set, " twice");
    seen[set] = true;
    values += schema.tracks[set]->layout->names_size();
    if (batch.offsets_us(i) < -batch.monotonic_us() ||
        batch.offsets_us(i) > kMaxMonotonicUs) {
      return Invalid("one of batch.offsets_us is out of range");
    }
    const Track& track = *schema.tracks[set];
    if (batch.monotonic_us() + batch.offsets_us(i) < track.set.start_us()) {
      return Invalid("a set of the scope ", Quoted(track.layout->scope()),
                     " was read before its start_us");
    }
  }
  if (batch.values_size() != values) {
    return Invalid("batch.values has ", batch.values_size(),
                   " entries, but its sets have ", values, " counters");
  }
  return absl::OkStatus();
}

absl::Status CheckAhDetail(const v1::AhDetail& detail) {
  if (detail.ByteSizeLong() > kMaxAhDetailBytes) {
    return Invalid("batch.processes.ah_detail has ", detail.ByteSizeLong(),
                   " bytes; the limit is ", kMaxAhDetailBytes);
  }
  const v1::Histogram& ages = detail.age_seconds();
  if (detail.has_age_seconds() &&
      ages.counts_size() != ages.upper_bounds_size() + 1) {
    return Invalid("batch.processes.ah_detail.age_seconds has ",
                   ages.counts_size(), " counts for ", ages.upper_bounds_size(),
                   " bounds");
  }
  return absl::OkStatus();
}

absl::Status CheckProcesses(const HostSchema& schema, const v1::Batch& batch) {
  if (static_cast<size_t>(batch.processes_size()) > kMaxProcessRows) {
    return Invalid("batch.processes has ", batch.processes_size(),
                   " rows; the limit is ", kMaxProcessRows);
  }
  for (const v1::ProcessUsage& usage : batch.processes()) {
    const v1::Process& process = usage.process();
    RETURN_IF_ERROR(CheckIndex("batch.processes.device", usage.device(),
                               schema.inventory->devices.size()));
    RETURN_IF_ERROR(CheckAhDetail(usage.ah_detail()));
    RETURN_IF_ERROR(CheckText("batch.processes.command", process.command()));
    RETURN_IF_ERROR(CheckText("batch.processes.tenant", process.tenant()));
    RETURN_IF_ERROR(CheckText("batch.processes.job", process.job()));
    if (process.ByteSizeLong() + usage.counts().ByteSizeLong() >
        kMaxProcessBytes) {
      return Invalid("one of batch.processes is over the limit of ",
                     kMaxProcessBytes, " bytes");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<HostSchema>> HostSchema::Make(
    const v1::Schema& schema, Interner& interner) {
  if (schema.run_id() == 0) return Invalid("schema.run_id is 0");
  RETURN_IF_ERROR(CheckHost(schema.host()));
  RETURN_IF_ERROR(CheckDevices(schema));
  RETURN_IF_ERROR(CheckSets(schema));
  std::vector<std::shared_ptr<const v1::Layout>> layouts;
  for (const v1::Layout& layout : schema.layouts()) {
    RETURN_IF_ERROR(CheckLayout(layout));
    layouts.push_back(interner.Layout(CanonicalBytes(layout)));
  }

  auto made = std::make_shared<HostSchema>();
  made->run_id = schema.run_id();
  made->state_id = schema.state_id();
  made->inventory = interner.InventoryOf(schema);
  made->bytes = schema.SerializeAsString();
  for (const v1::CounterSet& set : schema.sets()) {
    made->tracks.push_back(interner.TrackOf(
        made->inventory->host,
        set.whole_host() ? interner.Device("")
                         : made->inventory->devices[set.device()],
        layouts[set.layout()], set));
  }
  return made;
}

absl::Status HostSchema::Check(const v1::Batch& batch) const {
  if (batch.sequence() == 0) return Invalid("batch.sequence is 0");
  if (batch.unix_ms() <= 0) return Invalid("batch.unix_ms is not positive");
  if (batch.unix_ms() > kMaxUnixMs)
    return Invalid("batch.unix_ms is out of range");
  if (batch.monotonic_us() < 0 || batch.monotonic_us() > kMaxMonotonicUs) {
    return Invalid("batch.monotonic_us is out of range");
  }
  RETURN_IF_ERROR(CheckReadings(*this, batch));
  return CheckProcesses(*this, batch);
}

}  // namespace rdmascope
