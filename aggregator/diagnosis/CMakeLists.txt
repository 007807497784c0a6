rdmascope_library(diagnosis
  SOURCES cnp_storms.cc leaks.cc rising_floor.cc storm_tracker.cc
  DEPS query)
