rdmascope_library(catalog
  SOURCES catalog.cc driver_tables.cc shared_tables.cc signals.cc
  DEPS absl::flat_hash_map absl::flat_hash_set absl::strings absl::time)
