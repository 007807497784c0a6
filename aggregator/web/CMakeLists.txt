find_program(NPM npm REQUIRED)

# Installs this folder's locked packages, less those for lint, into its build
# folder. What needs them depends on the file `installed` there.
function(rdmascope_npm_packages)
  set(files package.json package-lock.json .npmrc)
  list(TRANSFORM files PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  add_custom_command(OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/installed
    COMMAND ${CMAKE_COMMAND} -E copy ${files} .
    COMMAND ${NPM} ci --omit=dev --prefer-offline --loglevel=error
    COMMAND ${CMAKE_COMMAND} -E touch installed
    DEPENDS ${files} VERBATIM)
endfunction()

set(source ${CMAKE_CURRENT_SOURCE_DIR})
set(out ${CMAKE_CURRENT_BINARY_DIR})
set(modules ${out}/node_modules)
rdmascope_npm_packages()

file(GLOB_RECURSE page CONFIGURE_DEPENDS src/* styles/*)
add_custom_command(OUTPUT ${out}/app.js ${out}/app.css
  COMMAND ${modules}/.bin/esbuild app=${source}/src/main.tsx --outdir=${out}
    --bundle --minify --target=es2022 --log-level=warning
    --alias:preact=${modules}/preact --alias:uplot=${modules}/uplot
    "--banner:js=/* Includes uPlot and Preact: see licences.txt. */"
  DEPENDS ${page} tsconfig.json ${out}/installed VERBATIM)

add_custom_command(OUTPUT ${out}/licences.txt
  COMMAND tail -v -n +1 uplot/LICENSE preact/LICENSE > ${out}/licences.txt
  WORKING_DIRECTORY ${modules} DEPENDS ${out}/installed VERBATIM)

set(files ${source}/static/index.html ${source}/static/icon.svg
  ${out}/app.js ${out}/app.css ${out}/licences.txt)
add_custom_command(OUTPUT ${out}/files.cc
  COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" -DOUT=${out}/files.cc -P ${source}/embed.cmake
  DEPENDS ${files} embed.cmake VERBATIM)
rdmascope_library(web SOURCES ${out}/files.cc DEPS absl::strings)
