rdmascope_library(export_vocabulary SOURCES vocabulary.cc DEPS incidents metrics)

add_subdirectory(remote)
add_subdirectory(scrape)
add_subdirectory(wire)
