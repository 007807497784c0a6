rdmascope_library(rpc
  SOURCES calls.cc enrolment_service.cc fleet_service.cc grpc_server.cc
    ingest_service.cc reflection_limit.cc server_credentials.cc
  DEPS ingest server proto_enrolment_service proto_health proto_services tls_dialer
    gRPC::grpc++_reflection)
# fleet.proto has no message, so nothing would draw its descriptors out of their
# archive, and reflection would not find the service.
target_link_libraries(rpc INTERFACE $<TARGET_OBJECTS:proto_fleet>)
