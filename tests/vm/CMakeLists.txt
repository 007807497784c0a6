pkg_check_modules(WORKLOAD_VERBS REQUIRED IMPORTED_TARGET libibverbs libefa)
rdmascope_program(verbs-workload
  SOURCES workload/main.cc workload/verbs_objects.cc
  DEPS common absl::flags PkgConfig::WORKLOAD_VERBS)
set_target_properties(verbs-workload PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
