rdmascope_test(server_test SOURCES http_test.cc limits_test.cc tenants_test.cc
  DEPS http test_fleet)
rdmascope_test(grpc_test SOURCES grpc_test.cc DEPS rpc test_fleet)
