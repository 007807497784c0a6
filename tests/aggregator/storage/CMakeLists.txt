rdmascope_test(storage_test
  SOURCES durability_test.cc faulty_disk.cc ingest_flags_test.cc ingest_limits_test.cc
    ingest_test.cc recovery_test.cc
  DEPS server test_fleet)
rdmascope_test(ingest_service_test SOURCES ingest_service_test.cc DEPS rpc test_fleet)

rdmascope_program(make_data_v1
  SOURCES ${PROJECT_SOURCE_DIR}/tests/fixtures/make_data_v1.cc
  DEPS remote_write test_fleet)
set_target_properties(make_data_v1 PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
