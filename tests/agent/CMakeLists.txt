add_subdirectory(collector)
add_subdirectory(sources)
add_subdirectory(spool)

rdmascope_test(agent_main_test SOURCES main_test.cc PROGRAMS rdmascope-agent)
rdmascope_test(agent_service_test SOURCES check_test.cc service_test.cc
  DEPS test_ca test_running_aggregator
  PROGRAMS rdmascope rdmascope-agent rdmascope-aggregator rdmascope-sim)
rdmascope_test(counter_sets_test SOURCES counter_sets_test.cc DEPS agent_sources)
rdmascope_test(identity_test SOURCES identity_test.cc DEPS agent_identity)
rdmascope_test(once_test SOURCES once_test.cc DEPS agent_once)
rdmascope_test(sim_test SOURCES sim_test.cc DEPS agent_sim)
rdmascope_test(tenants_test SOURCES tenants_test.cc DEPS agent_tenants)
rdmascope_test(uplink_test SOURCES batcher_test.cc uplink_test.cc
  DEPS agent_uplink)
