rdmascope_library(http
  SOURCES browser_checks.cc exchange.cc http_server.cc json.cc routes.cc
  DEPS http_parts server web)
