// The one way from a question to the store. For a tenant it hands on only what
// is that tenant's, so the code behind it has nothing else to give away.

#ifndef RDMASCOPE_AGGREGATOR_QUERY_HISTORY_SCAN_H_
#define RDMASCOPE_AGGREGATOR_QUERY_HISTORY_SCAN_H_

#include <functional>

#include "absl/status/status.h"
#include "aggregator/query/context.h"
#include "aggregator/query/coverage.h"
#include "aggregator/store/selection.h"

namespace rdmascope {

// As Store::Scan(), until the context is cancelled. A tenant gets the hosts
// that it was on, each as TenantHistory() gives it.
absl::Status ScanHistory(
    const QueryContext& context, const Selection& selection,
    const std::function<absl::Status(const HostHistory&)>& visit);

// As Store::Status(). A tenant's names no host and no cause, and has no sizes.
StoreStatus StatusOf(const QueryContext& context);

// One that starts with what the store, and the caller's role, keep from it.
CoverageBuilder CoverageOf(const QueryContext& context, Window window,
                           const v1::Filter& filter);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_HISTORY_SCAN_H_
