rdmascope_test(security_test SOURCES enrolment_test.cc hooks_test.cc tls_test.cc
  DEPS test_ca test_http test_running_aggregator
  PROGRAMS rdmascope-agent rdmascope-aggregator rdmascope-sim)
