# What questions and detectors share.
rdmascope_library(judgement
  SOURCES baseline.cc episode.cc peers.cc rising_floor.cc
  DEPS query)

add_subdirectory(watch)
add_subdirectory(detectors)
add_subdirectory(correlation)

rdmascope_library(diagnosis
  SOURCES ah_shortages.cc backtest.cc cnp_storms.cc diagnose.cc footprint.cc
    leak_sites.cc leaks.cc port_checks.cc replay.cc retelling.cc rules.cc sentinel.cc
  DEPS correlation detectors tls)
