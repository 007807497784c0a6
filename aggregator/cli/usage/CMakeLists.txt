rdmascope_library(cli_usage SOURCES addresses.cc arguments.cc help.cc DEPS cli_output config)
