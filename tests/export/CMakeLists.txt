rdmascope_library(test_real_store SOURCES real_store.cc DEPS test_http test_support protobuf::libprotobuf)

rdmascope_test(export_test
  SOURCES counters_test.cc delivery_test.cc scrape_test.cc written_fleet.cc
  DEPS server test_fleet test_real_store)
rdmascope_test(agent_metrics_test SOURCES agent_metrics_test.cc
  DEPS agent_metrics test_real_store
  PROGRAMS rdmascope-agent)
rdmascope_test(cells_test SOURCES cells_test.cc shipped_queries.cc
  DEPS agent_sim config http_parts test_real_store test_running_aggregator
  PROGRAMS rdmascope rdmascope-aggregator)
