rdmascope_library(server
  SOURCES config.cc fleet_api.cc grpc_server.cc incident_queries.cc monitor.cc
  DEPS alerts diagnosis ingest proto_health proto_services gRPC::grpc++_reflection)
# fleet.proto has no message, so nothing would draw its descriptors out of their
# archive, and reflection would not find the service.
target_link_libraries(server INTERFACE $<TARGET_OBJECTS:proto_fleet>)
