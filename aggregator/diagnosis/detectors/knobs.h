#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_DETECTORS_KNOBS_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_DETECTORS_KNOBS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "aggregator/diagnosis/episode.h"
#include "aggregator/diagnosis/watch/signal_table.h"
#include "common/config/setting.h"

namespace rdmascope {

// Where a detector gets its settings and inputs. Asking for a setting is what
// makes its key valid. After a mistake the defaults are given, until Finish()
// reports it.
class Knobs {
 public:
  // `signals` must outlive this.
  Knobs(Setting section, SignalTable& signals)
      : section_(std::move(section)), signals_(signals) {}

  // Above 0.
  double Number(absl::string_view key, double usual, double most = 1e15,
                double least = 1e-12);
  double Share(absl::string_view key, double usual) {
    return Number(key, usual, 1);
  }
  // The key "ratio". Under 2, a port's norm would never count as calm.
  double Ratio(double usual);
  size_t Count(absl::string_view key, size_t usual);
  bool Switch(absl::string_view key, bool usual);
  int64_t Ms(absl::string_view key, absl::Duration usual,
             absl::Duration least = absl::ZeroDuration(),
             absl::Duration most = absl::Hours(7 * 24));
  // The keys "hold" and "clear".
  Patience Wait(absl::Duration hold, absl::Duration clear);
  // For a value that the caller reads itself.
  Setting Raw(absl::string_view key);

  // `name` must be in the catalogue.
  Slot Signal(absl::string_view name);
  Slot Counter(absl::string_view scope, absl::string_view name);
  SignalTable& signals() { return signals_; }

  // The first mistake, counting keys that nobody asked for.
  absl::Status Finish() const;

  // The longest setting whose key ends in "hold" or is "clear".
  int64_t patience_ms() const { return patience_ms_; }

  // "key: value" for each setting, as it is in force.
  const std::vector<std::string>& settings() const { return settings_; }

 private:
  template <typename T>
  T Or(const Setting& setting, const absl::StatusOr<T>& value, T usual);

  Setting section_;
  SignalTable& signals_;
  std::vector<absl::string_view> keys_;
  std::vector<std::string> settings_;
  int64_t patience_ms_ = 0;
  absl::Status status_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_DETECTORS_KNOBS_H_
