// A series' name and labels as one string: see ExportedSeries.key.

#ifndef RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_SERIES_KEY_H_
#define RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_SERIES_KEY_H_

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "aggregator/export/remote/target.h"
#include "aggregator/export/wire/write_request.h"
#include "common/metrics/metric.h"

namespace rdmascope {

// Makes the keys of one receiver's series, with values that any receiver takes.
class KeyMaker {
 public:
  // `target` must outlive this.
  explicit KeyMaker(const RemoteTarget& target) : target_(target) {
    SetShared({});
  }

  const RemoteTarget& target() const { return target_; }

  // As the target's, but it remembers.
  bool Wants(absl::string_view metric);

  // Labels for all keys from now on, besides the target's.
  void SetShared(const MetricLabels& labels);

  std::string Key(absl::string_view metric, const MetricLabels& labels) const;

 private:
  const RemoteTarget& target_;
  absl::flat_hash_map<std::string, bool> wanted_;
  std::string shared_;
};

// Returns the metric's name. All points into `key`.
absl::string_view SplitKey(absl::string_view key,
                           std::vector<WriteRequestBuilder::Label>& labels);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_SERIES_KEY_H_
