find_program(NODE node REQUIRED)
rdmascope_npm_packages()

# Bundled, so that a test can import the dashboard's TypeScript.
get_target_property(web_build web BINARY_DIR)
file(GLOB imported CONFIGURE_DEPENDS support/*.js ${PROJECT_SOURCE_DIR}/aggregator/web/src/*/*.ts)
foreach(name access heat_map journeys model names states)
  set(bundle ${CMAKE_CURRENT_BINARY_DIR}/${name}_test.js)
  add_custom_command(OUTPUT ${bundle}
    COMMAND ${web_build}/node_modules/.bin/esbuild ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.js
      --outfile=${bundle} --bundle --platform=node --format=esm --packages=external
      --sourcemap=inline --log-level=warning
    DEPENDS ${name}_test.js ${imported} ${CMAKE_CURRENT_BINARY_DIR}/installed web VERBATIM)
  list(APPEND bundles ${bundle})
  add_test(NAME Dashboard.${name} COMMAND ${NODE} --enable-source-maps ${bundle})
  set_tests_properties(Dashboard.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900
    ENVIRONMENT "BIN_DIR=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};SOURCE_DIR=${PROJECT_SOURCE_DIR}")
endforeach()
add_custom_target(dashboard_tests ALL DEPENDS ${bundles})
add_dependencies(dashboard_tests rdmascope-aggregator rdmascope-sim)
