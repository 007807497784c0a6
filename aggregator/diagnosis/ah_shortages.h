#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_AH_SHORTAGES_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_AH_SHORTAGES_H_

#include <span>

#include "absl/status/status.h"
#include "aggregator/query/census.h"
#include "aggregator/query/top_rows.h"

namespace rdmascope {

// Finds where AHs were refused for want of room, and who holds that room.
class AhShortages {
 public:
  // What the scan must have read, besides the AHs and cgroups.
  static bool Reads(absl::string_view driver, absl::string_view scope,
                    absl::string_view name);

  // `censuses` are the view's LastCensuses().
  absl::Status Add(const HostView& view, std::span<const Census> censuses);

  void Finish(v1::FindLeaksResponse& response, CoverageBuilder& coverage);

 private:
  TopRows<v1::AhShortage> worst_{20};
  uint64_t untraced_hosts_ = 0;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_AH_SHORTAGES_H_
