// The receivers of remote write, from the config file and the flag.

#ifndef RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_TARGET_H_
#define RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_TARGET_H_

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "aggregator/access/pattern.h"
#include "aggregator/alerts/http_post.h"
#include "common/config/setting.h"

namespace rdmascope {

// docs/prometheus.md describes the settings.
struct RemoteTarget {
  bool WantsMetric(const std::string& metric) const;
  // Without credentials.
  std::string ShownUrl() const { return url.origin + url.path; }

  // Its cursor is kept under this.
  std::string name;
  Url url;
  HttpCredentials credentials;
  // Each "Name: value".
  std::vector<std::string> headers;
  absl::Duration timeout = absl::Seconds(30);
  size_t samples_per_request = 10'000;

  absl::Duration step = absl::Minutes(1);
  absl::Duration delay = absl::Seconds(30);
  absl::Duration backfill;

  // On every series: "cell", "replica" and the operator's own.
  std::map<std::string, std::string> labels;
  // An empty one is no condition.
  std::vector<NamePattern> metrics;
  std::vector<NamePattern> except_metrics;
  std::map<std::string, std::string> host_labels;
};

// In a line with no secret.
std::string Describe(const RemoteTarget& target);

// `list` need not be there, and its relative paths start in `folder`. `flag` is
// a URL, or empty. No error holds a secret or a URL.
absl::StatusOr<std::vector<RemoteTarget>> ParseRemoteTargets(
    const Setting& list, const std::string& folder, const std::string& cell,
    const std::string& flag);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_TARGET_H_
