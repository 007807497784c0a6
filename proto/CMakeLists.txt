# proto_messages has no gRPC in it; proto_services adds the stubs.
set(messages)
set(services)
foreach(name host ingest fleet)
  set(out ${CMAKE_CURRENT_BINARY_DIR}/rdmascope/v1/${name})
  add_custom_command(
    OUTPUT ${out}.pb.cc ${out}.pb.h ${out}.grpc.pb.cc ${out}.grpc.pb.h
    COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR}
      --cpp_out=${CMAKE_CURRENT_BINARY_DIR}
      --grpc_out=${CMAKE_CURRENT_BINARY_DIR}
      --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>
      ${CMAKE_CURRENT_SOURCE_DIR}/rdmascope/v1/${name}.proto
    DEPENDS rdmascope/v1/${name}.proto)
  list(APPEND messages ${out}.pb.cc)
  if(NOT name STREQUAL host)
    list(APPEND services ${out}.grpc.pb.cc)
  endif()
endforeach()

add_library(proto_messages STATIC ${messages})
target_include_directories(proto_messages SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(proto_messages PUBLIC protobuf::libprotobuf)

add_library(proto_services STATIC ${services})
target_link_libraries(proto_services PUBLIC proto_messages gRPC::grpc++)
