# rdmascope_proto(TARGET [GRPC] FILES name... [DEPS target...])
# Compiles each name.proto's messages or, with GRPC, its stubs.
function(rdmascope_proto target)
  cmake_parse_arguments(ARG "GRPC" "" "FILES;DEPS" ${ARGN})
  set(suffix pb)
  set(flags --cpp_out=${CMAKE_CURRENT_BINARY_DIR})
  if(ARG_GRPC)
    set(suffix grpc.pb)
    set(flags --grpc_out=${CMAKE_CURRENT_BINARY_DIR}
      --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
  endif()
  add_library(${target} STATIC)
  foreach(name ${ARG_FILES})
    set(in ${CMAKE_CURRENT_SOURCE_DIR}/rdmascope/${name}.proto)
    set(out ${CMAKE_CURRENT_BINARY_DIR}/rdmascope/${name}.${suffix})
    add_custom_command(OUTPUT ${out}.cc ${out}.h DEPENDS ${in}
      COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} ${flags} ${in})
    target_sources(${target} PRIVATE ${out}.cc)
  endforeach()
  target_include_directories(${target} SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${target} PUBLIC ${ARG_DEPS})
endfunction()

rdmascope_proto(proto_messages FILES v1/host v1/ingest v1/fleet
  DEPS protobuf::libprotobuf)
rdmascope_proto(proto_services GRPC FILES v1/ingest v1/fleet
  DEPS proto_messages gRPC::grpc++)
rdmascope_proto(proto_store FILES store/v1/store DEPS proto_messages)
rdmascope_proto(proto_once FILES v1/once DEPS proto_messages)
