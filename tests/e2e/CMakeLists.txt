add_subdirectory(faults)

add_library(free_space_shim MODULE free_space_shim.cc)
target_link_libraries(free_space_shim PRIVATE rdmascope_options)

rdmascope_test(e2e_test
  SOURCES agent_to_query_test.cc aggregator_test.cc examples_test.cc losses_test.cc
  DEPS agent_uplink test_running_aggregator
  PROGRAMS free_space_shim rdmascope-agent rdmascope-aggregator rdmascope-sim)
set_source_files_properties(aggregator_test.cc PROPERTIES COMPILE_DEFINITIONS
  "FREE_SPACE_SHIM=\"$<TARGET_FILE:free_space_shim>\"")
rdmascope_test(simulated_fleet_test SOURCES simulated_fleet_test.cc
  DEPS agent_sim test_running_aggregator
  PROGRAMS rdmascope-aggregator rdmascope-sim)
rdmascope_test(alerts_e2e_test SOURCES alerts_test.cc
  DEPS test_http test_running_aggregator
  PROGRAMS rdmascope-agent rdmascope-aggregator)
add_subdirectory(security)
add_subdirectory(walk)
