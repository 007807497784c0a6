#include "aggregator/server/fleet_api.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/strip.h"
#include "aggregator/access/access.h"
#include "aggregator/alerts/test_alert.h"
#include "aggregator/diagnosis/backtest.h"
#include "aggregator/diagnosis/diagnose.h"
#include "aggregator/diagnosis/findings.h"
#include "aggregator/enrolment/enrolments.h"
#include "aggregator/export/scrape/health.h"
#include "aggregator/export/scrape/rollups.h"
#include "aggregator/query/budget.h"
#include "aggregator/query/host_map.h"
#include "aggregator/query/queries.h"
#include "aggregator/query/trace_summary.h"
#include "aggregator/recovery/backup.h"
#include "aggregator/server/incident_queries.h"
#include "aggregator/server/monitor.h"
#include "aggregator/server/turnstile.h"
#include "aggregator/store/store.h"
#include "common/metrics/process.h"
#include "common/proto_time.h"
#include "rdmascope/v1/fleet.pb.h"

namespace rdmascope {

struct CallContext : IncidentContext {
  const Caller& caller;
};

namespace {

// For another tenant's backtest. After it, the verdict is "unknown".
constexpr std::chrono::seconds kTenantsWait(20);

// What a tenant hears of the aggregator's troubles, whose own words may name
// any host or incident.
constexpr char kTenantTrouble[] =
    "the detectors have trouble, so recent incidents may be missing; the "
    "operator can see why";
constexpr char kTenantFailure[] =
    "the aggregator could not read its data; the operator can see why by "
    "asking the same";

absl::Status AsToldTo(const Caller& caller, absl::Status status) {
  switch (status.code()) {
    case absl::StatusCode::kOk:
    case absl::StatusCode::kCancelled:
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kResourceExhausted:
      return status;
    default:
      return caller.role == Role::kTenant
                 ? absl::Status(status.code(), kTenantFailure)
                 : status;
  }
}

absl::StatusOr<v1::GetStatusResponse> WholeStatus(
    const CallContext& context, Monitor& monitor, const Access* access,
    const v1::GetStatusRequest& request) {
  ASSIGN_OR_RETURN(v1::GetStatusResponse response, GetStatus(context, request));
  response.set_cell(monitor.cell());
  response.set_role(std::string(QueryRoleName(context.caller.role)));
  if (const auto judged = monitor.sentinel().judged_time()) {
    *response.mutable_judged_time() = ToProto(*judged);
  }
  if (context.tenant) {
    response.set_tenant(*context.tenant);
    if (!context.trouble.empty()) response.add_warnings(context.trouble);
    return response;
  }
  for (const std::string& warning : monitor.Warnings()) {
    response.add_warnings(warning);
  }
  if (access != nullptr) {
    for (const std::string& warning : access->Warnings()) {
      response.add_warnings(warning);
    }
  }
  for (const v1::HookStatus& hook : monitor.notifier().HookStatuses()) {
    *response.add_hooks() = hook;
  }
  for (const RemoteTally& tally : monitor.exporter().Tallies()) {
    *response.add_remote_writes() = tally.Status();
  }
  return response;
}

absl::Status NoMethod(const google::protobuf::Message& request) {
  return absl::UnimplementedError("no method takes a " + request.GetTypeName());
}

}  // namespace

const google::protobuf::ServiceDescriptor& FleetApi::Service() {
  return *v1::LeastRole_descriptor()->file()->service(0);
}

template <typename Request, typename Handler>
void FleetApi::Add(Handler answer, std::optional<absl::Duration> deadline) {
  methods_[Request::descriptor()] = {
      [answer = std::move(answer)](const CallContext& context,
                                   const Message& request, Message& response) {
        ASSIGN_OR_RETURN(
            auto result,
            answer(context, dynamic_cast<const Request&>(request)));
        dynamic_cast<decltype(result)&>(response) = std::move(result);
        return absl::OkStatus();
      },
      deadline.value_or(limits_.deadline)};
}

FleetApi::FleetApi(const Store& store, Monitor& monitor,
                   std::function<absl::Time()> clock, const QueryLimits& limits)
    : store_(store),
      monitor_(monitor),
      clock_(std::move(clock)),
      limits_(limits) {
  Add(ListHosts);
  Add(GetHost);
  Add(ListSignals);
  Add(QueryRange);
  Add(Rank);
  Add(MapHosts);
  Add(ListResourceUsage);
  Add(FindLeaks);
  Add(FindCnpStorms);
  Add(GetTraceSummary);
  Add(ListIncidents);
  Add(GetIncident);

  Notifier& notifier = monitor.notifier();
  // A backtest holds the detectors' state for the whole fleet. Tenants take
  // turns among themselves, so that the operator never waits for them.
  const auto backtests = std::make_shared<Turnstile>();
  const auto tenants_backtests = std::make_shared<Turnstile>();
  Add<v1::DiagnoseRequest>(
      [&monitor, backtests, tenants_backtests](
          const IncidentContext& context, const v1::DiagnoseRequest& request) {
        Turnstile& turns = context.tenant ? *tenants_backtests : *backtests;
        Detection detection =
            Detection::By(monitor.sentinel().rules(), context.incidents);
        detection.backtest = [&, backtest = detection.backtest](
                                 const QueryContext& of, Window window) {
          const auto work = [&] { return backtest(of, window); };
          return of.tenant ? turns.RunSoon(kTenantsWait, of.cancelled, work)
                           : turns.Run(of.cancelled, work);
        };
        return Diagnose(context, detection, request);
      },
      limits.backtest_deadline);
  Add<v1::BacktestRulesRequest>(
      [backtests](const auto& context, const auto& request) {
        return backtests->Run(context.cancelled, [&] {
          return BacktestRules(context, request, Config::OwnKeys());
        });
      },
      limits.backtest_deadline);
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
  Add<v1::CreateBackupRequest>(CreateBackup, absl::Hours(24));
  Add<v1::GetStatusRequest>([&](const auto& context, const auto& request) {
    return WholeStatus(context, monitor, access_, request);
  });
}

void FleetApi::Include(const Access& access) {
  access_ = &access;
  Add<v1::ListEnrolmentsRequest>([&](const auto&, const auto& request) {
    return access.enrolments().List(request);
  });
  Add<v1::ForgetEnrolmentRequest>(
      [&](const auto& context, const auto& request) {
        return access.enrolments().Forget(request, context.now);
      });
}

absl::StatusOr<Caller> FleetApi::Admit(const Call& call,
                                       const Message& request) const {
  for (int i = 0; i < Service().method_count(); ++i) {
    const google::protobuf::MethodDescriptor& method = *Service().method(i);
    if (method.input_type() != request.GetDescriptor()) continue;
    ASSIGN_OR_RETURN(Caller caller, Authorise(call, method));
    if (clock_() < caller.expiry) return caller;
    return absl::UnauthenticatedError(
        "the caller's certificate or token has expired");
  }
  return NoMethod(request);
}

CallContext FleetApi::ContextOf(const Caller& caller,
                                const std::function<bool()>& cancelled) const {
  const absl::Time now = clock_();
  CallContext context{{{store_, now, cancelled},
                       monitor_.incidents(),
                       monitor_.notifier().silences(),
                       monitor_.sentinel().rules().kinds(),
                       monitor_.sentinel().Trouble(now)},
                      caller};
  context.threads = limits_.threads;
  if (caller.role == Role::kTenant) {
    context.tenant = caller.name;
    if (!context.trouble.empty()) context.trouble = kTenantTrouble;
  }
  return context;
}

absl::Status FleetApi::Answer(const Call& call, const Message& request,
                              Message& response) const {
  ASSIGN_OR_RETURN(const Caller caller, Admit(call, request));
  RETURN_IF_ERROR(CheckRequestSize(request));
  const auto method = methods_.find(request.GetDescriptor());
  if (method == methods_.end()) return NoMethod(request);
  const absl::string_view name =
      absl::StripSuffix(request.GetDescriptor()->name(), "Request");
  return Run(call, caller, std::string(name), method->second.deadline,
             [&](const CallContext& context) {
               return method->second.answer(context, request, response);
             });
}

absl::Status FleetApi::Run(
    const Call& call, const Caller& caller, const std::string& name,
    absl::Duration deadline,
    const std::function<absl::Status(const CallContext&)>& work) const {
  const auto within_budget = [&](const std::function<bool()>& cancelled) {
    const Budget budget(cancelled, limits_.groups);
    return AsToldTo(caller, work(ContextOf(caller, cancelled)));
  };
  return meters_.Run(name, [&] {
    return queries_.Run(caller, [&] {
      return RunSupervised(deadline, call.gone, within_budget);
    });
  });
}

absl::StatusOr<std::string> FleetApi::Scrape(const Call& call,
                                             absl::Duration patience) const {
  const v1::GetStatusRequest request;
  ASSIGN_OR_RETURN(const Caller caller, Admit(call, request));
  const CallContext at_start = ContextOf(caller, nullptr);
  ASSIGN_OR_RETURN(const v1::GetStatusResponse status,
                   WholeStatus(at_start, monitor_, access_, request));
  Exposition out;
  AddStatus(status, at_start.now, out);
  if (!at_start.tenant) {
    AddProcessMetrics(out);
    AddIngest(store_.meters(), out);
    meters_.AddTo(out);
    for (const RemoteTally& tally : monitor_.exporter().Tallies()) {
      tally.AddTo(out);
    }
    if (access_ != nullptr && access_->tls() != nullptr) {
      AddCertificateExpiry(
          access_->tls()->Current(at_start.now)->leaf->not_after, out);
    }
  }
  // Health matters most when there is no seat for the rest.
  const absl::Status seated =
      Run(call, caller, "metrics", std::min(patience, limits_.deadline),
          [&](const CallContext& context) {
            AddRollups(context, status.cell(),
                       std::bind_front(ListIncidents, std::cref(context)), out);
            return absl::OkStatus();
          });
  if (!seated.ok()) AddFailedRollups(status.cell(), out);
  return out.Text();
}

absl::Status FleetApi::Stream(const Call& call, const Message& request,
                              const Write& write) const {
  ASSIGN_OR_RETURN(const Caller caller, Admit(call, request));
  RETURN_IF_ERROR(CheckRequestSize(request));
  const auto* watch = dynamic_cast<const v1::WatchIncidentsRequest*>(&request);
  if (watch == nullptr) return NoMethod(request);

  absl::Status standing;
  const auto stands = [&] {
    const absl::StatusOr<Caller> now = Admit(call, request);
    standing.Update(now.status());
    if (now.ok() && (now->role != caller.role || now->name != caller.name)) {
      standing.Update(absl::UnauthenticatedError(
          "the caller's role has changed: call again"));
    }
    return standing.ok();
  };
  const absl::Status status = watchers_.Run(caller, [&] {
    return WatchIncidents(
        ContextOf(caller, [&] { return call.gone() || !stands(); }), *watch,
        clock_, [&](const Message& one) { return stands() && write(one); });
  });
  return standing.ok() ? AsToldTo(caller, status) : standing;
}

}  // namespace rdmascope
