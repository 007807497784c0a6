find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# Test code compiles in half the time unoptimised; what it tests stays as shipped.
add_compile_options(-O0)

# TSan misreads the packaged gRPC, so its preset builds and runs only these.
add_custom_target(tests_without_grpc)

function(links_grpc target result)
  set(queue ${target})
  set(seen "")
  while(NOT queue STREQUAL "")
    list(POP_FRONT queue each)
    if(TARGET ${each} AND NOT each IN_LIST seen)
      list(APPEND seen ${each})
      get_target_property(more ${each} LINK_LIBRARIES)
      list(APPEND queue ${more})
    endif()
  endwhile()
  list(FILTER seen INCLUDE REGEX "^gRPC::")
  set(${result} ${seen} PARENT_SCOPE)
endfunction()

# rdmascope_test(NAME SOURCES file... [DEPS target...] [PROGRAMS target...])
# PROGRAMS are those that the test starts.
function(rdmascope_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;DEPS;PROGRAMS" ${ARGN})
  rdmascope_program(${name} SOURCES ${ARG_SOURCES}
    DEPS ${ARG_DEPS} test_support GTest::gmock_main)
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
  links_grpc(${name} grpc)
  set(label grpc)
  if(ARG_PROGRAMS)
    add_dependencies(${name} ${ARG_PROGRAMS})
  elseif(NOT grpc)
    set(label no_grpc)
    add_dependencies(tests_without_grpc ${name})
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT 600 LABELS ${label})
endfunction()

add_subdirectory(support)
add_subdirectory(common)
add_subdirectory(agent)
add_subdirectory(aggregator)
add_subdirectory(aggregator/alerts)
add_subdirectory(aggregator/storage)
add_subdirectory(e2e)
add_subdirectory(export)
add_subdirectory(web)
add_subdirectory(bench)
add_subdirectory(deploy)
add_subdirectory(fuzz)
add_subdirectory(vm)
