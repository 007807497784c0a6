rdmascope_library(server
  SOURCES config.cc fleet_api.cc grpc_server.cc incident_queries.cc monitor.cc
  DEPS alerts diagnosis ingest proto_health proto_services gRPC::grpc++_reflection)
