rdmascope_test(spool_test SOURCES format_test.cc size_test.cc spool_test.cc
  DEPS agent_spool sim_scenarios)
