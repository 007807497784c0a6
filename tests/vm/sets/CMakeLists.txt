rdmascope_program(qp-holder SOURCES qp_holder.cc)

add_library(stand_in_provider MODULE stand_in_provider.cc)
target_link_libraries(stand_in_provider PRIVATE rdmascope_options ${CMAKE_DL_LIBS})

set_target_properties(qp-holder stand_in_provider PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)

target_sources(guest_test PRIVATE ../counter_sets_test.cc)
add_dependencies(guest_test qp-holder stand_in_provider)
set_source_files_properties(../counter_sets_test.cc TARGET_DIRECTORY guest_test PROPERTIES
  COMPILE_DEFINITIONS
  "QP_HOLDER_PATH=\"$<TARGET_FILE:qp-holder>\";STAND_IN_PATH=\"$<TARGET_FILE:stand_in_provider>\"")
