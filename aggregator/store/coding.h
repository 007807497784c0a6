// Integers in stored bytes.

#ifndef RDMASCOPE_AGGREGATOR_STORE_CODING_H_
#define RDMASCOPE_AGGREGATOR_STORE_CODING_H_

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
  value = 0;
  for (int shift = 0; shift < 64 && !in.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(in.front());
    in.remove_prefix(1);
    value |= uint64_t{byte & 0x7fu} << shift;
    if (byte < 0x80) return true;
  }
  return false;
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
