// Made-up incidents. Times are in seconds since 1970.

#ifndef RDMASCOPE_TESTS_AGGREGATOR_ALERTS_TEST_INCIDENTS_H_
#define RDMASCOPE_TESTS_AGGREGATOR_ALERTS_TEST_INCIDENTS_H_

#include <cstdint>
#include <string>

#include "rdmascope/v1/incident.pb.h"
#include "tests/support/assertions.h"

namespace rdmascope {

// An open warning. `fields`, in Protobuf's text format, are merged into it.
inline v1::Incident Opened(const std::string& id,
                           const std::string& fields = "",
                           int64_t onset = 100) {
  v1::Incident incident;
  incident.set_id(id);
  incident.set_kind("port_down");
  incident.set_scope("host/" + id);
  incident.set_state(v1::INCIDENT_STATE_OPEN);
  incident.set_severity(v1::SEVERITY_WARNING);
  incident.mutable_onset_time()->set_seconds(onset);
  incident.mutable_open_time()->set_seconds(onset + 10);
  incident.MergeFrom(ParseProto<v1::Incident>(fields));
  return incident;
}

inline v1::Incident Cleared(v1::Incident incident, int64_t time = 200) {
  incident.set_state(v1::INCIDENT_STATE_CLEARED);
  incident.mutable_clear_time()->set_seconds(time);
  return incident;
}

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_AGGREGATOR_ALERTS_TEST_INCIDENTS_H_
