rdmascope_library(test_fake_netlink SOURCES fake_netlink.cc DEPS agent_sources)
rdmascope_test(sources_test
  SOURCES ethtool_source_test.cc netlink_source_test.cc
    resource_source_test.cc trace_summaries_test.cc tracing_test.cc
  DEPS agent_cm agent_cq test_fake_host test_fake_netlink)
