add_subdirectory(store)
add_subdirectory(ingest)
add_subdirectory(query)
add_subdirectory(incidents)
add_subdirectory(diagnosis)
add_subdirectory(alerts)
add_subdirectory(server)

rdmascope_program(rdmascope-aggregator SOURCES main.cc DEPS server absl::flags)
