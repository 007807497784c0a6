rdmascope_library(catalog
  SOURCES catalog.cc driver_tables.cc meaning_tables.cc meanings.cc
    shared_tables.cc signals.cc
  DEPS absl::flat_hash_map absl::flat_hash_set absl::strings absl::time)
