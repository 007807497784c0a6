rdmascope_library(test_fake_host
  SOURCES fake_host.cc
  DEPS agent_collector test_support)
rdmascope_test(collector_test
  SOURCES collector_test.cc field_cases_test.cc switch_off_test.cc
  DEPS test_fake_host)
