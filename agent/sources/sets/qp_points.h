#ifndef RDMASCOPE_AGENT_SOURCES_SETS_QP_POINTS_H_
#define RDMASCOPE_AGENT_SOURCES_SETS_QP_POINTS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "agent/sources/backoff.h"
#include "agent/sources/resources/census.h"
#include "agent/sources/sets/point_report.h"
#include "agent/sources/sets/port_settings.h"
#include "agent/sources/sets/qp_tally.h"

namespace rdmascope {

// All points on one port's QPs, which one dump of its counters serves. They
// are either all automatic or all by number. Not thread-safe.
class QpPoints {
 public:
  QpPoints(uint32_t port, ProcessLookup look_up)
      : port_(port), look_up_(std::move(look_up)) {}

  // `point` must outlive this.
  void Add(const SamplingPoint& point, WantedSettings& wanted);

  void Read(const Tick& tick, absl::StatusOr<PortSettings>& settings,
            DeviceReport& report);

 private:
  struct Point {
    const SamplingPoint* config;
    // Made once a counter shows the driver's names.
    std::optional<QpTally> tally;
    std::vector<std::string> unknown_counters;
  };

  struct Sample {
    std::vector<QpCounter> counters;
    // The ids of those that surely began at zero after the last sample.
    std::set<uint32_t> fresh;
    // Why a QP that is listed by number is not bound.
    std::map<uint32_t, std::string> unbound;
  };

  absl::StatusOr<Sample> SampleAutomatic(const Tick& tick,
                                         PortSettings& settings);
  absl::StatusOr<Sample> SampleNumbered(const Tick& tick,
                                        PortSettings& settings,
                                        absl::string_view driver);
  void ReportAutomatic(const Sample& sample, const PointReport& out) const;
  void Tally(Point& point, std::span<const QpCounter> counters,
             const Sample& sample, Nldev& nldev, absl::Duration now,
             const PointReport& out);
  QpTally::Label LabelOf(const SamplingPoint& point, const QpCounter& counter,
                         Nldev& nldev, absl::Duration now) const;

  uint32_t port_;
  ProcessLookup look_up_;
  std::vector<Point> points_;
  uint32_t auto_mask_ = 0;
  Backoff setting_mode_;
  // By QP number, for each that some point lists.
  std::map<uint32_t, Backoff> binding_;
  std::optional<absl::Duration> last_sample_time_;

  // The users' QPs from before automatic mode was first seen. Unset until then.
  std::optional<absl::flat_hash_set<uint32_t>> old_qps_;
  // Those of them that still exist and are not bound.
  absl::flat_hash_set<uint32_t> missed_qps_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_SETS_QP_POINTS_H_
