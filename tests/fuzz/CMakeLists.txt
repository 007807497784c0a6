set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)

rdmascope_library(fuzz_entry SOURCES entry.cc DEPS absl::strings)
rdmascope_library(fuzz_smoke SOURCES smoke_test.cc DEPS test_support)

# fuzz_target(NAME library...)
# Makes a test of NAME.cc and, with RDMASCOPE_FUZZERS, the program fuzz-NAME.
function(fuzz_target name)
  rdmascope_library(fuzz_${name} SOURCES ${name}.cc DEPS ${ARGN})
  rdmascope_program(fuzz_${name}_test SOURCES $<TARGET_OBJECTS:fuzz_smoke>
    DEPS fuzz_${name} GTest::gmock_main)
  add_test(NAME Fuzz.${name} COMMAND fuzz_${name}_test)
  if(RDMASCOPE_FUZZERS)
    rdmascope_program(fuzz-${name} SOURCES $<TARGET_OBJECTS:fuzz_entry> DEPS fuzz_${name})
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  endif()
endfunction()

fuzz_target(cgroup agent_tenants)
fuzz_target(chunks recovery test_fleet)
fuzz_target(config access agent_sources agent_tenants alerts diagnosis)
fuzz_target(http http)
fuzz_target(ingest diagnosis ingest test_fleet)
fuzz_target(netlink agent_sources test_fake_netlink)
fuzz_target(spool agent_spool test_support)
fuzz_target(sysfs agent_sources)
