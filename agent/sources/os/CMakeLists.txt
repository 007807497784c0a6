rdmascope_library(agent_os SOURCES files.cc threads.cc DEPS common)
