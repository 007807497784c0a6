// Holding one host to the limits. The journal has only what passed, so lowering
// a limit never makes it unreadable.

#ifndef RDMASCOPE_AGGREGATOR_STORE_ADMISSION_H_
#define RDMASCOPE_AGGREGATOR_STORE_ADMISSION_H_

#include <string>

#include "absl/status/status.h"
#include "aggregator/store/host_schema.h"
#include "aggregator/store/limits.h"

namespace rdmascope {

// InvalidArgument names the limit that `schema` is over, if nothing of it can
// be kept.
absl::Status CheckLimits(const v1::Schema& schema, const StoreLimits& limits);

// Fills in `excess` and `left_out`, if there are too many series or tenants.
// Ports' and devices' own counters are the last to go.
void ChooseSets(const StoreLimits& limits, HostSchema& schema);

// These take readings out of a batch that fits `schema`.
void DropLeftOut(const HostSchema& schema, v1::Batch& batch);
void KeepOnlyHardware(const HostSchema& schema, v1::Batch& batch);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_ADMISSION_H_
