pkg_check_modules(WORKLOAD_VERBS REQUIRED IMPORTED_TARGET libibverbs libefa libmana)
rdmascope_program(verbs-workload
  SOURCES workload/main.cc workload/verbs_objects.cc
  DEPS common absl::flags absl::synchronization PkgConfig::WORKLOAD_VERBS)
set_target_properties(verbs-workload PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)

rdmascope_library(guest_controls SOURCES support/scripted_device.cc support/shell.cc
  DEPS test_support)

# One program, so that one boot runs every test.
rdmascope_program(guest_test
  SOURCES ah_test.cc
    cm_test.cc counters_test.cc cq_test.cc devices_test.cc resources_test.cc
    support/guest_fixture.cc support/main.cc support/pod.cc support/tracing.cc
  DEPS agent_bpf guest_controls proto_once test_running_aggregator absl::cleanup)
set_target_properties(guest_test PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
set_source_files_properties(support/pod.cc PROPERTIES
  COMPILE_DEFINITIONS WORKLOAD_PATH="$<TARGET_FILE:verbs-workload>")
add_dependencies(guest_test rdmascope-agent rdmascope-aggregator verbs-workload)

add_subdirectory(sets)

function(guest_boot name filter)
  add_test(NAME Guest.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${ARGN}
    $<TARGET_FILE:guest_test> --gtest_filter=${filter})
  set_tests_properties(Guest.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 3000)
endfunction()

# This test has the kernel patch its hottest path, again and again.
set(patching CqTracing.SamplesOverItsBudget*)
guest_boot(Linux6.12 -${patching} --kernel=6.12)
set_tests_properties(Guest.Linux6.12 PROPERTIES RUN_SERIAL ON)
guest_boot(Linux6.12.Patching ${patching} --kernel=6.12 --one_thread)
# Tracing depends on the kernel's insides, so it is also tested on the oldest.
# There a stale breakpoint hangs the guest, which could not be told from a bug.
guest_boot(Linux6.1 AhTracing.StaysExact*:CqTracing.*:CmTracing.* --kernel=6.1 --one_thread)
