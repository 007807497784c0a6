#include "agent/sources/verbs/verbs_source.h"

#include <infiniband/verbs.h>

#include <climits>
#include <map>
#include <utility>

#include "agent/sources/backoff.h"
#include "agent/sources/reading_builder.h"
#include "agent/sources/verbs/held_context.h"
#include "common/protocol.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

struct Event {
  ibv_event_type type;
  const char* name;
  bool of_port;
};

constexpr Event kEvents[] = {
    {IBV_EVENT_DEVICE_FATAL, "device_fatal", false},
    {IBV_EVENT_PORT_ACTIVE, "port_active", true},
    {IBV_EVENT_PORT_ERR, "port_err", true},
    {IBV_EVENT_LID_CHANGE, "lid_change", true},
    {IBV_EVENT_PKEY_CHANGE, "pkey_change", true},
    {IBV_EVENT_SM_CHANGE, "sm_change", true},
    {IBV_EVENT_CLIENT_REREGISTER, "client_reregister", true},
    {IBV_EVENT_GID_CHANGE, "gid_change", true},
};

void SetLimits(const ibv_device_attr& attributes, v1::Device& device) {
  const std::pair<const char*, int> limits[] = {
      {"ah", attributes.max_ah}, {"qp", attributes.max_qp},
      {"cq", attributes.max_cq}, {"mr", attributes.max_mr},
      {"pd", attributes.max_pd}, {"srq", attributes.max_srq}};
  for (const auto& [type, limit] : limits) {
    // Drivers leave 0 where they have no figure, and INT_MAX for no limit.
    if (limit > 0 && limit < INT_MAX) (*device.mutable_limits())[type] = limit;
  }
}

class VerbsReader : public DeviceReader {
 public:
  VerbsReader(std::shared_ptr<RemovalWatch> watch, DeviceAddress address)
      : watch_(std::move(watch)), address_(std::move(address)) {}

  void Read(const Tick& tick, DeviceReport& report) override {
    if (finished_) return;
    if (!address_.network_namespace.is_own()) {
      return report.Fail(
          "limits and events are not read in another network namespace");
    }
    const absl::Status& opened =
        opening_.Try(tick.monotonic_time, [&] { return Open(report); });
    if (!opened.ok()) return report.Fail(opened.message());

    // EFA raises no events, and an open context would pin its module.
    if (report.device().driver() == "efa") {
      context_ = nullptr;
      finished_ = true;
      return;
    }
    const absl::Status drained =
        context_->Drain([&](const ibv_async_event& event) { Count(event); });
    ReportEvents(0, report);
    for (const v1::Port& port : report.device().ports()) {
      ReportEvents(port.number(), report);
    }
    if (!drained.ok()) context_ = nullptr;
  }

 private:
  absl::Status Open(DeviceReport& report) {
    if (context_ != nullptr) return absl::OkStatus();
    ASSIGN_OR_RETURN(auto context, HeldContext::Open(address_));
    ibv_device_attr attributes = {};
    RETURN_IF_ERROR(context->Query(attributes));
    report.Describe([&](v1::Device& device) { SetLimits(attributes, device); });
    if (report.device().driver() != "efa") watch_->Add(context);
    context_ = std::move(context);
    return absl::OkStatus();
  }

  void Count(const ibv_async_event& event) {
    for (const auto& [type, name, of_port] : kEvents) {
      if (type != event.event_type) continue;
      ++counts_[{of_port ? event.element.port_num : 0, type}];
    }
  }

  void ReportEvents(uint32_t port, DeviceReport& report) {
    ReadingBuilder& builder =
        builders_.try_emplace(port, port, scope::kEvents).first->second;
    for (const auto& [type, name, of_port] : kEvents) {
      if (of_port == (port != 0)) builder.Add(name, counts_[{port, type}]);
    }
    builder.Finish(report.Now(), report);
  }

  std::shared_ptr<RemovalWatch> watch_;
  DeviceAddress address_;
  Backoff opening_;
  std::shared_ptr<HeldContext> context_;
  bool finished_ = false;
  // By port, where 0 is the device.
  std::map<std::pair<uint32_t, ibv_event_type>, uint64_t> counts_;
  std::map<uint32_t, ReadingBuilder> builders_;
};

}  // namespace

Source VerbsSource() {
  return {.name = "verbs",
          .scopes = {scope::kEvents},
          .main_scope = scope::kEvents,
          .open = [watch = std::make_shared<RemovalWatch>()](
                      const DeviceAddress& address) {
            return std::make_unique<VerbsReader>(watch, address);
          }};
}

}  // namespace rdmascope
