#include "agent/check/remedies.h"

#include <span>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace rdmascope {
namespace {

struct Remedy {
  // Part of the cause. The first that matches is used.
  const char* sign;
  const char* advice;
};

constexpr Remedy kForSources[] = {
    {"CAP_SYS_PTRACE",
     "give the agent those capabilities, or list the device in "
     "--exclude_devices"},
    {"needs Linux",
     "boot a newer kernel, or list ah, cq and cm in the config's "
     "disabled_sources"},
    {"BTF",
     "use a kernel and modules built with CONFIG_DEBUG_INFO_BTF and "
     "CONFIG_DEBUG_INFO_BTF_MODULES"},
    {"host's pid namespace", "run it there: hostPID in Kubernetes"},
    {"host's cgroup namespace", "run it there: privileged in Kubernetes"},
    {"ib_uverbs is not loaded", "modprobe ib_uverbs"},
    {"provider library",
     "install the host's rdma-core providers (ibverbs-providers or "
     "libibverbs), and let the agent see /dev/infiniband"},
    {"pauses are not observed",
     "none, unless its driver can count pauses; nothing else is lost"},
    {"Operation not supported",
     "use a kernel driver and rdma-core that have it"},
    {"cannot open /dev/infiniband",
     "let the agent's user read and write that node; a container must be "
     "privileged"},
    {"plain files", "point --sysfs_root at the host's mounted sysfs"},
    {"has no counters", "mount the host's /sys at --sysfs_root, if it is not"},
    {"leads nowhere", "mount the whole of the host's /sys at --sysfs_root"},
    {"did not answer",
     "look in dmesg for a hung driver; for one that is only slow, raise "
     "--device_timeout"},
    {"max_traced_ahs", "raise --max_traced_ahs"},
    {"Operation not permitted",
     "look for a seccomp filter, a security module or kernel lockdown that "
     "forbids it"},
    {"Permission denied", "let the agent's user read it"},
};

constexpr Remedy kForAggregators[] = {
    {"ForgetEnrolment",
     "if this host's state folder was wiped, run `rdmascope enrolment forget "
     "HOST_ID --successor KEY_ID` with the key id above"},
    {"the certificate is that of",
     "issue a certificate for this host's id, or give its name as --host"},
    {"revoked", "see access.revoked in the aggregator's config"},
    {"token",
     "--join_token_file must hold a token that the aggregator's config lists "
     "under access.tokens, with the role join; reload the aggregator after "
     "adding it"},
    {"give --tls_ca", "give --tls_ca, and --join_token_file or --tls_cert"},
    {"handshake",
     "--tls_ca must vouch for the aggregator's certificate, which must be "
     "valid by this host's clock and name the host in --aggregator"},
    {"DNS resolution", "correct the name in --aggregator, or this host's DNS"},
    {"Connection refused",
     "start the aggregator, with a --grpc_listen that this host can reach"},
    {"failed to connect", "check the address, routes and firewalls"},
};

const char* Find(std::span<const Remedy> remedies, absl::string_view cause) {
  for (const auto& [sign, advice] : remedies) {
    if (absl::StrContains(cause, sign)) return advice;
  }
  return nullptr;
}

}  // namespace

std::string HowToGrant(absl::string_view capability) {
  return absl::StrCat("the agent needs ", capability,
                      ": run it as root, or name that in its unit's "
                      "AmbientCapabilities and CapabilityBoundingSet");
}

std::string SourceRemedy(absl::string_view source, absl::string_view cause) {
  if (absl::StrContains(cause, "needs CAP_SYS_ADMIN")) {
    return HowToGrant("CAP_SYS_ADMIN");
  }
  if (const char* advice = Find(kForSources, cause)) return advice;
  return absl::StrCat(
      "to do without it, list ", source,
      " in the config's disabled_sources, or the device in --exclude_devices");
}

std::string AggregatorRemedy(const absl::Status& failure) {
  if (const char* advice = Find(kForAggregators, failure.message())) {
    return advice;
  }
  if (absl::IsUnauthenticated(failure) || absl::IsPermissionDenied(failure)) {
    return "--tls_cert must be an agent's certificate that is valid now, from "
           "an authority in the aggregator's --tls_ca";
  }
  if (absl::IsDeadlineExceeded(failure)) {
    return "check the address, routes and firewalls";
  }
  return "see the aggregator's log, and `rdmascope status`";
}

}  // namespace rdmascope
