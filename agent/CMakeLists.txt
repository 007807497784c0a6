add_subdirectory(identity)
add_subdirectory(once)
add_subdirectory(tenants)
add_subdirectory(uplink)
