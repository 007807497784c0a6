add_subdirectory(output)
add_subdirectory(usage)
add_subdirectory(client)
add_subdirectory(fitness)
add_subdirectory(commands)

rdmascope_program(rdmascope SOURCES main.cc DEPS cli_commands)
