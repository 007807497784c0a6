add_subdirectory(model)
add_subdirectory(scenarios)
add_subdirectory(scoring)

rdmascope_library(agent_sim
  SOURCES certificates.cc demo.cc fleet.cc
  DEPS agent_uplink sim_model sim_scenarios sim_scoring)

rdmascope_program(rdmascope-sim SOURCES main.cc DEPS agent_sim tls_flags absl::flags)
