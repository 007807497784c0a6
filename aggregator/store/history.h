// History as the store hands it to queries: raw, and one host at a time.

#ifndef RDMASCOPE_AGGREGATOR_STORE_HISTORY_H_
#define RDMASCOPE_AGGREGATOR_STORE_HISTORY_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/time/time.h"
#include "aggregator/store/calm.h"
#include "aggregator/store/column.h"
#include "aggregator/store/time_range.h"
#include "common/catalog/catalog.h"
#include "rdmascope/store/v1/store.pb.h"
#include "rdmascope/v1/ingest.pb.h"

namespace rdmascope {

inline std::string FormatUnixMs(UnixMs time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromUnixMillis(time),
                          absl::UTCTimeZone());
}

inline TimeRange TimeOf(const Column& unix_ms) {
  return {static_cast<UnixMs>(unix_ms.first()),
          static_cast<UnixMs>(unix_ms.last())};
}

// The longest wait for something read every `interval_ms` that is not a gap.
// It allows for one missed tick, and for delays on the way.
constexpr int64_t MaxGapMs(int64_t interval_ms) {
  return interval_ms * 5 / 2 + 2000;
}

inline int64_t IntervalMs(const v1::Host& host) {
  return host.interval().seconds() * 1000 + host.interval().nanos() / 1000000;
}

// What the catalogue makes of a layout, on one driver.
struct Meanings {
  Meanings(absl::string_view driver, std::shared_ptr<const v1::Layout> of);

  std::shared_ptr<const v1::Layout> layout;
  std::vector<CounterInfo> by_position;
  CalmCues calm_cues;
};

// A counter set, with all that describes it. A change to any of that, such as a
// label, a rename or a reboot, starts a new track.
struct Track {
  // `meanings` are those on the device's driver.
  Track(std::shared_ptr<const v1::Host> of_host,
        std::shared_ptr<const v1::Device> of_device,
        std::shared_ptr<const Meanings> of_layout, v1::CounterSet of_set);

  int64_t interval_ms() const { return interval_ms_; }
  int64_t max_gap_ms() const { return MaxGapMs(interval_ms_); }

  // The device's. A scan would wait longer for memory than for anything else,
  // so what it needs of every track is kept in the track.
  absl::string_view device_id() const {
    return {device_id_.data(), device_id_.size()};
  }
  // As set.port(), but a lone port also gets its device's counters. Objects and
  // traces stay the device's.
  uint32_t port() const { return port_; }

  std::shared_ptr<const Meanings> meanings;
  std::shared_ptr<const v1::Host> host;
  std::shared_ptr<const v1::Device> device;
  std::shared_ptr<const v1::Layout> layout;
  // In what a tenant sees: which of its spells on the device this is of.
  int spell = 0;
  // Its `device` and `layout` indexes mean nothing here.
  v1::CounterSet set;

 private:
  int64_t interval_ms_;
  uint32_t port_;
  absl::InlinedVector<char, 24> device_id_;
};

// Whether the device's counters and objects carried on from one to the other.
inline bool SameEpoch(const Track& a, const Track& b) {
  return &a == &b || (a.host->boot_id() == b.host->boot_id() &&
                      a.device->incarnation() == b.device->incarnation());
}

// What a host has, and how well its agent sees it.
struct Inventory {
  std::shared_ptr<const v1::Host> host;
  std::vector<std::shared_ptr<const v1::Device>> devices;
  std::vector<v1::SourceStatus> sources;

  int64_t max_gap_ms() const { return MaxGapMs(IntervalMs(*host)); }
};

// A stretch of batches with one inventory and no gap. Stretches may overlap.
struct Presence {
  std::shared_ptr<const Inventory> inventory;
  TimeRange time;
  // That of its last batch.
  v1::Farewell farewell = v1::FAREWELL_UNSPECIFIED;
};

// A host over all of its history.
struct HostLife {
  // `time` runs from its first batch to its latest; the rest is the latest's.
  Presence whole;
  std::vector<std::string> former_names;
  // From each time that it departed and came back to its first batch after
  // that.
  std::vector<TimeRange> absences;
  std::vector<store::v1::Flag> flags;
  std::vector<store::v1::Loss> losses;
  Calm calm;

  const v1::Host& host() const { return *whole.inventory->host; }
  bool WasCalled(const std::string& name_or_id) const {
    return host().id() == name_or_id || host().name() == name_or_id ||
           std::ranges::count(former_names, name_or_id) > 0;
  }
};

// Readings of one counter in one track. Both clocks strictly rise within a
// chunk, but chunks of one counter may interleave, through late data.
struct Chunk {
  std::shared_ptr<const Track> track;
  int position;  // In the track's layout.
  Column unix_ms;
  Column monotonic_us;
  Column values;

  const std::string& name() const { return track->layout->names(position); }
  TimeRange time() const { return TimeOf(unix_ms); }
  // Whether some wait from one reading to the next is too long.
  bool HasGap() const {
    const auto max_gap_ms = static_cast<uint64_t>(track->max_gap_ms());
    return unix_ms.greatest_step() > max_gap_ms ||
           monotonic_us.greatest_step() > max_gap_ms * 1000;
  }
};

// All that overlaps a scan's range, so it may reach beyond it. In no order.
struct HostHistory {
  HostLife life;
  // It was not read, as Selection::unless_calm allows: it has one stretch of
  // presence, and nothing below that.
  bool passed_over = false;
  std::vector<Presence> presence;
  std::vector<Chunk> chunks;
  // One for each partition, so a process may be in several.
  std::vector<store::v1::ProcessTable> processes;

  // Keeps bytes for as long as the chunks that point into them.
  absl::string_view Keep(absl::string_view bytes);
  std::vector<std::shared_ptr<const void>> buffers;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_HISTORY_H_
