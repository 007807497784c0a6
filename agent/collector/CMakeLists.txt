rdmascope_library(agent_collector
  SOURCES assigned_devices.cc change_log.cc collector.cc device_directory.cc
    device_worker.cc discovery.cc host_worker.cc
  DEPS agent_sources)
