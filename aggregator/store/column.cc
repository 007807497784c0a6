#include "aggregator/store/column.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "aggregator/store/coding.h"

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

bool DecodeFrame(absl::string_view& in, std::span<uint64_t> values) {
  const size_t count = values.size() - 1;
  uint64_t base = 0;
  uint64_t width = 0;
  if (!GetVarint(in, base) || !GetVarint(in, width) || width > 64) return false;
  base = UnZigZag(base);
  const size_t bytes = PackedBytes(count, width);
  if (in.size() < bytes) return false;
  uint64_t words[kFrameLength + 1] = {};
  std::memcpy(words, in.data(), bytes);
  in.remove_prefix(bytes);

  const uint64_t mask = width == 0 ? 0 : ~uint64_t{0} >> (64 - width);
  for (size_t i = 0, bit = 0; i < count; ++i, bit += width) {
    const uint64_t excess = words[bit / 64] >> (bit % 64) |
                            words[bit / 64 + 1] << 1 << (63 - bit % 64);
    values[i + 1] = values[i] + base + (excess & mask);
  }
  return true;
}

template <typename T>
std::span<T> FrameAt(std::span<T> values, size_t start) {
  return values.subspan(start,
                        std::min(kFrameLength + 1, values.size() - start));
}

void EncodePacked(std::span<const uint64_t> values, std::string& out) {
  for (size_t i = 0; i + 1 < values.size(); i += kFrameLength) {
    EncodeFrame(FrameAt(values, i), out);
  }
}

bool DecodePacked(absl::string_view in, std::span<uint64_t> values) {
  for (size_t i = 0; i + 1 < values.size(); i += kFrameLength) {
    if (!DecodeFrame(in, FrameAt(values, i))) return false;
  }
  return in.empty();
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

bool DecodeSparse(absl::string_view in, std::span<uint64_t> values) {
  uint64_t value = values[0];
  while (!in.empty()) {
    uint64_t distance = 0;
    uint64_t difference = 0;
    if (!GetVarint(in, distance) || !GetVarint(in, difference) ||
        distance >= values.size()) {
      return false;
    }
    std::fill_n(values.begin(), distance, value);
    values = values.subspan(distance);
    value += UnZigZag(difference);
  }
  std::fill(values.begin(), values.end(), value);
  return true;
}

absl::Status Damaged() { return absl::DataLossError("a column is damaged"); }

}  // namespace

void EncodeColumn(std::span<const uint64_t> values, std::string& out) {
  size_t changes = 0;
  bool falls = false;
  for (size_t i = 1; i < values.size(); ++i) {
    changes += values[i] != values[i - 1];
    falls |= values[i] < values[i - 1];
  }
  const size_t tag = out.size();
  out += static_cast<char>(falls ? 0 : kNeverFalls);
  PutVarint(values.front(), out);
  if (changes == 0) return;
  PutVarint(ZigZag(values.back() - values.front()), out);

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
  uint64_t tag = 0;
  if (count == 0 || !GetVarint(bytes, tag) || tag > (kNeverFalls | kSparse) ||
      !GetVarint(bytes, column.first_)) {
    return Damaged();
  }
  column.count_ = count;
  column.encoding_ = tag & kEncodingMask;
  column.never_falls_ = (tag & kNeverFalls) != 0;
  uint64_t rise = 0;
  if (column.encoding_ > kSparse ||
      (column.encoding_ != kConstant && !GetVarint(bytes, rise))) {
    return Damaged();
  }
  column.last_ = column.first_ + UnZigZag(rise);
  column.body_ = bytes;
  return column;
}

absl::Status Column::Decode(std::vector<uint64_t>& out) const {
  out.resize(out.size() + count_);
  const std::span<uint64_t> values = std::span(out).last(count_);
  values[0] = first_;
  // A constant column is a sparse one with no differences.
  const bool whole = encoding_ == kPacked ? DecodePacked(body_, values)
                                          : DecodeSparse(body_, values);
  return whole && values.back() == last_ ? absl::OkStatus() : Damaged();
}

}  // namespace rdmascope
