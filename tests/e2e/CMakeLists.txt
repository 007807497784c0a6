add_subdirectory(faults)

rdmascope_test(e2e_test
  SOURCES agent_to_query_test.cc aggregator_test.cc examples_test.cc
  DEPS test_running_aggregator
  PROGRAMS rdmascope-agent rdmascope-aggregator rdmascope-sim)
rdmascope_test(simulated_fleet_test SOURCES simulated_fleet_test.cc
  DEPS agent_sim test_running_aggregator
  PROGRAMS rdmascope-aggregator rdmascope-sim)
rdmascope_test(alerts_e2e_test SOURCES alerts_test.cc
  DEPS test_http test_running_aggregator
  PROGRAMS rdmascope-agent rdmascope-aggregator)
add_subdirectory(security)
add_subdirectory(walk)
