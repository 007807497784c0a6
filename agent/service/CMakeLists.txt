rdmascope_library(agent_service
  SOURCES config_file.cc heartbeat.cc
  DEPS agent_sources agent_tenants)
