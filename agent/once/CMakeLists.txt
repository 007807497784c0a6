rdmascope_library(agent_once
  SOURCES prometheus.cc render.cc report.cc table.cc
  DEPS catalog common proto_once)
