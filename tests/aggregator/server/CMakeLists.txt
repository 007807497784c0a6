rdmascope_test(server_test SOURCES http_test.cc limits_test.cc tenants_test.cc
  DEPS http test_fleet)
