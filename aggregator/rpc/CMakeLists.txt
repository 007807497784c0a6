rdmascope_library(rpc
  SOURCES calls.cc fleet_service.cc grpc_server.cc ingest_service.cc
  DEPS ingest server proto_health proto_services gRPC::grpc++_reflection)
# fleet.proto has no message, so nothing would draw its descriptors out of their
# archive, and reflection would not find the service.
target_link_libraries(rpc INTERFACE $<TARGET_OBJECTS:proto_fleet>)
