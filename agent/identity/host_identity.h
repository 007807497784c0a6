// Who this host is, from flags and local files. Nothing asks the network.

#ifndef RDMASCOPE_AGENT_IDENTITY_HOST_IDENTITY_H_
#define RDMASCOPE_AGENT_IDENTITY_HOST_IDENTITY_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "rdmascope/v1/host.pb.h"

namespace rdmascope {

struct IdentityOptions {
  // --host: if set, both the id and the name.
  std::string host;
  // --labels: "k=v,k=v". They win over those found; "k=" removes one.
  std::string labels;
  // --tenant: the owner of the whole host, if it has one.
  std::string tenant;
  // --interval.
  absl::Duration interval = absl::Seconds(10);
  std::string sysfs_root = "/sys";
  std::string proc_root = "/proc";
  // Where the host's etc/ and run/ are.
  std::string host_root = "/";
};

// Fills every field of the host. InvalidArgument names the flag that is wrong.
absl::StatusOr<v1::Host> IdentifyHost(const IdentityOptions& options);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_IDENTITY_HOST_IDENTITY_H_
