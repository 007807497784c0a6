// A scan would wait longer for memory than for anything else. These start to
// load what it will need, so that the waits overlap.

#ifndef RDMASCOPE_AGGREGATOR_STORE_PREFETCH_H_
#define RDMASCOPE_AGGREGATOR_STORE_PREFETCH_H_

#include <algorithm>
#include <cstddef>

#include "absl/base/optimization.h"
#include "absl/strings/string_view.h"

namespace rdmascope {

inline void PrefetchBytes(absl::string_view bytes) {
  // More would push out of the cache what it brought in.
  const size_t size = std::min(bytes.size(), size_t{32} << 10);
  for (size_t i = 0; i < size; i += ABSL_CACHELINE_SIZE) {
    __builtin_prefetch(bytes.data() + i);
  }
  // Or GCC finds that this has no effect, and drops the calls.
  asm volatile("");
}

template <typename T>
void Prefetch(const T& object) {
  PrefetchBytes({reinterpret_cast<const char*>(&object), sizeof object});
}

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_PREFETCH_H_
