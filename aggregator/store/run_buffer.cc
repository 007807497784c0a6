#include "aggregator/store/run_buffer.h"

#include <utility>

#include "common/status_macros.h"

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

absl::Status RunBuffer::AppendRest(std::span<const Chunk> run,
                                   PageArena& arena) {
  std::vector<uint64_t> values;
  const auto append = [&](const Column& more, GrowingColumn& to, auto& last) {
    if (more.constant()) return absl::OkStatus();
    values.clear();
    RETURN_IF_ERROR(more.Decode(values));
    for (size_t i = 1; i < values.size(); ++i) {
      if (values[i] == values[i - 1]) continue;
      to.Change(count_ + i - 1, values[i - 1], values[i], arena);
    }
    last = values.back();
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(append(run[0].unix_ms, unix_ms_, last_unix_ms_));
  RETURN_IF_ERROR(
      append(run[0].monotonic_us, monotonic_us_, last_monotonic_us_));
  for (size_t i = 0; i < run.size(); ++i) {
    RETURN_IF_ERROR(append(run[i].values, columns_[i], last_values_[i]));
  }
  count_ += run[0].values.count() - 1;
  const auto rises = [](const Column& clock) {
    return clock.count() == 1 ||
           (clock.never_falls() && clock.least_step() > 0);
  };
  return rises(unix_ms()) && rises(monotonic_us())
             ? absl::OkStatus()
             : absl::DataLossError("a column of times is damaged");
}

}  // namespace rdmascope
