// Integers in stored bytes.

#ifndef RDMASCOPE_AGGREGATOR_STORE_CODING_H_
#define RDMASCOPE_AGGREGATOR_STORE_CODING_H_

#include <algorithm>
#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace rdmascope {

// Protobuf's varint.
inline void PutVarint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

// Consumes a varint from `in`. False if it is cut short or too long.
[[nodiscard]] inline bool GetVarint(absl::string_view& in, uint64_t& value) {
  const size_t most = std::min<size_t>(in.size(), 10);
  uint64_t sum = 0;  // Not `value`, which the bytes might alias.
#pragma GCC unroll 10
  for (size_t i = 0; i < most; ++i) {
    const auto byte = static_cast<uint8_t>(in.data()[i]);
    sum |= uint64_t{byte & 0x7fu} << (7 * i);
    if (byte < 0x80) {
      in = {in.data() + i + 1, in.size() - i - 1};
      value = sum;
      return true;
    }
  }
  return false;
}

// Bytes after their count.
inline void PutSized(absl::string_view bytes, std::string& out) {
  PutVarint(bytes.size(), out);
  out.append(bytes.data(), bytes.size());
}

[[nodiscard]] inline bool GetSized(absl::string_view& in,
                                   absl::string_view& bytes) {
  uint64_t size = 0;
  if (!GetVarint(in, size) || size > in.size()) return false;
  bytes = {in.data(), size};
  in.remove_prefix(size);
  return true;
}

// The low `bytes` of `value`, so that keys sort by it.
inline std::string BigEndian(uint64_t value, size_t bytes) {
  std::string out(bytes, '\0');
  for (size_t i = bytes; i-- > 0; value >>= 8) {
    out[i] = static_cast<char>(value);
  }
  return out;
}

inline uint64_t FromBigEndian(absl::string_view bytes) {
  uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

// Makes a two's complement number small if it is near zero.
inline uint64_t ZigZag(uint64_t value) {
  return (value << 1) ^ (0 - (value >> 63));
}
inline uint64_t UnZigZag(uint64_t value) {
  return (value >> 1) ^ (0 - (value & 1));
}

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_CODING_H_
