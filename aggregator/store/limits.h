#ifndef RDMASCOPE_AGGREGATOR_STORE_LIMITS_H_
#define RDMASCOPE_AGGREGATOR_STORE_LIMITS_H_

#include <cstddef>
#include <cstdint>

namespace rdmascope {

// What the store takes. docs/limits.md says what happens past each.
struct StoreLimits {
  // Those heard in the last day. Ten times as many may have history.
  size_t hosts = 100'000;

  // In one schema.
  size_t labels = 128;
  size_t devices = 1024;
  size_t sets = 50'000;
  size_t inventory_bytes = size_t{1} << 20;
  size_t series = 200'000;
  size_t tenants = 2'000;

  // From one host in one open partition. The batches are twice what the
  // shortest interval gives.
  size_t hour_batches = 72'000;
  size_t hour_bytes = size_t{512} << 20;
  size_t hour_series = 1'000'000;
  size_t hour_name_bytes = size_t{16} << 20;

  // Journal of one partition. Beyond this it is sealed before its hour ends,
  // which bounds memory and the time to recover, whatever the fleet's size.
  uint64_t open_bytes = uint64_t{512} << 20;

  // Journal of past hours. Beyond this it is sealed at once, and beyond twice
  // this, backlogs wait. A small fleet has less.
  uint64_t late_bytes = uint64_t{128} << 20;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_LIMITS_H_
