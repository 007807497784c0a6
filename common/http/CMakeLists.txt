# Only Beast's parser is used, which needs no library.
find_package(Boost 1.74 CONFIG REQUIRED)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)

rdmascope_library(http_parts
  SOURCES connection.cc listener.cc request_parser.cc
  DEPS tls Boost::headers PkgConfig::RE2)
