rdmascope_library(recovery
  SOURCES backup.cc verify.cc verify_history.cc
  DEPS alerts proto_admin proto_enrolment)
