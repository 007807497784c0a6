#include "agent/metrics/page.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/once/render.h"
#include "common/metrics/exposition.h"
#include "common/metrics/process.h"

namespace rdmascope {
namespace {

// Null if the device was not there, or has been registered anew since.
std::shared_ptr<const ResourceCensus> CensusIn(const Snapshot& snapshot,
                                               const v1::Device& device) {
  for (const DeviceSnapshot& one : snapshot.devices) {
    if (one.device.id() == device.id() &&
        one.device.incarnation() == device.incarnation()) {
      return one.resources;
    }
  }
  return nullptr;
}

}  // namespace

std::shared_ptr<const Snapshot> MetricsPage::latest() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

void MetricsPage::Publish(Snapshot snapshot) {
  const std::shared_ptr<const Snapshot> before = latest();
  for (DeviceSnapshot& device : snapshot.devices) {
    if (device.resources != nullptr || before == nullptr) continue;
    auto census = CensusIn(*before, device.device);
    if (census != nullptr && snapshot.monotonic_time - census->monotonic_time <=
                                 options_.census_lasts) {
      device.resources = std::move(census);
    }
  }
  auto shared = std::make_shared<const Snapshot>(std::move(snapshot));
  const std::lock_guard lock(mutex_);
  latest_ = std::move(shared);
}

absl::StatusOr<std::string> MetricsPage::Text(absl::Duration now) {
  const std::shared_ptr<const Snapshot> snapshot = latest();
  if (snapshot == nullptr) {
    return absl::UnavailableError("the devices have not been read yet");
  }
  if (now - snapshot->monotonic_time > options_.tick_lasts) {
    return absl::UnavailableError(
        absl::StrCat("the devices have not been read for over ",
                     absl::FormatDuration(options_.tick_lasts)));
  }
  if (rendered_.lock() != snapshot) {
    text_ = RenderPrometheus(options_.host, *snapshot);
    rendered_ = snapshot;
  }
  Exposition own;
  own.Add({"rdmascope_read_timestamp_seconds",
           "When the agent last read the devices."},
          {}, absl::ToDoubleSeconds(snapshot->time - absl::UnixEpoch()));
  AddBuildInfo("agent", own);
  AddProcessMetrics(own);
  return text_ + own.Text();
}

}  // namespace rdmascope
