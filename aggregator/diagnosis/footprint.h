// Where and when those whom a filter names were on the network.

#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_FOOTPRINT_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_FOOTPRINT_H_

#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "aggregator/query/context.h"
#include "aggregator/query/host_view.h"
#include "aggregator/query/time_set.h"
#include "rdmascope/v1/incident.pb.h"

namespace rdmascope {

// Their use of one host within a window. Whoever was using a device when its
// host fell silent is taken to have gone on.
struct Footprint {
  // The scan must have read DeviceUsers::Required().
  static absl::StatusOr<Footprint> Of(const QueryContext& context,
                                      const HostView& view);

  // From the first use to the last. There must be one.
  Window Span() const;

  // Whether they were using a device, or any if it is "", at some of this time.
  bool Uses(const std::string& device_name, Window time) const;

  // By id, without those that they never used.
  std::map<std::string, TimeSet> devices;
  // The ids, by each name that they have had.
  std::multimap<std::string, std::string> ids;
  // At times, nobody could see who was there.
  bool may_be_more = false;
  // The host's first report ever, if they were there by then and it had been
  // running unobserved within the window.
  std::optional<UnixMs> unobserved_until;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_FOOTPRINT_H_
