cmake_minimum_required(VERSION 3.25)
project(rdmascope VERSION 0.1.0 LANGUAGES C CXX)

option(RDMASCOPE_TESTS "Build the tests" ON)
option(RDMASCOPE_FUZZERS "Build the libFuzzer programs, as the asan preset does" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_program(CCACHE ccache)
if(CCACHE)
  # Relative paths let several checkouts share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER
    ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()
add_link_options(-Wl,--as-needed)

find_package(absl CONFIG REQUIRED)
find_package(Protobuf REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(Threads REQUIRED)

# What every target of ours is compiled with.
add_library(rdmascope_options INTERFACE)
target_include_directories(rdmascope_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(rdmascope_options INTERFACE
  -Wall -Wextra -Wshadow -Wnon-virtual-dtor -Wno-missing-field-initializers)

# rdmascope_library(NAME SOURCES file... [DEPS target...])
function(rdmascope_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;DEPS" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC rdmascope_options ${ARG_DEPS})
endfunction()

# rdmascope_program(NAME SOURCES file... [DEPS target...])
function(rdmascope_program name)
  cmake_parse_arguments(ARG "" "" "SOURCES;DEPS" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE rdmascope_options ${ARG_DEPS})
endfunction()

add_subdirectory(proto)
add_subdirectory(common)
add_subdirectory(agent)
add_subdirectory(aggregator)
add_subdirectory(deploy)
if(RDMASCOPE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
