rdmascope_library(agent_identity
  SOURCES cloud.cc farewell.cc host_identity.cc
  DEPS common)
