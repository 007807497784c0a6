pkg_check_modules(LIBBPF REQUIRED IMPORTED_TARGET libbpf>=1.1)
find_program(BPF_CLANG NAMES clang-14 clang REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin REQUIRED)

# rdmascope_bpf_image(NAME FILE)
# Compiles FILE for BPF, and makes the library NAME_bpf_image, which defines
# `absl::string_view rdmascope::bpf_image::NAME()`.
function(rdmascope_bpf_image name file)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
  add_custom_command(OUTPUT ${object}
    COMMAND ${BPF_CLANG} -target bpf -mcpu=v3 -O2 -g -Wall -Werror
      -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=. -I${PROJECT_SOURCE_DIR}
      -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
      -MD -MF ${object}.d -MT ${object}
      -c ${CMAKE_CURRENT_SOURCE_DIR}/${file} -o ${object}.debug
    # Drops DWARF, and keeps BTF.
    COMMAND ${BPFTOOL} gen object ${object} ${object}.debug
    DEPENDS ${file} DEPFILE ${object}.d VERBATIM)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/image.cc.in ${name}_image.cc @ONLY)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}_image.cc)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${object})
  rdmascope_library(${name}_bpf_image SOURCES ${source} DEPS absl::strings)
endfunction()

rdmascope_library(agent_bpf
  SOURCES bpf_map.cc bpf_object.cc pins.cc trace_sets.cc
  DEPS agent_os common PkgConfig::LIBBPF)

add_subdirectory(ah)
add_subdirectory(cm)
add_subdirectory(cq)
add_subdirectory(summary)
