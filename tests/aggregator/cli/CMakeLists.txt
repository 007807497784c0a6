rdmascope_test(cli_test SOURCES fitness_test.cc text_test.cc DEPS cli_commands)
rdmascope_test(cli_e2e_test SOURCES program_test.cc two_aggregators_test.cc
  DEPS proto_cli test_ca test_http test_running_aggregator
  PROGRAMS rdmascope rdmascope-agent rdmascope-aggregator rdmascope-sim)
