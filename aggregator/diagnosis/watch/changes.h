// What changes on a host: the first thing to suspect when a fault begins.

#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_CHANGES_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_CHANGES_H_

#include <span>
#include <vector>

#include "aggregator/diagnosis/watch/host_state.h"

namespace rdmascope {

// Adds reboots, and new kernels, firmware, drivers and devices.
void NoteChanges(const Inventory& before, const Inventory& after, UnixMs time,
                 std::vector<HostChange>& changes);

struct Holder {
  const User* user;
  double qps;
};

// Takes those who hold a QP or CQ on a device, by a census. Adds new tenants
// and jobs to `changes`, unless that is null.
void UpdateUse(std::span<const Holder> holders, UnixMs time, DeviceUse& use,
               std::vector<HostChange>* changes);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_CHANGES_H_
