# Usage: cmake -DFILES=FILE;... -DOUT=FILE.cc -P embed.cmake
#
# Defines WebFiles(). The bytes are written into the source, as ccache would not
# see a change in a file that the assembler includes.

set(type.css text/css)
set(type.html text/html)
set(type.js text/javascript)
set(type.svg image/svg+xml)
set(type.txt text/plain)

foreach(file IN LISTS FILES)
  cmake_path(GET file FILENAME name)
  cmake_path(GET file EXTENSION extension)
  string(REPLACE index.html "" name ${name})
  file(SIZE ${file} size)
  file(READ ${file} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes ${bytes})
  string(APPEND rows
    "      {\"/${name}\", \"${type${extension}}; charset=utf-8\", {\"${bytes}\", ${size}}},\n")
endforeach()

file(WRITE ${OUT} "#include \"aggregator/web/files.h\"

std::vector<rdmascope::WebFile> rdmascope::WebFiles() {
  return {
${rows}  };
}
")
