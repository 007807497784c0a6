# Only Beast's parser is used, which needs no library.
find_package(Boost 1.74 CONFIG REQUIRED)

rdmascope_library(http
  SOURCES browser_checks.cc connection.cc exchange.cc http_server.cc json.cc
    request_parser.cc routes.cc
  DEPS server tls web Boost::headers)
