rdmascope_library(sim_model
  SOURCES counters.cc flows.cc hardware.cc packer.cc plan.cc simulated_host.cc
    tenants.cc traces.cc
  DEPS catalog common)
