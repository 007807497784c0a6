pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)

rdmascope_program(bench
  SOURCES main.cc
    parts/agent.cc parts/growth.cc parts/guest.cc parts/reconnect.cc parts/scale.cc
    parts/stores.cc
    rig/bench_aggregator.cc rig/load.cc rig/made_up_host.cc rig/meters.cc
    rig/peer_store.cc
  DEPS agent_collector guest_controls test_ca test_running_aggregator write_request
    absl::flags PkgConfig::HTTPLIB)
# The load generator shares the machine with what it measures.
set_source_files_properties(rig/load.cc rig/made_up_host.cc rig/peer_store.cc
  PROPERTIES COMPILE_OPTIONS -O2)
set_target_properties(bench PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
add_dependencies(bench qp-holder rdmascope-agent rdmascope-aggregator)
