rdmascope_library(test_support
  SOURCES environment.cc subprocess.cc temp_dir.cc
  DEPS common GTest::gmock)
set_source_files_properties(environment.cc PROPERTIES COMPILE_DEFINITIONS
  "SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";BIN_DIR=\"${CMAKE_RUNTIME_OUTPUT_DIRECTORY}\"")

rdmascope_library(test_running_aggregator
  SOURCES running_aggregator.cc
  DEPS test_support proto_services)

pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)
rdmascope_library(test_http SOURCES http.cc DEPS test_support PkgConfig::HTTPLIB)

rdmascope_library(test_ca SOURCES test_ca.cc DEPS test_support tls)
