#include "agent/sources/sets/port_settings.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {
namespace {

// How often to look for bindings to undo, as a dump can skip a counter.
constexpr int kPasses = 3;

absl::Status Explain(const absl::Status& status, absl::string_view action) {
  if (status.ok()) return status;
  return {status.code(),
          absl::StrCat(
              "cannot ", action,
              absl::IsPermissionDenied(status) ? " without CAP_NET_ADMIN" : "",
              ": ", status.message())};
}

// The counter that a claim stands for, or null if that binding is no more.
const QpCounter* FindBinding(std::span<const QpCounter> counters, uint32_t qp,
                             std::optional<uint32_t> id) {
  const auto found = absl::c_find_if(counters, [&](const QpCounter& counter) {
    return !counter.automatic && counter.id == id.value_or(counter.id) &&
           absl::c_binary_search(counter.qps, qp);
  });
  return found == counters.end() ? nullptr : &*found;
}

absl::Status CheckOffered(const std::set<std::string>& names,
                          const std::vector<OptionalCounter>& counters) {
  if (counters.empty()) {
    return absl::UnimplementedError("the port has no optional counters");
  }
  std::vector<absl::string_view> offered;
  offered.reserve(counters.size());
  for (const OptionalCounter& counter : counters)
    offered.push_back(counter.name);
  for (const std::string& name : names) {
    if (absl::c_linear_search(offered, name)) continue;
    return absl::NotFoundError(
        UnknownChoice("optional counter", name, offered));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status PortSettings::Amend(absl::FunctionRef<void(Claims&)> change) {
  Claims claims = ledger_.Get(key_);
  change(claims);
  return ledger_.Put(key_, claims);
}

absl::Status PortSettings::ReleaseAllBut(const WantedSettings& keep) {
  absl::Status status = ReleaseOptional(keep.optional);
  const uint32_t mask = ledger_.Get(key_).auto_mask;
  if (mask != 0 && mask != keep.auto_mask) status.Update(ReleaseAutoMode(mask));
  status.Update(ReleaseBindings(keep.qps));
  return status;
}

absl::StatusOr<bool> PortSettings::EnsureAutoMode(uint32_t mask) {
  ASSIGN_OR_RETURN(CounterMode mode, nldev_.GetCounterMode(port()));
  const uint32_t claimed = ledger_.Get(key_).auto_mask;
  if (claimed != 0 && claimed != mode.auto_mask) {
    RETURN_IF_ERROR(ReleaseAutoMode(claimed));
    ASSIGN_OR_RETURN(mode, nldev_.GetCounterMode(port()));
  }
  if ((mode.auto_mask & mask) == mask) return false;
  if (mode.auto_mask != 0) {
    return absl::FailedPreconditionError(
        absl::StrCat("another program has the port group QPs by ",
                     mode.auto_mask == kByThread ? "process" : "type",
                     ", which is left alone"));
  }
  if (mode.manual) {
    return absl::FailedPreconditionError(
        "another program has bound QPs of the port, which rules out automatic "
        "mode and is left alone");
  }
  RETURN_IF_ERROR(Amend([&](Claims& claims) { claims.auto_mask = mask; }));
  const absl::Status set = nldev_.SetAutoMode(port(), mask);
  if (set.ok()) return true;
  Amend([](Claims& claims) { claims.auto_mask = 0; }).IgnoreError();
  return Explain(set, "bind QPs automatically");
}

absl::Status PortSettings::ReleaseAutoMode(uint32_t mask) {
  ASSIGN_OR_RETURN(const CounterMode mode, nldev_.GetCounterMode(port()));
  // Another mask is another program's, and took a port without counters.
  if (mode.auto_mask == mask || mode.manual) {
    if (!mode.manual) {
      RETURN_IF_ERROR(
          Explain(nldev_.SetAutoMode(port(), 0), "end automatic mode"));
    }
    RETURN_IF_ERROR(UnbindAutomatic());
  }
  return Amend([](Claims& claims) { claims.auto_mask = 0; });
}

absl::Status PortSettings::UnbindAutomatic() {
  for (int pass = 0; pass < kPasses; ++pass) {
    ASSIGN_OR_RETURN(auto counters, nldev_.DumpQpCounters(port()));
    std::erase_if(counters, [](const QpCounter& counter) {
      return !counter.automatic || counter.qps.empty();
    });
    if (counters.empty()) return absl::OkStatus();
    for (const QpCounter& counter : counters) {
      for (const uint32_t qp : counter.qps)
        RETURN_IF_ERROR(Unbind(qp, counter.id));
    }
  }
  return absl::PermissionDeniedError(
      "some QPs stay bound; to unbind a raw packet QP takes CAP_NET_RAW");
}

absl::StatusOr<uint32_t> PortSettings::Bind(uint32_t qp) {
  ASSIGN_OR_RETURN(const CounterMode mode, nldev_.GetCounterMode(port()));
  if (mode.auto_mask != 0) {
    return absl::FailedPreconditionError(
        "another program has the port bind QPs automatically, which is left "
        "alone");
  }
  const Claims before = ledger_.Get(key_);
  RETURN_IF_ERROR(Amend([&](Claims& claims) { claims.bindings[qp].reset(); }));
  absl::StatusOr<uint32_t> counter = nldev_.BindQp(port(), qp);
  // If this fails, the claim without a counter still covers the binding.
  Amend([&](Claims& claims) {
    if (counter.ok()) {
      claims.bindings[qp] = *counter;
    } else {
      claims = before;
    }
  }).IgnoreError();
  // The kernel says ENOMEM whatever the driver's reason was.
  if (absl::IsResourceExhausted(counter.status())) {
    return absl::UnimplementedError("the driver gave it no counter");
  }
  RETURN_IF_ERROR(Explain(counter.status(), "bind it"));
  return counter;
}

absl::Status PortSettings::Unbind(uint32_t qp, uint32_t counter) {
  const absl::Status status = nldev_.UnbindQp(port(), qp, counter);
  return absl::IsNotFound(status) ? absl::OkStatus()
                                  : Explain(status, "unbind a QP");
}

absl::Status PortSettings::ForgetEndedBindings(
    std::span<const QpCounter> counters) {
  return Amend([&](Claims& claims) {
    std::erase_if(claims.bindings, [&](const auto& binding) {
      // A dump can skip a counter, so the QP must be gone or bound elsewhere.
      const auto& [qp, id] = binding;
      return FindBinding(counters, qp, id) == nullptr &&
             (FindBinding(counters, qp, std::nullopt) != nullptr ||
              absl::IsNotFound(nldev_.FindQp(port(), qp).status()));
    });
  });
}

absl::Status PortSettings::ReleaseBindings(const std::set<uint32_t>& keep) {
  auto unwanted = ledger_.Get(key_).bindings;
  for (const uint32_t qp : keep) unwanted.erase(qp);
  if (unwanted.empty()) return absl::OkStatus();
  // A binding that no dump shows has ended. One that the last shows may remain.
  std::set<uint32_t> still_seen;
  for (int pass = 0; pass < kPasses; ++pass) {
    ASSIGN_OR_RETURN(const auto counters, nldev_.DumpQpCounters(port()));
    still_seen.clear();
    for (auto& [qp, id] : unwanted) {
      const QpCounter* counter = FindBinding(counters, qp, id);
      if (counter == nullptr) continue;
      id = counter->id;
      still_seen.insert(qp);
      RETURN_IF_ERROR(Unbind(qp, counter->id));
    }
  }
  for (const uint32_t qp : still_seen) unwanted.erase(qp);
  RETURN_IF_ERROR(Amend([&](Claims& claims) {
    for (const auto& [qp, id] : unwanted) claims.bindings.erase(qp);
  }));
  if (still_seen.empty()) return absl::OkStatus();
  return absl::UnavailableError("some QPs may still be bound");
}

absl::StatusOr<bool> PortSettings::EnsureOptional(
    const std::set<std::string>& names) {
  absl::StatusOr<std::vector<OptionalCounter>> counters =
      nldev_.OptionalCounters(port());
  // That is the answer for a port with no driver counters, and before 5.16.
  if (absl::IsInvalidArgument(counters.status())) counters.emplace();
  RETURN_IF_ERROR(counters.status());
  RETURN_IF_ERROR(CheckOffered(names, *counters));

  const bool none_was_on = absl::c_none_of(
      *counters,
      [](const OptionalCounter& counter) { return counter.enabled; });
  std::set<std::string> off;
  for (OptionalCounter& counter : *counters) {
    if (counter.enabled || !names.contains(counter.name)) continue;
    off.insert(counter.name);
    counter.enabled = true;
  }
  if (off.empty()) return false;
  RETURN_IF_ERROR(Amend(
      [&](Claims& claims) { claims.optional.insert(off.begin(), off.end()); }));
  const absl::Status set = nldev_.SetOptionalCounters(port(), *counters);
  if (set.ok()) return none_was_on;
  // The kernel stops at the first that fails, and leaves on those before it.
  std::set<std::string> keep = ledger_.Get(key_).optional;
  for (const std::string& name : off) keep.erase(name);
  ReleaseOptional(keep).IgnoreError();
  return Explain(set, "switch on optional counters");
}

absl::Status PortSettings::ReleaseOptional(const std::set<std::string>& keep) {
  std::set<std::string> unwanted = ledger_.Get(key_).optional;
  for (const std::string& name : keep) unwanted.erase(name);
  if (unwanted.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(auto counters, nldev_.OptionalCounters(port()));
  bool changed = false;
  for (OptionalCounter& counter : counters) {
    if (unwanted.contains(counter.name)) {
      changed |= std::exchange(counter.enabled, false);
    }
  }
  if (changed) {
    RETURN_IF_ERROR(Explain(nldev_.SetOptionalCounters(port(), counters),
                            "switch off optional counters"));
  }
  return Amend([&](Claims& claims) {
    for (const std::string& name : unwanted) claims.optional.erase(name);
  });
}

}  // namespace rdmascope
