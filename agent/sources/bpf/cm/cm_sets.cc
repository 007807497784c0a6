#include "agent/sources/bpf/cm/cm_sets.h"

#include <array>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "agent/sources/bpf/cm/cm_names.h"
#include "agent/sources/bpf/summary/summary.h"
#include "agent/sources/os/ip_address.h"
#include "common/protocol.h"

namespace rdmascope {
namespace {

constexpr size_t kPeersPerDevice = 16;

std::vector<std::string> ConnectionNames() {
  std::vector<std::string> names = {"attempts", "successes",  "rejects",
                                    "timeouts", "errors",     "abandoned",
                                    "accepts",  "duplicates", "stale"};
  AddBucketNames("connect_us", CM_CONNECT_BUCKETS, names);
  return names;
}

std::string PeerName(const cm_fact& fact) {
  in6_addr address;
  std::memcpy(&address, fact.peer, sizeof(address));
  return IpAddressName(address);
}

}  // namespace

CmSets::CmSets(OwnerLookup look_up_owner, absl::Duration start)
    : look_up_owner_(std::move(look_up_owner)),
      connections_(scope::kCm, ConnectionNames(), start),
      rejects_(scope::kCmRejects, {"rejects"}, start),
      mad_errors_(scope::kCmMadErrors, {"errors"}, start),
      peers_(scope::kCmPeers, {"rejects", "timeouts", "errors"}, start,
             kPeersPerDevice) {
  connections_.OnlyForWholeHost("stale");
}

void CmSets::Add(const cm_fact& fact, uint64_t count, absl::Duration now) {
  TraceSets::Key key = KeyOf(fact, now);
  if (fact.what == CM_MAD_ERROR) {
    key.instance = CompletionStatusName(fact.detail);
    return mad_errors_.Add(key, std::array{count});
  }
  std::array<uint64_t, size_t{CM_CONNECT_TIME} + CM_CONNECT_BUCKETS> grown = {};
  grown.at(fact.what + (fact.what == CM_CONNECT_TIME ? fact.detail : 0)) =
      count;
  connections_.Add(key, grown);

  if (fact.what == CM_REJECT) {
    key.instance = RejectReasonName(fact.detail);
    rejects_.Add(key, std::array{count});
  }
  const std::array failures = {grown[CM_REJECT], grown[CM_TIMEOUT],
                               grown[CM_ERROR]};
  if (failures != decltype(failures){}) {
    key.instance = PeerName(fact);
    peers_.Add(key, failures, count);
  }
}

void CmSets::Report(const HostTick& tick, absl::Duration now,
                    HostFindings& findings) {
  connections_.KeepKernelSets(tick);
  connections_.Keep({.tenant = kUnknownTenant});  // For "stale".
  connections_.Report(now, findings);
  rejects_.Report(now, findings);
  mad_errors_.Report(now, findings);
  peers_.Report(now, findings);
}

TraceSets::Key CmSets::KeyOf(const cm_fact& fact, absl::Duration now) const {
  if (fact.party.process.tgid != 0) {
    const v1::Process process = look_up_owner_(fact.party.process, now);
    return {DeviceOf(fact.device), process.tenant(), process.job()};
  }
  const std::string module = ModuleName(fact.party.module);
  return {DeviceOf(fact.device),
          module.empty() ? kUnknownTenant : kKernelTenant, module};
}

}  // namespace rdmascope
