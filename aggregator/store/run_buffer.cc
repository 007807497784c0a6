#include "aggregator/store/run_buffer.h"

#include <utility>

#include "common/status_macros.h"

namespace rdmascope {
namespace {

// `bytes_of(column)` gives encoded bytes that `history` keeps.
template <typename BytesOf>
absl::Status AddChunks(const std::shared_ptr<const Track>& track, uint32_t rows,
                       std::span<const int> positions, const BytesOf& bytes_of,
                       HostHistory& history) {
  ASSIGN_OR_RETURN(const Column unix_ms,
                   Column::Parse(bytes_of(RunBuffer::kUnixMs), rows));
  ASSIGN_OR_RETURN(const Column monotonic_us,
                   Column::Parse(bytes_of(RunBuffer::kMonotonicUs), rows));
  for (const int position : positions) {
    ASSIGN_OR_RETURN(
        const Column values,
        Column::Parse(bytes_of(RunBuffer::kFirstCounter + position), rows));
    history.chunks.push_back({track, position, unix_ms, monotonic_us, values});
  }
  return absl::OkStatus();
}

}  // namespace

absl::string_view RunBuffer::Page::Bytes(int column) const {
  return absl::string_view(*bytes).substr(
      offsets[column], offsets[column + 1] - offsets[column]);
}

RunBuffer::RunBuffer(std::shared_ptr<const Track> track)
    : track_(std::move(track)),
      width_(kFirstCounter + track_->layout->names_size()) {}

bool RunBuffer::TryAppend(UnixMs unix_ms, int64_t monotonic_us,
                          std::span<const uint64_t> values) {
  if (unix_ms <= last_unix_ms_ || monotonic_us <= last_monotonic_us_) {
    return false;
  }
  last_unix_ms_ = unix_ms;
  last_monotonic_us_ = monotonic_us;
  tail_.push_back(unix_ms);
  tail_.push_back(monotonic_us);
  tail_.insert(tail_.end(), values.begin(), values.end());
  if (++count_ % kPageRows == 0) TurnPage();
  return true;
}

TimeRange RunBuffer::TailTime() const {
  return {static_cast<UnixMs>(tail_[kUnixMs]), last_unix_ms_};
}

void RunBuffer::EncodeTail(int column, std::string& out) const {
  uint64_t values[kPageRows];
  size_t rows = 0;
  for (size_t i = column; i < tail_.size(); i += width_) {
    values[rows++] = tail_[i];
  }
  EncodeColumn({values, rows}, out);
}

void RunBuffer::TurnPage() {
  Page& page = pages_.emplace_back();
  page.time = TailTime();
  page.offsets.reserve(width_ + 1);
  page.offsets.push_back(0);
  std::string bytes;
  for (int column = 0; column < width_; ++column) {
    EncodeTail(column, bytes);
    page.offsets.push_back(bytes.size());
  }
  bytes.shrink_to_fit();
  page.bytes = std::make_shared<const std::string>(std::move(bytes));
  tail_.shrink_to_fit();
  tail_.clear();
}

absl::Status RunBuffer::Read(TimeRange time, std::span<const int> positions,
                             HostHistory& history) const {
  for (const Page& page : pages_) {
    if (!page.time.Overlaps(time)) continue;
    history.buffers.push_back(page.bytes);
    RETURN_IF_ERROR(AddChunks(
        track_, kPageRows, positions,
        [&](int column) { return page.Bytes(column); }, history));
  }
  if (tail_.empty() || !TailTime().Overlaps(time)) return absl::OkStatus();
  const auto encode = [&](int column) {
    std::string bytes;
    EncodeTail(column, bytes);
    return history.Keep(std::move(bytes));
  };
  return AddChunks(track_, tail_rows(), positions, encode, history);
}

absl::Status RunBuffer::EncodeWhole(int column, std::string& out) const {
  std::vector<uint64_t> values;
  values.reserve(count_);
  for (const Page& page : pages_) {
    ASSIGN_OR_RETURN(const Column part,
                     Column::Parse(page.Bytes(column), kPageRows));
    RETURN_IF_ERROR(part.Decode(values));
  }
  for (size_t i = column; i < tail_.size(); i += width_) {
    values.push_back(tail_[i]);
  }
  EncodeColumn(values, out);
  return absl::OkStatus();
}

}  // namespace rdmascope
