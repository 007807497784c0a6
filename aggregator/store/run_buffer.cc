#include "aggregator/store/run_buffer.h"

#include <utility>

namespace rdmascope {

RunBuffer::RunBuffer(std::shared_ptr<const Track> track, const Reading& first)
    : track_(std::move(track)),
      last_unix_ms_(first.unix_ms),
      last_monotonic_us_(first.monotonic_us),
      last_values_(first.values.begin(), first.values.end()),
      columns_(first.values.begin(), first.values.end()),
      unix_ms_(first.unix_ms),
      monotonic_us_(first.monotonic_us) {}

bool RunBuffer::TryAppend(const Reading& reading, PageArena& arena) {
  if (reading.unix_ms <= last_unix_ms_ ||
      reading.monotonic_us <= last_monotonic_us_) {
    return false;
  }
  const uint32_t row = count_++;
  unix_ms_.Change(row, std::exchange(last_unix_ms_, reading.unix_ms),
                  reading.unix_ms, arena);
  monotonic_us_.Change(row,
                       std::exchange(last_monotonic_us_, reading.monotonic_us),
                       reading.monotonic_us, arena);
  for (size_t i = 0; i < reading.values.size(); ++i) {
    const uint64_t value = reading.values[i];
    if (value == last_values_[i]) continue;
    columns_[i].Change(row, std::exchange(last_values_[i], value), value,
                       arena);
  }
  return true;
}

}  // namespace rdmascope
