rdmascope_library(test_fleet SOURCES test_fleet.cc DEPS query test_support)

rdmascope_test(aggregator_test
  SOURCES arithmetic_test.cc column_test.cc diagnose_test.cc findings_test.cc
    host_map_test.cc model_test.cc queries_test.cc rising_floor_test.cc
    shortcuts_test.cc store_test.cc traces_test.cc
  DEPS server test_fleet)
rdmascope_test(access_test SOURCES access_test.cc DEPS access test_ca)
add_subdirectory(diagnosis)
add_subdirectory(server)
add_subdirectory(cli)
