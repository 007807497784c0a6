rdmascope_library(cli_fitness
  SOURCES fitness.cc links.cc rates.cc record.cc
  DEPS cli_output proto_cli)
