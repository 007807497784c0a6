rdmascope_library(agent_batcher
  SOURCES batcher.cc census_sets.cc clean_names.cc
  DEPS common)

rdmascope_library(agent_uplink
  SOURCES link.cc report_stream.cc uplink.cc
  DEPS agent_batcher agent_spool proto_ingest_service tls_dialer)
