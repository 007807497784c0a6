rdmascope_test(alerts_test
  SOURCES hooks_test.cc incident_log_test.cc
  DEPS alerts test_http)
