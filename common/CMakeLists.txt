rdmascope_library(common
  SOURCES cohort.cc help.cc hostname.cc program.cc proto_time.cc resource_types.cc
    sequence_set.cc service_manager.cc small_file.cc text.cc
  DEPS proto_messages absl::flags_parse absl::statusor absl::str_format absl::strings
    absl::synchronization absl::time
    spdlog::spdlog Threads::Threads)
set_source_files_properties(program.cc PROPERTIES
  COMPILE_DEFINITIONS RDMASCOPE_VERSION="${PROJECT_VERSION}")
add_subdirectory(catalog)
add_subdirectory(config)
add_subdirectory(http)
add_subdirectory(metrics)
add_subdirectory(tls)
