#include "agent/sources/bpf/cq/cq_source.h"

#include <array>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/sources/backoff.h"
#include "agent/sources/bpf/cq/poll_sets.h"
#include "agent/sources/bpf/cq/poll_watcher.h"
#include "agent/sources/bpf/summary/summary.h"
#include "agent/sources/bpf/summary/tally.h"
#include "common/protocol.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace bpf_image {
absl::string_view cq();
}  // namespace bpf_image

namespace {

// cq.bpf.c, from its loading on.
class CqTracer {
 public:
  CqTracer(BpfObject loaded, double cpu_percent, absl::Duration start)
      : object_(std::move(loaded)),
        cpu_percent_(cpu_percent),
        lives_(scope::kCq, {"allocated", "freed", "failed"}, start),
        life_account_("cq", {scope::kCq}, start),
        poll_account_("cq_polls", {scope::kCqPolls, scope::kBusiestCqs}, start),
        timed_(scope::kTracing, {"runs", "run_time_ns"}, start) {
    lives_.OnlyForWholeHost("failed");
  }

  absl::Status Attach(const HostTick& tick) {
    ASSIGN_OR_RETURN(tally_, Tally<cq_life_event>::Open(object_));
    ASSIGN_OR_RETURN(
        life_probes_,
        ProbeGroup::Open(object_, CQ_LIFE_PROBES,
                         {"on_cq_alloc", "on_cq_alloc_error", "on_cq_free"}));
    ASSIGN_OR_RETURN(poll_probes_,
                     ProbeGroup::Open(object_, CQ_POLL_PROBES,
                                      {"on_cq_schedule", "on_cq_reschedule",
                                       "on_cq_process", "on_cq_poll"}));
    ASSIGN_OR_RETURN(links_, life_probes_.Attach());
    if (cpu_percent_ == 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(
        watcher_, PollWatcher::Start(object_, poll_probes_, cpu_percent_ / 100,
                                     tick.now));
    return absl::OkStatus();
  }

  absl::Status Read(const HostTick& tick, HostFindings& findings) {
    RETURN_IF_ERROR(ReadLives(tick, findings));
    const absl::Status polls = ReadPolls(tick, findings);
    if (polls.ok()) return absl::OkStatus();
    for (const char* lost : {scope::kCqPolls, scope::kBusiestCqs}) {
      findings.AddProblem(std::nullopt, lost, "", std::string(polls.message()));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status ReadLives(const HostTick& tick, HostFindings& findings) {
    ASSIGN_OR_RETURN(const probe_counts counts, life_probes_.Counts());
    ASSIGN_OR_RETURN(const auto events, tally_.Take());
    const absl::Duration now = tick.now();
    for (const auto& [event, count] : events) {
      std::array<uint64_t, CQ_LIFE_EVENTS> increases = {};
      increases.at(event.what) = count;
      lives_.Add(
          {DeviceOf(event.device), kKernelTenant, ModuleName(event.module)},
          increases);
    }
    lives_.KeepKernelSets(tick);
    lives_.Keep({.tenant = kKernelTenant});  // For "failed".
    lives_.Report(now, findings);
    life_account_.Report(counts, now, findings);
    return absl::OkStatus();
  }

  // Fails with the reason why some of the time was not watched.
  absl::Status ReadPolls(const HostTick& tick, HostFindings& findings) {
    if (watcher_ == nullptr) {
      return absl::UnavailableError(
          "polling is not traced, as --trace_cpu_percent is 0");
    }
    RETURN_IF_ERROR(ReadPollingCost(tick, findings));
    ASSIGN_OR_RETURN(const auto watch, watcher_->Read());
    if (polls_.Report(watch, tick, findings)) return absl::OkStatus();
    return absl::ResourceExhaustedError(absl::StrCat(
        "polling is watched only part of the time, to keep within ",
        cpu_percent_, "% of one core (--trace_cpu_percent)"));
  }

  absl::Status ReadPollingCost(const HostTick& tick, HostFindings& findings) {
    ASSIGN_OR_RETURN(const probe_counts counts, poll_probes_.Counts());
    ASSIGN_OR_RETURN(const ProgramStats timed, poll_probes_.Stats());
    const absl::Duration now = tick.now();
    poll_account_.Report(counts, now, findings);
    const ProgramStats last = std::exchange(last_timed_, timed);
    timed_.Add({.instance = "cq_polls_timed"},
               std::array{timed.runs - last.runs,
                          timed.run_time_ns - last.run_time_ns});
    timed_.Report(now, findings);
    return absl::OkStatus();
  }

  const BpfObject object_;
  const double cpu_percent_;

  Tally<cq_life_event> tally_;
  ProbeGroup life_probes_;
  std::vector<BpfLink> links_;
  TraceSets lives_;
  ProbeAccount life_account_;

  ProbeGroup poll_probes_;
  std::unique_ptr<PollWatcher> watcher_;
  PollSets polls_;
  ProbeAccount poll_account_;
  // The few runs that the kernel has timed.
  TraceSets timed_;
  ProgramStats last_timed_;
};

class CqReader : public HostReader {
 public:
  explicit CqReader(double cpu_percent) : cpu_percent_(cpu_percent) {}

  absl::Status Read(const HostTick& tick, HostFindings& findings) override {
    if (tracer_ == nullptr) {
      RETURN_IF_ERROR(
          backoff_.Try(tick.monotonic_time, [&] { return Start(tick); }));
    }
    return tracer_->Read(tick, findings);
  }

 private:
  absl::Status Start(const HostTick& tick) {
    ASSIGN_OR_RETURN(BpfObject object, BpfObject::Open(bpf_image::cq()));
    RETURN_IF_ERROR(object.Load());
    auto tracer =
        std::make_unique<CqTracer>(std::move(object), cpu_percent_, tick.now());
    RETURN_IF_ERROR(tracer->Attach(tick));
    tracer_ = std::move(tracer);
    return absl::OkStatus();
  }

  double cpu_percent_;
  Backoff backoff_;
  std::unique_ptr<CqTracer> tracer_;
};

}  // namespace

Source CqSource(double cpu_percent) {
  return {.name = "cq",
          .scopes = {scope::kCq, scope::kCqPolls, scope::kBusiestCqs},
          .open_host = [cpu_percent] {
            return std::make_unique<CqReader>(cpu_percent);
          }};
}

}  // namespace rdmascope
