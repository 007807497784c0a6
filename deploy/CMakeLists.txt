# What `cmake --install` and CPack lay out, as the components agent, aggregator
# and cli. Nothing is installed in /etc, so nothing there is ever overwritten.
install(TARGETS rdmascope-agent COMPONENT agent)
install(TARGETS rdmascope-aggregator COMPONENT aggregator)
install(TARGETS rdmascope COMPONENT cli)

foreach(daemon agent aggregator)
  install(FILES systemd/rdmascope-${daemon}.service
    DESTINATION lib/systemd/system COMPONENT ${daemon})
  install(FILES systemd/rdmascope-${daemon}.conf
    DESTINATION lib/sysusers.d COMPONENT ${daemon})
  install(FILES etc/${daemon}.flags etc/${daemon}.yaml
    DESTINATION share/rdmascope/etc COMPONENT ${daemon})

  string(TOUPPER ${daemon} DAEMON)
  foreach(script postinst prerm postrm)
    set(out ${CMAKE_CURRENT_BINARY_DIR}/${daemon}/${script})
    configure_file(debian/${script} ${out} @ONLY)
    list(APPEND CPACK_DEBIAN_${DAEMON}_PACKAGE_CONTROL_EXTRA ${out})
  endforeach()
  set(CPACK_DEBIAN_${DAEMON}_PACKAGE_DEPENDS
    "systemd | systemd-standalone-sysusers | systemd-sysusers")
endforeach()

install(FILES cloud-init.yaml DESTINATION share/rdmascope/examples COMPONENT agent)
install(FILES aggregator.example.yaml
  DESTINATION share/rdmascope/examples COMPONENT aggregator)
install(DIRECTORY prometheus DESTINATION share/rdmascope/examples COMPONENT aggregator)

configure_file(ca rdmascope-ca @ONLY)
install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/rdmascope-ca TYPE BIN COMPONENT cli)
# Side by side, as the pages link to the .proto files.
install(DIRECTORY ../docs ../proto DESTINATION share/rdmascope COMPONENT cli
  PATTERN CMakeLists.txt EXCLUDE)

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_CONTACT rdmascope CACHE STRING "The packages' Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "telemetry and diagnosis for fleets of RDMA hosts")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_AGENT_DESCRIPTION
  "The agent, which reads one host's RDMA devices and reports to an aggregator.")
string(APPEND CPACK_DEBIAN_AGENT_PACKAGE_DEPENDS ", ibverbs-providers")
set(CPACK_DEBIAN_AGGREGATOR_DESCRIPTION
  "The aggregator, which keeps a fleet's history, answers questions and alerts.")
set(CPACK_DEBIAN_AGGREGATOR_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_CLI_PACKAGE_NAME rdmascope)
set(CPACK_DEBIAN_CLI_DESCRIPTION
  "The command line, a certificate authority, the manual and the .proto files.")
set(CPACK_DEBIAN_CLI_PACKAGE_DEPENDS openssl)
include(CPack)
