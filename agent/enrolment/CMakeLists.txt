rdmascope_library(agent_enrolment
  SOURCES enroller.cc flags.cc host_key.cc
  DEPS proto_enrolment_service tls_dialer tls_flags)
