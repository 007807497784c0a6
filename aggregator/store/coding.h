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

// Makes a two's complement number small if it is near zero.
inline uint64_t ZigZag(uint64_t value) {
  return (value << 1) ^ (0 - (value >> 63));
}
inline uint64_t UnZigZag(uint64_t value) {
  return (value >> 1) ^ (0 - (value & 1));
}

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_CODING_H_
