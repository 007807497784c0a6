rdmascope_library(sim_scenarios
  SOURCES congestion_faults.cc faults.cc healthy.cc host_faults.cc library.cc
    stage.cc tenant_faults.cc
  DEPS sim_model)
