rdmascope_test(sources_test
  SOURCES ethtool_source_test.cc fake_netlink.cc netlink_source_test.cc
    resource_source_test.cc
  DEPS test_fake_host)
