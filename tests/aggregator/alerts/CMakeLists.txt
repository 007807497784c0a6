rdmascope_test(alerts_test
  SOURCES hooks_test.cc incident_log_test.cc incident_queries_test.cc silences_test.cc
  DEPS server test_http)
