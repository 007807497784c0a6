// The one way from a question to the store. For a tenant it hands on only what
// is that tenant's, so the code behind it has nothing else to give away.

#ifndef RDMASCOPE_AGGREGATOR_QUERY_HISTORY_SCAN_H_
#define RDMASCOPE_AGGREGATOR_QUERY_HISTORY_SCAN_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "aggregator/query/context.h"
#include "aggregator/query/coverage.h"
#include "aggregator/store/selection.h"

namespace rdmascope {

class HistoryReader;
// As Store::Scan(), until the context is cancelled. A tenant gets the hosts
// that it was on, each as TenantHistory() gives it.
absl::Status ScanHistory(
    const QueryContext& context, const Selection& selection,
    const std::function<absl::Status(const HostHistory&)>& visit);

// The same for single hosts, cheaply if their ids ascend.
class HostLookup {
 public:
  // `context` must outlive this.
  HostLookup(const QueryContext& context, Selection selection);
  ~HostLookup();

  // Visits nothing if a scan would not.
  absl::Status Visit(
      const std::string& host_id,
      const std::function<absl::Status(const HostHistory&)>& visit);

 private:
  const QueryContext& context_;
  const Selection selection_;
  const Selection read_;
  std::unique_ptr<HistoryReader> reader_;
};

// As Store::Status(). A tenant's names no host and no cause, and has no sizes.
StoreStatus StatusOf(const QueryContext& context);

// One that starts with what the store, and the caller's role, keep from it.
CoverageBuilder CoverageOf(const QueryContext& context, Window window,
                           const v1::Filter& filter);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_HISTORY_SCAN_H_
