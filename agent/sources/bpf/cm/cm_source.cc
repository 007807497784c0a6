#include "agent/sources/bpf/cm/cm_source.h"

#include <memory>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "agent/sources/backoff.h"
#include "agent/sources/bpf/cm/cm_sets.h"
#include "agent/sources/bpf/cm/event_counter.h"
#include "agent/sources/bpf/summary/summary.h"
#include "agent/sources/bpf/summary/tally.h"
#include "agent/sources/os/files.h"
#include "common/protocol.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace bpf_image {
absl::string_view cm();
}  // namespace bpf_image

namespace {

std::vector<std::string> Modules() { return {"ib_cm", "rdma_cm"}; }

std::vector<std::string> ConnectionScopes() {
  return {scope::kCm, scope::kCmRejects, scope::kCmMadErrors, scope::kCmPeers};
}

// All that the modules have. If they are built in, only names tell.
absl::StatusOr<std::vector<std::string>> FindTracepoints() {
  ASSIGN_OR_RETURN(const std::vector<Tracepoint> all,
                   ListTracepoints(Modules()));
  std::vector<std::string> names;
  for (const Tracepoint& each : all) {
    if (each.in_module || absl::StartsWith(each.name, "cm_") ||
        absl::StartsWith(each.name, "icm_")) {
      names.push_back(each.name);
    }
  }
  absl::c_sort(names);
  return names;
}

absl::Status WhyNoRdmaCm() {
  return absl::FailedPreconditionError(
      Exists("/sys/module/rdma_cm/initstate") && !ModuleHasBtf("rdma_cm")
          ? "the module rdma_cm has no BTF; tracing needs a kernel built with "
            "CONFIG_DEBUG_INFO_BTF_MODULES"
          : "the module rdma_cm is not loaded; tracing begins when it is");
}

// The scope cm_events.
class EventTracer {
 public:
  EventTracer(EventCounter counter, std::vector<std::string> tracepoints,
              absl::Duration start)
      : counter_(std::move(counter)),
        last_(tracepoints.size()),
        sets_(scope::kCmEvents, std::move(tracepoints), start),
        account_("cm_events", {scope::kCmEvents}, start) {}

  absl::Status Read(const HostTick& tick, HostFindings& findings) {
    ASSIGN_OR_RETURN(const uint64_t missed, counter_.Missed());
    ASSIGN_OR_RETURN(std::vector<uint64_t> grown, counter_.Counts());
    const absl::Duration now = tick.now();
    account_.Report({absl::c_accumulate(grown, uint64_t{0}), missed}, now,
                    findings);
    for (size_t i = 0; i < grown.size(); ++i) {
      grown[i] -= std::exchange(last_[i], grown[i]);
    }
    sets_.Add({}, grown);
    sets_.Keep({});
    sets_.Report(now, findings);
    return absl::OkStatus();
  }

 private:
  EventCounter counter_;
  std::vector<uint64_t> last_;
  TraceSets sets_;
  ProbeAccount account_;
};

// cm.bpf.c, from its loading on.
class ConnectionTracer {
 public:
  ConnectionTracer(BpfObject loaded, const OwnerLookup& look_up_owner,
                   absl::Duration start)
      : object_(std::move(loaded)),
        sets_(look_up_owner, start),
        account_("cm", ConnectionScopes(), start) {}

  absl::Status Attach() {
    ASSIGN_OR_RETURN(tally_, Tally<cm_fact>::Open(object_));
    ASSIGN_OR_RETURN(mad_errors_, object_.Map("mad_errors"));
    // By name, which attaches the probes on outcomes before those on requests.
    std::vector<std::string> programs = object_.Programs();
    absl::c_sort(programs);
    ASSIGN_OR_RETURN(probes_, ProbeGroup::Open(object_, CM_PROBES, programs));
    ASSIGN_OR_RETURN(links_, probes_.Attach());
    return absl::OkStatus();
  }

  absl::Status Read(const HostTick& tick, HostFindings& findings) {
    ASSIGN_OR_RETURN(const probe_counts counts, probes_.Counts());
    RETURN_IF_ERROR(TakeUnclaimedMadErrors(tick.monotonic_time));
    ASSIGN_OR_RETURN(const auto facts, tally_.Take());
    const absl::Duration now = tick.now();
    for (const auto& [fact, count] : facts) sets_.Add(fact, count, now);
    sets_.Report(tick, now, findings);
    account_.Report(counts, now, findings);
    return absl::OkStatus();
  }

 private:
  absl::Status TakeUnclaimedMadErrors(absl::Duration now) {
    return mad_errors_.ForEach<uint64_t, uint32_t>(
        [&](uint64_t thread, uint32_t status) {
          if (!mad_errors_.Erase(thread).ok()) return;
          sets_.Add({.device = NO_DEVICE,
                     .what = CM_MAD_ERROR,
                     .detail = static_cast<int16_t>(status)},
                    1, now);
        });
  }

  const BpfObject object_;
  Tally<cm_fact> tally_;
  BpfMap mad_errors_;
  ProbeGroup probes_;
  std::vector<BpfLink> links_;
  CmSets sets_;
  ProbeAccount account_;
};

class CmReader : public HostReader {
 public:
  explicit CmReader(OwnerLookup look_up_owner)
      : look_up_owner_(std::move(look_up_owner)) {}

  absl::Status Read(const HostTick& tick, HostFindings& findings) override {
    if (std::vector<uint64_t> stamps = ModuleStamps(Modules());
        stamps != stamps_) {
      *this = CmReader(look_up_owner_);
      stamps_ = std::move(stamps);
    }
    if (!started_) {
      const absl::Status& status =
          backoff_.Try(tick.monotonic_time, [&] { return Start(tick); });
      started_ = status.ok();
      why_not_ = started_ ? WhyNoRdmaCm() : status;
    }
    if (!events_) return why_not_;
    RETURN_IF_ERROR(events_->Read(tick, findings));
    if (connections_ != nullptr) return connections_->Read(tick, findings);
    for (const std::string& lost : ConnectionScopes()) {
      findings.AddProblem(std::nullopt, lost, "",
                          std::string(why_not_.message()));
    }
    return absl::OkStatus();
  }

 private:
  // Starts what the modules that are loaded allow.
  absl::Status Start(const HostTick& tick) {
    RETURN_IF_ERROR(CheckCanTrace());
    ASSIGN_OR_RETURN(const std::vector<std::string> names, FindTracepoints());
    if (!names.empty() && !events_) {
      const absl::Duration start = tick.now();
      ASSIGN_OR_RETURN(EventCounter counter, EventCounter::Attach(names));
      events_.emplace(std::move(counter), names, start);
    }
    if (!absl::c_linear_search(names, "cm_event_handler")) {
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(BpfObject object, BpfObject::Open(bpf_image::cm()));
    RETURN_IF_ERROR(object.Load());
    auto tracer = std::make_unique<ConnectionTracer>(
        std::move(object), look_up_owner_, tick.now());
    RETURN_IF_ERROR(tracer->Attach());
    connections_ = std::move(tracer);
    return absl::OkStatus();
  }

  OwnerLookup look_up_owner_;
  std::vector<uint64_t> stamps_;
  Backoff backoff_;
  bool started_ = false;
  // Why either of the next two is missing.
  absl::Status why_not_;
  std::optional<EventTracer> events_;
  std::unique_ptr<ConnectionTracer> connections_;
};

}  // namespace

Source CmSource(OwnerLookup look_up_owner) {
  std::vector<std::string> scopes = ConnectionScopes();
  scopes.emplace_back(scope::kCmEvents);
  return {.name = "cm",
          .scopes = std::move(scopes),
          .open_host = [look_up_owner = std::move(look_up_owner)] {
            return std::make_unique<CmReader>(look_up_owner);
          }};
}

}  // namespace rdmascope
