#ifndef RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_TALLY_H_
#define RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_TALLY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "common/metrics/metric.h"
#include "rdmascope/v1/query.pb.h"

namespace rdmascope {

// How remote write to one receiver has gone since the aggregator started.
struct RemoteTally {
  struct Samples {
    uint64_t accepted = 0;
    uint64_t refused = 0;
    // Refused when sent again after no clear answer, as a receiver does that
    // has them already.
    uint64_t in_doubt = 0;
  };
  // Something that was not sent and never will be, as a sentence.
  struct Loss {
    std::string what;
    absl::Time time = absl::InfinitePast();
  };

  v1::RemoteWriteStatus Status() const;
  // The losses of the last day.
  std::vector<std::string> Warnings(absl::Time now) const;
  void AddTo(MetricSink& out) const;

  std::string name;
  std::string url;
  Samples on_time;
  Samples late;
  uint64_t failures = 0;
  uint64_t gaps = 0;
  absl::Duration skipped;
  std::optional<absl::Time> sent_time;
  std::optional<absl::Time> last_success;
  // Why the last attempt failed: on time, and with late samples.
  std::string error;
  std::string late_error;
  Loss last_refusal;
  Loss last_skip;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_TALLY_H_
