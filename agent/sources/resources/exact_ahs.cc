#include "agent/sources/resources/exact_ahs.h"

#include <map>
#include <utility>

#include "common/proto_time.h"
#include "common/protocol.h"

namespace rdmascope {
namespace {

void SetAhs(const v1::ResourceCounts& exact, v1::ResourceCounts& counts) {
  counts.set_ah(exact.ah());
  counts.set_ah_method(v1::AH_METHOD_EXACT);
  if (exact.has_ah_slots()) counts.set_ah_slots(exact.ah_slots());
}

std::pair<uint32_t, absl::Time> IdentityOf(const Owner& owner) {
  return {owner.process.pid(), FromProto(owner.process.start_time())};
}

}  // namespace

ResourceCensus WithExactAhs(ResourceCensus census,
                            const ResourceCensus& exact) {
  SetAhs(exact.total, census.total);
  v1::ResourceCounts none;
  if (exact.total.has_ah_slots()) none.set_ah_slots(0);

  std::map<std::pair<uint32_t, absl::Time>, size_t> processes;
  for (size_t i = 0; i < census.owners.size(); ++i) {
    Owner& owner = census.owners[i];
    if (owner.process.pid() != 0) {
      processes[IdentityOf(owner)] = i;
    } else if (owner.process.tenant() == kKernelTenant) {
      continue;  // The kernel's AHs are not known by module.
    }
    SetAhs(none, owner.counts);
  }
  for (const Owner& traced : exact.owners) {
    if (const auto known = processes.find(IdentityOf(traced));
        known != processes.end()) {
      Owner& owner = census.owners[known->second];
      SetAhs(traced.counts, owner.counts);
      owner.ah_detail = traced.ah_detail;
    } else if (traced.counts.ah() > 0) {
      census.owners.push_back(traced);
    }
  }
  return census;
}

}  // namespace rdmascope
