#include "aggregator/server/fleet_api.h"

#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "aggregator/alerts/test_alert.h"
#include "aggregator/diagnosis/backtest.h"
#include "aggregator/diagnosis/diagnose.h"
#include "aggregator/diagnosis/findings.h"
#include "aggregator/query/queries.h"
#include "aggregator/query/trace_summary.h"
#include "aggregator/server/incident_queries.h"
#include "aggregator/server/monitor.h"
#include "aggregator/server/turnstile.h"
#include "common/proto_time.h"

namespace rdmascope {
namespace {

// Each takes a thread.
constexpr int kMaxWatchers = 256;

absl::StatusOr<v1::GetStatusResponse> WholeStatus(
    const QueryContext& context, Monitor& monitor,
    const v1::GetStatusRequest& request) {
  ASSIGN_OR_RETURN(v1::GetStatusResponse response, GetStatus(context, request));
  if (const auto judged = monitor.sentinel().judged_time()) {
    *response.mutable_judged_time() = ToProto(*judged);
  }
  for (const std::string& warning : monitor.Warnings()) {
    response.add_warnings(warning);
  }
  for (const v1::HookStatus& hook : monitor.notifier().HookStatuses()) {
    *response.add_hooks() = hook;
  }
  return response;
}

}  // namespace

template <typename Request, typename Answer>
void FleetApi::Add(Answer answer) {
  methods_[Request::descriptor()] = [answer = std::move(answer)](
                                        const IncidentContext& context,
                                        const Message& request,
                                        Message& response) {
    ASSIGN_OR_RETURN(auto result,
                     answer(context, dynamic_cast<const Request&>(request)));
    dynamic_cast<decltype(result)&>(response) = std::move(result);
    return absl::OkStatus();
  };
}

FleetApi::FleetApi(const Store& store, Monitor& monitor,
                   std::function<absl::Time()> clock)
    : store_(store), monitor_(monitor), clock_(std::move(clock)) {
  Add(ListHosts);
  Add(GetHost);
  Add(ListSignals);
  Add(QueryRange);
  Add(Rank);
  Add(ListResourceUsage);
  Add(FindLeaks);
  Add(FindCnpStorms);
  Add(GetTraceSummary);
  Add(ListIncidents);
  Add(GetIncident);

  Notifier& notifier = monitor.notifier();
  // A backtest holds the detectors' state for the whole fleet.
  const auto backtests = std::make_shared<Turnstile>();
  Add<v1::DiagnoseRequest>([&monitor, backtests](
                               const IncidentContext& context,
                               const v1::DiagnoseRequest& request) {
    Detection detection =
        Detection::By(monitor.sentinel().rules(), context.incidents);
    detection.backtest = [&, backtest = detection.backtest](
                             const QueryContext& of, Window window) {
      return backtests->Run(of.cancelled, [&] { return backtest(of, window); });
    };
    return Diagnose(context, detection, request);
  });
  Add<v1::BacktestRulesRequest>(
      [backtests](const auto& context, const auto& request) {
        return backtests->Run(context.cancelled, [&] {
          return BacktestRules(context, request, Config::OwnKeys());
        });
      });
  Add<v1::CreateSilenceRequest>([&](const auto& context, const auto& request) {
    return notifier.silences().Create(request, context.kinds, context.now);
  });
  Add<v1::ListSilencesRequest>([&](const auto& context, const auto& request) {
    return notifier.silences().List(request, context.now);
  });
  Add<v1::ExpireSilenceRequest>([&](const auto& context, const auto& request) {
    return notifier.silences().Expire(request, context.now);
  });
  Add<v1::SendTestAlertRequest>([&](const auto& context, const auto& request) {
    return SendTestAlert(notifier.destinations(), request, context.now,
                         context.cancelled);
  });
  Add<v1::GetStatusRequest>([&](const auto& context, const auto& request) {
    return WholeStatus(context, monitor, request);
  });
}

IncidentContext FleetApi::ContextOf(const Cancelled& cancelled) const {
  const absl::Time now = clock_();
  return {{store_, now, cancelled},
          monitor_.incidents(),
          monitor_.notifier().silences(),
          monitor_.sentinel().rules().kinds(),
          monitor_.sentinel().Trouble(now)};
}

absl::Status FleetApi::Call(const Message& request, Message& response,
                            const Cancelled& cancelled) const {
  const auto method = methods_.find(request.GetDescriptor());
  if (method == methods_.end()) {
    return absl::UnimplementedError("no method takes a " +
                                    request.GetTypeName());
  }
  return method->second(ContextOf(cancelled), request, response);
}

absl::Status FleetApi::WatchIncidents(
    const v1::WatchIncidentsRequest& request, const Cancelled& cancelled,
    const std::function<bool(const v1::WatchIncidentsResponse&)>& write) const {
  const absl::Cleanup leave = [this] { --watchers_; };
  if (++watchers_ > kMaxWatchers) {
    return absl::ResourceExhaustedError(
        absl::StrCat(kMaxWatchers, " calls are watching already"));
  }
  return rdmascope::WatchIncidents(ContextOf(cancelled), request, clock_,
                                   write);
}

}  // namespace rdmascope
