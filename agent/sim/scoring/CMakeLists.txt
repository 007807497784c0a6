rdmascope_library(sim_scoring
  SOURCES baseline.cc replay.cc scorecard.cc
  DEPS proto_incident sim_model)
