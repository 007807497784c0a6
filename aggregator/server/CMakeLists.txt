rdmascope_library(server
  SOURCES grpc_server.cc quantities.cc
  DEPS diagnosis ingest proto_health proto_services gRPC::grpc++_reflection)
