find_package(Snappy CONFIG REQUIRED)

rdmascope_library(recovery
  SOURCES backup.cc verify.cc verify_history.cc
  DEPS alerts proto_admin proto_enrolment proto_export Snappy::snappy)
