find_package(ZLIB REQUIRED)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)

rdmascope_library(agent_spool
  SOURCES account.cc disk.cc outbox.cc record.cc recovery.cc segment.cc spool.cc
  DEPS agent_os common proto_spool PkgConfig::ZSTD ZLIB::ZLIB)
