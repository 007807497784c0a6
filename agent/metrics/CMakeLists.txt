rdmascope_library(agent_metrics
  SOURCES endpoint.cc flags.cc page.cc
  DEPS agent_once agent_os http_parts tls_flags)
