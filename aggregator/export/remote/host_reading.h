// Remote write's one seam to history. It has the arithmetic of queries.

#ifndef RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_HOST_READING_H_
#define RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_HOST_READING_H_

#include <functional>
#include <optional>

#include "absl/status/statusor.h"
#include "aggregator/export/remote/reading.h"
#include "aggregator/export/remote/series_key.h"
#include "aggregator/store/selection.h"

namespace rdmascope {

// What a scan must read for ReadHost(), but for the hosts.
Selection SelectionFor(Window window, KeyMaker& keys);

// `heard` is the last window's Attendance::heard.
Attendance AttendanceOf(const HostHistory& host, Window window, UnixMs heard);

// The time of its first batch within `gap`, without the ends.
std::optional<UnixMs> FirstBatchIn(const HostHistory& host, Window gap);

// Gives `keys` the host's labels. The reading points into `host`. `with_state`
// adds the series that a silent host has too.
absl::StatusOr<WindowReading> ReadHost(const HostHistory& host, Window window,
                                       UnixMs heard, bool with_state,
                                       KeyMaker& keys);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_HOST_READING_H_
