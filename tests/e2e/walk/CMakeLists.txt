find_package(CURL REQUIRED)
rdmascope_test(access_walk_test
  SOURCES access_walk_test.cc any_client.cc marked_fleet.cc
  DEPS http proto_health test_ca test_fleet test_http test_running_aggregator
    CURL::libcurl
  PROGRAMS rdmascope-aggregator)
