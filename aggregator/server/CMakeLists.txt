rdmascope_library(server
  SOURCES grpc_server.cc
  DEPS config diagnosis ingest proto_health proto_services gRPC::grpc++_reflection)
