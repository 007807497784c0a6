find_package(Snappy CONFIG REQUIRED)
rdmascope_library(write_request
  SOURCES write_request.cc
  DEPS proto_remote_write absl::strings Snappy::snappy)
