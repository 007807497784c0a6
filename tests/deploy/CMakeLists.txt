rdmascope_test(quickstart_test
  SOURCES quickstart_test.cc
  PROGRAMS rdmascope rdmascope-agent rdmascope-aggregator rdmascope-sim)

rdmascope_test(manual_test
  SOURCES chart_test.cc configuration_test.cc
  DEPS config test_running_aggregator
  PROGRAMS rdmascope rdmascope-agent rdmascope-aggregator)

add_test(NAME Guest.Fleet
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/guest-fleet ${PROJECT_BINARY_DIR})
set_tests_properties(Guest.Fleet PROPERTIES RUN_SERIAL ON SKIP_RETURN_CODE 77 TIMEOUT 3000)
