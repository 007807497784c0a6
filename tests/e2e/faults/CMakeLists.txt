add_library(fault_shim MODULE shim.cc sync_journal.cc)
target_link_libraries(fault_shim PRIVATE rdmascope_options ${CMAKE_DL_LIBS})

rdmascope_test(fault_test
  SOURCES fault_test.cc power_cut.cc proxy.cc rig.cc sync_journal.cc
  DEPS agent_spool store test_running_aggregator
  PROGRAMS fault_shim rdmascope-agent rdmascope-aggregator)
set_source_files_properties(rig.cc PROPERTIES COMPILE_DEFINITIONS
  "FAULT_SHIM=\"$<TARGET_FILE:fault_shim>\"")
