find_package(RocksDB CONFIG REQUIRED)

rdmascope_library(store
  SOURCES column.cc database.cc host_registry.cc host_schema.cc interner.cc
    journal.cc keys.cc maintenance.cc manifest.cc open_partition.cc
    process_log.cc run_buffer.cc sealed_partition.cc store.cc
  DEPS common proto_store absl::flat_hash_map absl::inlined_vector
    RocksDB::rocksdb-shared)
