rdmascope_program(reconnect_bench SOURCES reconnect_main.cc
  DEPS test_running_aggregator absl::flags)
target_compile_options(reconnect_bench PRIVATE -O2)
set_target_properties(reconnect_bench PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
add_dependencies(reconnect_bench rdmascope-aggregator)
