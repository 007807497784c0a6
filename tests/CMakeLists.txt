find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# Test code compiles in half the time unoptimised; what it tests stays as shipped.
add_compile_options(-O0)

# rdmascope_test(NAME SOURCES file... [DEPS target...] [PROGRAMS target...])
# PROGRAMS are those that the test starts.
function(rdmascope_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;DEPS;PROGRAMS" ${ARGN})
  rdmascope_program(${name} SOURCES ${ARG_SOURCES}
    DEPS ${ARG_DEPS} test_support GTest::gmock_main)
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
  if(ARG_PROGRAMS)
    add_dependencies(${name} ${ARG_PROGRAMS})
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT 600)
endfunction()

add_subdirectory(support)
add_subdirectory(common)
add_subdirectory(agent)
add_subdirectory(aggregator)
add_subdirectory(aggregator/alerts)
add_subdirectory(aggregator/storage)
add_subdirectory(e2e)
add_subdirectory(bench)
add_subdirectory(deploy)
add_subdirectory(fuzz)
add_subdirectory(vm)
