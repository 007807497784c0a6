add_subdirectory(collector)
add_subdirectory(sources)

rdmascope_test(agent_main_test SOURCES main_test.cc PROGRAMS rdmascope-agent)
