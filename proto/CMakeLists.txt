# rdmascope_proto(TARGET [GRPC] [ROOT folder] FILES name... [DEPS target...])
# Compiles each name.proto's messages or, with GRPC, its stubs.
function(rdmascope_proto target)
  cmake_parse_arguments(ARG "GRPC" "ROOT" "FILES;DEPS" ${ARGN})
  if(NOT ARG_ROOT)
    set(ARG_ROOT ${CMAKE_CURRENT_SOURCE_DIR})
  endif()
  set(suffix pb)
  set(flags --cpp_out=${CMAKE_CURRENT_BINARY_DIR})
  if(ARG_GRPC)
    set(suffix grpc.pb)
    set(flags --grpc_out=${CMAKE_CURRENT_BINARY_DIR}
      --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
  endif()
  add_library(${target} STATIC)
  foreach(name ${ARG_FILES})
    set(in ${ARG_ROOT}/${name}.proto)
    set(out ${CMAKE_CURRENT_BINARY_DIR}/${name}.${suffix})
    add_custom_command(OUTPUT ${out}.cc ${out}.h DEPENDS ${in}
      COMMAND protobuf::protoc -I ${ARG_ROOT} ${flags} ${in})
    target_sources(${target} PRIVATE ${out}.cc)
  endforeach()
  target_include_directories(${target} SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${target} PUBLIC ${ARG_DEPS})
endfunction()

rdmascope_proto(proto_messages
  FILES rdmascope/v1/host rdmascope/v1/ingest rdmascope/v1/query
  DEPS protobuf::libprotobuf)
rdmascope_proto(proto_trace FILES rdmascope/v1/trace DEPS proto_messages)
rdmascope_proto(proto_host_map FILES rdmascope/v1/host_map DEPS proto_messages)
rdmascope_proto(proto_incident FILES rdmascope/v1/incident DEPS proto_messages)
rdmascope_proto(proto_alert FILES rdmascope/v1/alert DEPS proto_incident)
rdmascope_proto(proto_enrolment FILES rdmascope/v1/enrolment DEPS protobuf::libprotobuf)
rdmascope_proto(proto_enrolment_service GRPC FILES rdmascope/v1/enrolment
  DEPS proto_enrolment gRPC::grpc++)
rdmascope_proto(proto_admin FILES rdmascope/v1/admin DEPS protobuf::libprotobuf)
rdmascope_proto(proto_fleet FILES rdmascope/v1/fleet
  DEPS proto_admin proto_alert proto_enrolment proto_host_map proto_trace)
rdmascope_proto(proto_ingest_service GRPC FILES rdmascope/v1/ingest
  DEPS proto_messages gRPC::grpc++)
rdmascope_proto(proto_services GRPC FILES rdmascope/v1/fleet
  DEPS proto_fleet proto_ingest_service)
rdmascope_proto(proto_store FILES rdmascope/store/v1/store DEPS proto_messages)
rdmascope_proto(proto_export FILES rdmascope/store/v1/export DEPS protobuf::libprotobuf)
rdmascope_proto(proto_spool FILES rdmascope/spool/v1/spool DEPS proto_messages)
rdmascope_proto(proto_once FILES rdmascope/v1/once DEPS proto_messages)
rdmascope_proto(proto_cli FILES rdmascope/v1/cli DEPS proto_alert)
rdmascope_proto(proto_remote_write FILES rdmascope/prometheus/v1/remote_write
  DEPS protobuf::libprotobuf)

find_path(GRPC_PROTO_ROOT grpc/health/v1/health.proto
  PATH_SUFFIXES share/grpc-proto REQUIRED)
rdmascope_proto(proto_health ROOT ${GRPC_PROTO_ROOT} FILES grpc/health/v1/health
  DEPS protobuf::libprotobuf)

# Every generated header, for tools that read the source without building it.
add_custom_target(protos
  DEPENDS proto_cli proto_enrolment_service proto_export proto_health proto_once
    proto_remote_write proto_services proto_spool proto_store)
