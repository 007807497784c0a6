#include "common/resource_types.h"

namespace rdmascope {
namespace {

using Counts = v1::ResourceCounts;

constexpr absl::string_view kAhEstimated = "ah_estimated";
constexpr absl::string_view kAhExact = "ah_exact";

constexpr ResourceType kTypes[] = {
    {"ah", &Counts::has_ah, &Counts::ah, &Counts::set_ah},
    {"qp", &Counts::has_qp, &Counts::qp, &Counts::set_qp},
    {"cq", &Counts::has_cq, &Counts::cq, &Counts::set_cq},
    {"mr", &Counts::has_mr, &Counts::mr, &Counts::set_mr},
    {"mr_bytes", &Counts::has_mr_bytes, &Counts::mr_bytes,
     &Counts::set_mr_bytes},
    {"pd", &Counts::has_pd, &Counts::pd, &Counts::set_pd},
    {"srq", &Counts::has_srq, &Counts::srq, &Counts::set_srq},
    {"cm_id", &Counts::has_cm_id, &Counts::cm_id, &Counts::set_cm_id},
    {"context", &Counts::has_context, &Counts::context, &Counts::set_context},
    {"ah_slots", &Counts::has_ah_slots, &Counts::ah_slots,
     &Counts::set_ah_slots},
};

}  // namespace

std::span<const ResourceType> ResourceTypes() { return kTypes; }

const ResourceType* FindResourceType(absl::string_view name) {
  for (const ResourceType& type : kTypes) {
    if (type.name == name) return &type;
  }
  return nullptr;
}

absl::string_view ResourceCounterName(const ResourceType& type,
                                      v1::AhMethod method) {
  if (type.name != "ah") return type.name;
  return method == v1::AH_METHOD_EXACT ? kAhExact : kAhEstimated;
}

void SetResourceCounter(absl::string_view counter, uint64_t value,
                        Counts& counts) {
  if (counter == kAhExact) {
    counts.set_ah(value);
    counts.set_ah_method(v1::AH_METHOD_EXACT);
  } else if (counter == kAhEstimated) {
    if (counts.ah_method() == v1::AH_METHOD_EXACT) return;
    counts.set_ah(value);
    counts.set_ah_method(v1::AH_METHOD_ESTIMATED);
  } else if (const ResourceType* type = FindResourceType(counter)) {
    (counts.*type->set)(value);
  }
}

void AddResourceCounts(const Counts& counts, Counts& sum) {
  if (counts.has_ah() && sum.ah_method() != v1::AH_METHOD_ESTIMATED) {
    sum.set_ah_method(counts.ah_method());
  }
  for (const ResourceType& type : kTypes) {
    if (const std::optional<uint64_t> count = type.In(counts)) {
      (sum.*type.set)(type.In(sum).value_or(0) + *count);
    }
  }
}

}  // namespace rdmascope
