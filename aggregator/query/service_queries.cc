// ListSignals and GetStatus: questions about the aggregator itself.

#include "aggregator/query/counter_kind.h"
#include "aggregator/query/history_scan.h"
#include "aggregator/query/queries.h"
#include "aggregator/query/request.h"
#include "aggregator/store/store.h"
#include "common/program.h"
#include "common/proto_time.h"

namespace rdmascope {

absl::StatusOr<v1::ListSignalsResponse> ListSignals(
    const QueryContext& /*context*/,
    const v1::ListSignalsRequest& /*request*/) {
  v1::ListSignalsResponse response;
  for (const SignalInfo& info : Signals()) {
    v1::Signal& signal = *response.add_signals();
    signal.set_name(std::string(info.name));
    signal.set_kind(ToProto(info.kind));
    signal.set_unit(std::string(info.unit));
    signal.set_description(std::string(info.description));
  }
  return response;
}

absl::StatusOr<v1::GetStatusResponse> GetStatus(
    const QueryContext& context, const v1::GetStatusRequest& /*request*/) {
  const StoreOptions& options = context.store.options();
  const StoreStatus status = StatusOf(context);
  v1::GetStatusResponse response;
  response.set_version(std::string(Version()));
  if (status.oldest) {
    *response.mutable_history_start_time() = ToTimestamp(*status.oldest);
  }
  *response.mutable_retention() = ToProto(options.retention);
  response.set_storing(status.failure.ok());
  if (!context.tenant) {
    response.set_stored_bytes(status.bytes);
    if (options.max_bytes != 0) response.set_max_bytes(options.max_bytes);
  }
  for (const std::string& warning : status.warnings) {
    response.add_warnings(warning);
  }
  return response;
}

}  // namespace rdmascope
