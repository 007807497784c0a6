rdmascope_library(agent_batcher
  SOURCES batcher.cc census_sets.cc
  DEPS common)

rdmascope_library(agent_uplink
  SOURCES link.cc outbox.cc uplink.cc
  DEPS agent_batcher proto_ingest_service)
