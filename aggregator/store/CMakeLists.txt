find_package(RocksDB CONFIG REQUIRED)

rdmascope_library(store
  SOURCES admission.cc calm.cc calm_watch.cc column.cc commit.cc data_folder.cc
    database.cc growing_column.cc history.cc history_reader.cc host_notes.cc host_registry.cc
    host_schema.cc interner.cc journal.cc keys.cc losses.cc maintenance.cc
    manifest.cc merge.cc open_partition.cc process_log.cc run_buffer.cc
    sealed_reader.cc sealed_writer.cc selector.cc store.cc stored_batches.cc
    wall_clock.cc
  DEPS catalog common proto_store absl::flat_hash_map absl::inlined_vector
    absl::node_hash_map RocksDB::rocksdb-shared)
