rdmascope_library(cli_client SOURCES aggregators.cc connection.cc DEPS tls_dialer)
