rdmascope_library(incidents
  SOURCES incident.cc incident_log.cc
  DEPS proto_incident store absl::random_random)
