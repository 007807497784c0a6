rdmascope_library(server
  SOURCES config.cc fleet_api.cc incident_queries.cc monitor.cc
  DEPS alerts diagnosis ingest proto_alert proto_trace)
