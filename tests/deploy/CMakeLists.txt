rdmascope_test(quickstart_test
  SOURCES quickstart_test.cc
  PROGRAMS rdmascope rdmascope-agent rdmascope-aggregator rdmascope-sim)
