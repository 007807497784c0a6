rdmascope_library(cli_commands
  SOURCES admin.cc check.cc context.cc diagnose.cc findings.cc hosts.cc incidents.cc
    registry.cc resources.cc signals.cc silences.cc status.cc trace.cc
  DEPS cli_client cli_fitness cli_usage proto_admin proto_enrolment proto_trace)
