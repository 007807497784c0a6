rdmascope_test(e2e_test
  SOURCES agent_to_query_test.cc aggregator_test.cc examples_test.cc
  DEPS test_running_aggregator
  PROGRAMS rdmascope-agent rdmascope-aggregator rdmascope-sim)
