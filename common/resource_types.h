// The fields of v1::ResourceCounts as a table, and their names as counters.

#ifndef RDMASCOPE_COMMON_RESOURCE_TYPES_H_
#define RDMASCOPE_COMMON_RESOURCE_TYPES_H_

#include <cstdint>
#include <optional>
#include <span>

#include "absl/strings/string_view.h"
#include "rdmascope/v1/host.pb.h"

namespace rdmascope {

struct ResourceType {
  // "ah", "qp" and so on: the field's name, and the signal's.
  absl::string_view name;
  bool (v1::ResourceCounts::*has)() const;
  uint64_t (v1::ResourceCounts::*get)() const;
  void (v1::ResourceCounts::*set)(uint64_t);

  std::optional<uint64_t> In(const v1::ResourceCounts& counts) const {
    if (!(counts.*has)()) return std::nullopt;
    return (counts.*get)();
  }
};

std::span<const ResourceType> ResourceTypes();

// The names of those that FindLeaks judges.
inline constexpr absl::string_view kLeakTypes[] = {"ah", "qp", "mr", "cq",
                                                   "pd"};

// Null if there is none.
const ResourceType* FindResourceType(absl::string_view name);

// A type's name as a counter. That of AHs holds the method ("ah_estimated",
// "ah_exact"), so that counts taken in different ways never join in a series.
absl::string_view ResourceCounterName(const ResourceType& type,
                                      v1::AhMethod method);

// The inverse: sets the field for `counter`, if it names one.
void SetResourceCounter(absl::string_view counter, uint64_t value,
                        v1::ResourceCounts& counts);

// Adds each type that `counts` knows to `sum`.
void AddResourceCounts(const v1::ResourceCounts& counts,
                       v1::ResourceCounts& sum);

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_RESOURCE_TYPES_H_
