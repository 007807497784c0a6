rdmascope_test(sources_test
  SOURCES ethtool_source_test.cc fake_netlink.cc netlink_source_test.cc
    resource_source_test.cc trace_summaries_test.cc tracing_test.cc
  DEPS agent_cm agent_cq test_fake_host)
