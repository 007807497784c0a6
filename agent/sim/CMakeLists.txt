rdmascope_library(agent_sim
  SOURCES fleet.cc hardware.cc plan.cc simulated_host.cc tenants.cc
  DEPS agent_uplink catalog)

rdmascope_program(rdmascope-sim SOURCES main.cc DEPS agent_sim absl::flags)
