rdmascope_library(agent_check
  SOURCES aggregators.cc checklist.cc host.cc remedies.cc
  DEPS agent_enrolment agent_sources agent_uplink)
