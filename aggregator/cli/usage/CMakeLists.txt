rdmascope_library(cli_usage SOURCES arguments.cc help.cc DEPS cli_output config)
