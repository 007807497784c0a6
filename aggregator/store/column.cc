#include "aggregator/store/column.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "absl/container/fixed_array.h"
#include "aggregator/store/coding.h"
#include "aggregator/store/growing_column.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

static_assert(std::endian::native == std::endian::little);

// All differences are taken modulo 2^64, so any values survive.
enum Encoding : uint8_t {
  kConstant = 0,
  kPacked = 1,  // Frames of differences, bit-packed above their minimum.
  kSparse = 2,  // Only the differences that are not zero.
};
constexpr uint8_t kEncodingMask = 0x03;
constexpr uint8_t kNeverFalls = 0x04;

// One outlier, such as a counter's reset, widens only its own frame.
constexpr size_t kFrameLength = 128;

size_t PackedBytes(size_t count, unsigned width) {
  return (count * width + 7) / 8;
}

// `values` has the value before the frame, then the frame's own.
void EncodeFrame(std::span<const uint64_t> values, std::string& out) {
  const size_t count = values.size() - 1;
  int64_t low = std::numeric_limits<int64_t>::max();
  int64_t high = std::numeric_limits<int64_t>::min();
  for (size_t i = 0; i < count; ++i) {
    const auto difference = static_cast<int64_t>(values[i + 1] - values[i]);
    low = std::min(low, difference);
    high = std::max(high, difference);
  }
  const auto base = static_cast<uint64_t>(low);
  const unsigned width = std::bit_width(static_cast<uint64_t>(high) - base);
  PutVarint(ZigZag(base), out);
  out += static_cast<char>(width);

  uint64_t words[kFrameLength + 1] = {};
  for (size_t i = 0, bit = 0; i < count; ++i, bit += width) {
    const uint64_t excess = values[i + 1] - values[i] - base;
    words[bit / 64] |= excess << (bit % 64);
    // Two shifts, as one by 64 is undefined.
    words[bit / 64 + 1] |= excess >> 1 >> (63 - bit % 64);
  }
  out.append(reinterpret_cast<const char*>(words), PackedBytes(count, width));
}

void EncodePacked(std::span<const uint64_t> values, std::string& out) {
  for (size_t i = 0; i + 1 < values.size(); i += kFrameLength) {
    EncodeFrame(
        values.subspan(i, std::min(kFrameLength + 1, values.size() - i)), out);
  }
}

// Some of a column's `total` differences. Difference i follows value i.
struct Differences {
  size_t begin;
  size_t end;
  size_t total;
};

// Both visitors call `visit(i, difference)` at least for those wanted that are
// not 0. False if the bytes are damaged.
template <typename Visit>
bool VisitPacked(absl::string_view in, Differences wanted, Visit visit) {
  for (size_t start = 0; start < wanted.end; start += kFrameLength) {
    const size_t count = std::min(kFrameLength, wanted.total - start);
    uint64_t base = 0;
    uint64_t width = 0;
    if (!GetVarint(in, base) || !GetVarint(in, width) || width > 64 ||
        in.size() < PackedBytes(count, width)) {
      return false;
    }
    const absl::string_view frame = in.substr(0, PackedBytes(count, width));
    in.remove_prefix(frame.size());
    if (start + count <= wanted.begin) continue;

    const size_t from = std::max(start, wanted.begin) - start;
    const size_t to = std::min(count, wanted.end - start);
    // A copy, so that whole words can be read up to its end.
    uint8_t bytes[kFrameLength * 8 + 9];
    const size_t skipped = from * width / 8;
    const size_t size = PackedBytes(to, width) - skipped;
    std::memcpy(bytes, frame.data() + skipped, size);
    std::memset(bytes + size, 0, 9);
    base = UnZigZag(base);
    const uint64_t mask = width == 0 ? 0 : ~uint64_t{0} >> (64 - width);
    for (size_t i = from, bit = from * width % 8; i < to; ++i, bit += width) {
      uint64_t excess = 0;
      std::memcpy(&excess, bytes + bit / 8, 8);
      excess >>= bit % 8;
      if (width > 56)
        excess |= uint64_t{bytes[bit / 8 + 8]} << 1 << (63 - bit % 8);
      visit(start + i, base + (excess & mask));
    }
  }
  return wanted.end < wanted.total || in.empty();
}

void EncodeSparse(std::span<const uint64_t> values, std::string& out) {
  size_t previous = 0;
  for (size_t i = 1; i < values.size(); ++i) {
    if (values[i] == values[i - 1]) continue;
    PutVarint(i - previous, out);
    PutVarint(ZigZag(values[i] - values[i - 1]), out);
    previous = i;
  }
}

template <typename Visit>
bool VisitSparse(absl::string_view in, Differences wanted, Visit visit) {
  for (size_t row = 0; !in.empty() && row <= wanted.end;) {
    uint64_t distance = 0;
    uint64_t difference = 0;
    if (!GetVarint(in, distance) || !GetVarint(in, difference) ||
        distance == 0 || distance > wanted.total - row) {
      return false;
    }
    row += distance;
    if (wanted.begin < row && row <= wanted.end) {
      visit(row - 1, UnZigZag(difference));
    }
  }
  return true;
}

absl::Status Damaged() { return absl::DataLossError("a column is damaged"); }

}  // namespace

ColumnSummary ColumnSummary::Of(std::span<const uint64_t> values) {
  ColumnSummary summary{.first = values.front(), .last = values.back()};
  if (values.size() > 1) summary.low = ~uint64_t{0};
  for (size_t i = 1; i < values.size(); ++i) {
    summary.never_falls &= values[i] >= values[i - 1];
    summary.low = std::min(summary.low, values[i] - values[i - 1]);
    summary.high = std::max(summary.high, values[i] - values[i - 1]);
  }
  if (!summary.never_falls) {
    summary.low = std::ranges::min(values);
    summary.high = std::ranges::max(values);
  }
  return summary;
}

void EncodeColumn(std::span<const uint64_t> values, std::string& out) {
  const ColumnSummary summary = ColumnSummary::Of(values);
  const size_t tag = out.size();
  out += static_cast<char>(summary.never_falls ? kNeverFalls : 0);
  PutVarint(summary.first, out);
  if (summary.never_falls && summary.high == 0) return;
  PutVarint(ZigZag(summary.last - summary.first), out);
  PutVarint(summary.low, out);
  PutVarint(summary.high - summary.low, out);

  size_t changes = 0;
  for (size_t i = 1; i < values.size(); ++i) {
    changes += values[i] != values[i - 1];
  }
  const size_t body = out.size();
  Encoding encoding = kPacked;
  EncodePacked(values, out);
  if (changes * 2 < values.size()) {
    const size_t packed = out.size() - body;
    EncodeSparse(values, out);
    if (out.size() - body - packed < packed) {
      encoding = kSparse;
      out.erase(body, packed);
    } else {
      out.resize(body + packed);
    }
  }
  out[tag] = static_cast<char>(out[tag] | encoding);
}

absl::StatusOr<Column> Column::Parse(absl::string_view bytes, uint32_t count) {
  Column column;
  ColumnSummary& summary = column.summary_;
  uint64_t tag = 0;
  if (count == 0 || !GetVarint(bytes, tag) || tag > (kNeverFalls | kSparse) ||
      !GetVarint(bytes, summary.first)) {
    return Damaged();
  }
  column.count_ = count;
  column.encoding_ = tag & kEncodingMask;
  summary.never_falls = (tag & kNeverFalls) != 0;
  uint64_t rise = 0;
  if (column.encoding_ > kSparse ||
      (column.encoding_ != kConstant &&
       !(GetVarint(bytes, rise) && GetVarint(bytes, summary.low) &&
         GetVarint(bytes, summary.high)))) {
    return Damaged();
  }
  summary.last = summary.first + UnZigZag(rise);
  summary.high += summary.low;
  column.body_ = bytes;
  return column;
}

absl::Status Column::Decode(std::vector<uint64_t>& out) const {
  out.resize(out.size() + count_);
  const std::span<uint64_t> values = std::span(out).last(count_);
  return ReadBody(0, values) && values.back() == last() ? absl::OkStatus()
                                                        : Damaged();
}

absl::Status Column::Read(uint32_t row, std::span<uint64_t> out) const {
  if (!never_falls() || least_step() != greatest_step()) {
    return ReadBody(row, out) ? absl::OkStatus() : Damaged();
  }
  for (uint64_t& value : out) value = first() + least_step() * row++;
  return absl::OkStatus();
}

bool Column::ReadBody(uint32_t row, std::span<uint64_t> out) const {
  if (page_ != nullptr) {
    GrowingColumn::ReadPages(*page_, last_change_, last(), row, out);
    return true;
  }
  const auto visit = [&](size_t begin, size_t end, auto each) {
    const Differences wanted{begin, end, count_ - size_t{1}};
    // A constant column is a sparse one with no differences.
    return encoding_ == kPacked ? VisitPacked(body_, wanted, each)
                                : VisitSparse(body_, wanted, each);
  };
  // The first value wanted is reached from the nearer end.
  const bool forwards = row <= count_ / 2;
  uint64_t sum = 0;
  if (!visit(forwards ? 0 : row, forwards ? row : count_ - 1,
             [&](size_t, uint64_t difference) { sum += difference; })) {
    return false;
  }
  if (encoding_ != kPacked) std::ranges::fill(out, 0);
  uint64_t value = forwards ? first() + sum : last() - sum;
  out[0] = 0;
  const bool whole = visit(
      row, row + out.size() - 1,
      [&](size_t i, uint64_t difference) { out[i + 1 - row] = difference; });
  if (!whole) return false;
  for (uint64_t& each : out) each = value += each;
  return true;
}

absl::StatusOr<uint32_t> Column::Search(uint64_t value) const {
  if (count_ < 2 || least_step() == 0 || greatest_step() < least_step()) {
    return Damaged();
  }
  // The bounds of the steps leave a clock few rows to choose from.
  const uint64_t top = count_ - 1;
  const auto rows_in = [&](uint64_t distance, uint64_t step) {
    return std::min(distance / step, top - 1);
  };
  const uint64_t ahead = value - first();
  const uint64_t behind = last() - value - 1;
  const uint64_t low = std::max(rows_in(ahead, greatest_step()),
                                top - 1 - rows_in(behind, least_step()));
  const uint64_t high = std::min(rows_in(ahead, least_step()),
                                 top - 1 - rows_in(behind, greatest_step()));
  if (low >= high) return low + 1;
  absl::FixedArray<uint64_t> candidates(high - low);
  RETURN_IF_ERROR(Read(low + 1, candidates));
  return low + 1 +
         (std::ranges::upper_bound(candidates, value) - candidates.begin());
}

}  // namespace rdmascope
