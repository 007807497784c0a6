rdmascope_library(agent_once
  SOURCES prometheus.cc render.cc report.cc table.cc
  DEPS metrics proto_once)
