rdmascope_library(server
  SOURCES call.cc config.cc fleet_api.cc incident_queries.cc monitor.cc
    query_limits.cc sealed_token.cc
  DEPS access alerts diagnosis ingest proto_fleet recovery remote_write scrape)
