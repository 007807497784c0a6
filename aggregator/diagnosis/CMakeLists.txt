rdmascope_library(diagnosis
  SOURCES ah_shortages.cc cnp_storms.cc leak_sites.cc leaks.cc rising_floor.cc
    storm_tracker.cc
  DEPS query)
