// A host's history as one tenant may know it.

#ifndef RDMASCOPE_AGGREGATOR_QUERY_TENANT_HISTORY_H_
#define RDMASCOPE_AGGREGATOR_QUERY_TENANT_HISTORY_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "aggregator/store/selection.h"

namespace rdmascope {

// Stands for a name or a text that a tenant may not see.
inline constexpr char kWithheld[] = "(withheld)";

// In the scope "device_resources", a tenant has this counter in place of the
// totals. It reads 1 at each census.
inline constexpr char kCensusMark[] = "census";

// Built from nothing, by copying what is allowed: the tenant's own counters and
// processes, and the ports' counters while it used them. The host joins the
// fleet when the tenant comes, and departs when it goes. Nothing if the tenant
// was not there in the selection's time.
//
// `whole` must have what Tenure reads. The result shares its buffers.
absl::StatusOr<std::optional<HostHistory>> TenantHistory(
    const HostHistory& whole, const std::string& tenant,
    const Selection& selection);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_TENANT_HISTORY_H_
